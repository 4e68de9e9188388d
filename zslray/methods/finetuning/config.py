"""Fine-tuning's settings and recipes."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zslray.methods.config import Config, Recipes
from zslray.methods.precision import Precision


class FinetuningConfig(Config):
    blocks: NonNegativeInt = 3
    """How many of the last residual or transformer blocks learn; 0 is the whole network."""
    frozen_once: bool = True
    """Compute the frozen blocks once for each image, and not in every epoch."""
    window: float = Field(0.7, gt=0, le=1)
    """If so, the share of their grid's side that a step takes, in place of a random crop."""
    epochs: PositiveInt = 3
    """Passes over the training images."""
    epoch_rounds: PositiveInt = 10
    """Rounds in an epoch: each is a point on the curves, and may end in a checkpoint."""
    batch_size: PositiveInt = 32
    """Images in a step, on each worker."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """AdamW, or SGD with a momentum of 0.9."""
    learning_rate: PositiveFloat = 1e-3
    """The highest rate."""
    one_cycle: bool = True
    """Raise the rate over the first 30% of the steps and then lower it, or keep it constant."""
    weight_decay: NonNegativeFloat = 0.05
    """The optimiser's weight decay."""
    head: Literal["cosine", "linear"] = "cosine"
    """A cosine classifier that starts from the class means, or a linear one from zero."""
    scale: PositiveFloat = 16.0
    """What cosines are multiplied by, in both losses."""
    attribute_weight: NonNegativeFloat = 1.0
    """The weight of a second loss, which classifies through the classes' vectors."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The part of each label that is spread over all classes."""
    precision: Precision = "auto"
    """The format of the network's products; weights stay float32."""


RECIPES: Recipes = {
    "tiny": {"blocks": 1, "epochs": 2, "epoch_rounds": 2, "batch_size": 4},
    "cub-cpu": {},
    # The field's own, as ZeroDiff states it.
    "gpu": {
        "blocks": 0,
        "epochs": 30,
        "epoch_rounds": 1,
        "batch_size": 128,
        "optimiser": "sgd",
        "learning_rate": 0.0025,
        "one_cycle": False,
        "weight_decay": 1e-4,
        "head": "linear",
        "attribute_weight": 0.0,
        "label_smoothing": 0.0,
    },
}
