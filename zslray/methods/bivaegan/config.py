"""Bi-VAEGAN's settings and recipes."""

from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from zslray.methods.config import Recipes
from zslray.methods.generative.config import TINY, AdversarialConfig

FeatureSpace = Literal["visual", "attribute", "hidden", "all", "regressor"]


class BiVAEGANConfig(AdversarialConfig):
    before_added: ClassVar = {"guide_weight": 0.0, "jitter": 0.0}

    epochs: PositiveInt = 10
    """Rounds of training."""
    learning_rate: PositiveFloat = 2e-3
    """AdamW's rate, for every network."""
    variant: Literal["full", "inductive", "simple-gan"] = "full"
    """inductive ignores the pool; simple-gan has no encoder and no regressor."""
    alpha: NonNegativeFloat = 10.0
    """α, the weight of the seen classes' critic."""
    beta: NonNegativeFloat = 10.0
    """β, the weight of the regressor's error on generated samples."""
    gamma: NonNegativeFloat = 10.0
    """γ, the weight of the pool's critic."""
    lambda_: NonNegativeFloat = 0.1
    """λ, the weight of the class vectors' critic."""
    pretune: bool = False
    """Replace the features by the latent of a supervised auto-encoder."""
    pretune_epochs: PositiveInt = 15
    """That auto-encoder's epochs."""
    guided: bool = False
    """Label the pool softly, starting from `prototypes`, and train on those labels too."""
    guide_weight: float = Field(0.0, ge=0, le=1)
    """If guided, the part of the guide's own scores in those labels, and in the model's scores."""
    feature_space: FeatureSpace = "all"
    """Where the classifier works; regressor takes the class vector nearest to R(v) instead."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.variant == "simple-gan" and self.feature_space not in ("visual", "all"):
            raise ValueError("simple-gan has no regressor, so its only feature_space is visual")
        return self

    @property
    def uses_pool(self) -> bool:
        return super().uses_pool and self.variant != "inductive"

    @property
    def space(self) -> FeatureSpace:
        """For simple-gan, all of the spaces is the visual one."""
        return "visual" if self.variant == "simple-gan" else self.feature_space


# The supplement's settings. Its classifier takes 25 epochs in batches of `synthesis_count`,
# which is 25 steps for each unseen class.
_PAPER = {
    "pool": "unseen",
    "margin": 0.0,
    "prior": "oracle",
    "epoch_steps": 0,
    "hidden": 4096,
    "one_sided": False,
    "learning_rate": 1e-3,
    "radius": 1.0,
    "alpha": 1.0,
    "beta": 10.0,
    "gamma": 10.0,
    "lambda_": 1.0,
    "whiten": False,
    "latent_size": 0,
    "class_gain": 1.0,
    "unseen_weight": 0.0,
    "synthesis_count": 400,
    "classifier_batch": 400,
    "eval_every": 10,
}
_AWA = _PAPER | {
    "epochs": 300,
    "synthesis_count": 3000,
    "classifier_batch": 3000,
    "classifier_steps": 250,
}
_AWA2 = _AWA | {"classifier_rate": 1e-4}
_CUB = _PAPER | {"epochs": 600, "classifier_steps": 1250}
_SUN = _PAPER | {"epochs": 400, "classifier_steps": 1800}
# The paper's networks at CPU size, from which the other recipes were tuned.
_CPU = {
    "epochs": 15,
    "hidden": 512,
    "latent_size": 0,
    "class_gain": 1.0,
    "learning_rate": 1e-3,
    "synthesis_count": 100,
}
_GUIDED = _CPU | {"guided": True, "guide_weight": 0.5}
_SHORT = {"epoch_steps": 6, "warmup_epochs": 1, "critic_updates": 2, "classifier_steps": 20}

RECIPES: Recipes = {
    "awa1": _AWA | {"classifier_rate": 5e-4},
    "awa2": _AWA2,
    "cub": _CUB,
    "sun": _SUN,
    # What the authors' released scripts set otherwise than their supplement.
    "awa2-released": _AWA2 | {"learning_rate": 1e-4, "radius": 5.0, "alpha": 10.0, "beta": 1.0},
    "cub-released": _CUB | {"learning_rate": 2e-4, "lambda_": 0.1, "alpha": 10.0, "epochs": 300},
    "sun-released": _SUN | {"learning_rate": 2e-4, "lambda_": 0.01, "gamma": 1.0, "epochs": 600},
    "cub-cpu": _CPU | {"prior": "uniform"},
    "cub-long": _CPU
    | {
        "prior": "uniform",
        "epochs": 32,
        "hidden": 256,
        "components": 128,
        "beta": 30.0,
        "jitter": 0.8,
        "synthesis_count": 350,
        "eval_every": 8,
    },
    # With the components of `prototypes`, so that its guide is that method.
    "robust": _GUIDED | {"components": 256, "epochs": 9, "eval_every": 3},
    "demo": _GUIDED
    | {
        "epochs": 6,
        "epoch_steps": 30,
        "hidden": 128,
        "shrinkage": 0.03,
        "components": 32,
        "classifier": "lda",
        "eval_every": 2,
    },
    "tiny": _CPU | TINY | _SHORT | {"pretune_epochs": 1},
}
