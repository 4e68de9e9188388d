"""Settings and recipes of composition and of DAZLE, which share the attention model."""

from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zslray.methods.config import Config, Recipes
from zslray.methods.precision import Precision

Share = Annotated[float, Field(ge=0, lt=1)]
PAPER_MARGIN = 1.0
"""Training uses it too, unless `margin` is a number."""


class AttentionConfig(Config):
    before_added: ClassVar = {"region_shrinkage": 1.0, "dropout": 0.0, "region_dropout": 0.0}

    batch_size: PositiveInt = 50
    """Classes in a step, on each worker, with one sample of each."""
    learning_rate: PositiveFloat = 1e-4
    """RMSprop's rate."""
    weight_decay: NonNegativeFloat = 1e-4
    """RMSprop's weight decay."""
    momentum: Share = 0.9
    """RMSprop's momentum; stage 2 has none."""
    components: NonNegativeInt = 0
    """Whiten the regions and keep so many principal components; 0 leaves them as they are."""
    region_shrinkage: PositiveFloat = 1.0
    """Added to the covariance that whitens them, in units of its mean eigenvalue."""
    dropout: Share = 0.0
    """The share of a training sample's channels that is zeroed, alike in all its regions."""
    region_dropout: Share = 0.0
    """The share of a training sample's regions that is left out; one is always kept."""
    embedding_size: PositiveInt = 300
    """The size of the attributes' vectors, where the data set has no embeddings to start from."""
    unit_embeddings: bool = False
    """Keep the attributes' vectors at norm 1."""
    clip_attributes: bool = False
    """Set negative attributes to zero, for data in which they mark missing values."""
    precision: Precision = "auto"
    """The format of matrix products; weights stay float32."""
    cuda_graphs: bool = False
    """Replay each step as a CUDA graph, on one GPU."""


class CompositionConfig(AttentionConfig):
    stage1_steps: PositiveInt = 2000
    """Steps that train the attention model on seen classes."""
    stage2_steps: NonNegativeInt = 2000
    """Steps that add composed samples of unseen classes."""
    round_steps: PositiveInt = 100
    """Steps in a round."""
    k: NonNegativeInt = 5
    """The most related samples that a composition draws on; 0 takes the whole batch."""
    temperature: NonNegativeFloat = 5.0
    """T, how strongly donors whose class resembles the target are preferred."""
    candidates: PositiveInt = 50
    """Compositions drawn for each target, of which the likeliest is kept."""


class DAZLEConfig(AttentionConfig):
    epochs: PositiveInt = 20
    """Rounds, each of as many samples as the training split has."""
    epoch_steps: NonNegativeInt = 0
    """A fixed number of steps for each epoch, whatever the data set's size; 0 is one pass."""
    gate: bool = True
    """Weigh each attribute's score by a learnt gate."""
    calibration: NonNegativeFloat = 0.1
    """The weight of the loss that keeps some probability on unseen classes."""


_PAPER = {"margin": PAPER_MARGIN}
_AWA2 = _PAPER | {"momentum": 0.0, "unit_embeddings": True, "clip_attributes": True}
_TINY = {"learning_rate": 3e-3, "embedding_size": 16, "batch_size": 20, "eval_every": 1}

COMPOSITION_RECIPES: Recipes = {
    "awa2": _AWA2 | {"stage2_steps": 1000, "temperature": 10.0},
    "cub": _PAPER | {"stage2_steps": 4000},
    "sun": _PAPER | {"stage2_steps": 4000},
    "deepfashion": _PAPER | {"stage2_steps": 4000, "candidates": 1},
    "cub-short": _PAPER,
    "cub-cpu": {
        "components": 256,
        "region_shrinkage": 0.1,
        "dropout": 0.3,
        "region_dropout": 0.35,
        "learning_rate": 1e-3,
        "stage1_steps": 600,
        "stage2_steps": 400,
        "k": 3,
        "candidates": 10,
    },
    "demo": {
        "stage1_steps": 600,
        "stage2_steps": 400,
        "learning_rate": 2e-3,
        "embedding_size": 32,
        "eval_every": 1,
    },
    "tiny": _TINY | {"stage1_steps": 40, "stage2_steps": 40, "round_steps": 20, "candidates": 4},
}

DAZLE_RECIPES: Recipes = {
    "awa2": _AWA2,
    "cub": _PAPER,
    "sun": _PAPER | {"epochs": 100, "gate": False},
    "deepfashion": _PAPER | {"epochs": 1},
    "cub-short": _PAPER,
    "cub-cpu": {"components": 256},
    "tiny": _TINY | {"epochs": 3, "epoch_steps": 20},
}
