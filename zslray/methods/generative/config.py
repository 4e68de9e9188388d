"""The settings that every feature generator has."""

from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zslray.methods.config import Config
from zslray.methods.precision import Precision
from zslray.methods.transductive import TransductiveConfig

TINY = {"epochs": 3, "hidden": 32, "components": 16, "synthesis_count": 20, "eval_every": 1}
"""What the generators' recipes for tests have in common."""


class GenerativeConfig(Config):
    before_added: ClassVar = {
        "latent_size": 0,
        "class_gain": 1.0,
        "unseen_weight": 0.0,
        "classifier": "softmax",
    }

    epochs: PositiveInt = 15
    """Rounds of training."""
    epoch_steps: NonNegativeInt = 100
    """Steps in an epoch; 0 is one pass over the seen samples."""
    batch_size: PositiveInt = 64
    """Samples in a step, on each worker."""
    hidden: PositiveInt = 256
    """The width of the hidden layers."""
    latent_size: NonNegativeInt = 128
    """The size of the generator's noise z; 0 is that of a class vector."""
    class_gain: PositiveFloat = 0.2
    """The norm at which networks get a class vector; a small one carries over to unseen classes."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's rate, for every network."""
    radius: PositiveFloat = 4.0
    """r, the L2 norm that features are scaled to."""
    whiten: bool = True
    """Whiten the features by the within-class covariance, and centre the class vectors."""
    shrinkage: PositiveFloat = 1.0
    """Added to that covariance, in units of its mean eigenvalue."""
    components: NonNegativeInt = 96
    """Principal components kept after whitening; 0 keeps all."""
    synthesis_count: PositiveInt = 300
    """Samples generated for each unseen class, to fit the classifier on."""
    unseen_weight: NonNegativeFloat = 2.0
    """An unseen class's weight in that fit against a seen one's; 0 goes by their sample counts."""
    classifier: Literal["softmax", "lda"] = "softmax"
    """A softmax regression fitted by Adam, or linear discriminant analysis in closed form."""
    classifier_steps: PositiveInt = 300
    """The softmax classifier's Adam steps."""
    classifier_batch: PositiveInt = 200
    """Samples in each of them."""
    classifier_rate: PositiveFloat = 1e-3
    """Their learning rate."""
    precision: Precision = "auto"
    """The format of matrix products; weights stay float32."""
    cuda_graphs: bool = False
    """Replay each step as a CUDA graph, on one GPU."""


class AdversarialConfig(GenerativeConfig, TransductiveConfig):
    before_added: ClassVar = {"sift": False}

    sift: bool = True
    """Set aside a mixed pool's samples that `prototypes` takes for those of seen classes."""
    warmup_epochs: NonNegativeInt = 3
    """Epochs before a classifier first judges the pool; they are inductive if they lack a prior."""
    critic_updates: PositiveInt = 5
    """Critic updates for each generator update."""
    one_sided: bool = True
    """Penalise only critics' slopes above 1, so that one that starts the wrong way can turn."""
    jitter: NonNegativeFloat = 0.0
    """The expected norm of noise on seen samples' class vectors, which G then can't memorise."""
