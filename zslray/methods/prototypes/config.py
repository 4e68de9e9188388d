"""The settings of `prototypes`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from zslray.methods.transductive import TransductiveConfig


class PrototypesConfig(TransductiveConfig):
    before_added: ClassVar[Mapping[str, Any]] = {
        "absent_weight": 1.25,
        "absent_anchor": 4.0,
        "empty_share": 0.15,
        "example_weight": 4.0,
        "sharing": 1.0,
        "tilt": 0.0,
    }

    shrinkage: PositiveFloat = 1.0
    """Added to the within-class covariance that whitens, in units of its mean eigenvalue."""
    components: NonNegativeInt = 256
    """Principal components kept after whitening; 0 keeps all."""
    ridge: PositiveFloat = 0.3
    """The ridge weight of the regression from class vectors to class means."""
    scale: PositiveFloat = 35.0
    """Logits are cosines times this."""
    anchor: NonNegativeFloat = 0.35
    """The weight of a prototype's regressed place, against 1 for its samples' mean."""
    sharing: float = Field(0.7, ge=0, le=1)
    """How far that place follows the pool's other classes, and not the seen ones alone."""
    tilt: float = Field(2.5, ge=0, le=30)
    """Added to the unseen classes' logits while a mixed pool is assigned, and not afterwards."""
    prior_weight: NonNegativeFloat = 0.25
    """The part of an estimated prior's logarithm that is added to the logits."""
    absent_weight: NonNegativeFloat = 1.25
    """Added to that by `sparse`, in so far as unseen classes are absent."""
    absent_anchor: NonNegativeFloat = 8.0
    """The samples that an unseen class's regressed place is then worth, besides."""
    empty_share: PositiveFloat = 0.15
    """A class with this part of the typical class's samples is taken to be half absent."""
    example_weight: PositiveFloat = 4.0
    """The pool's samples that one example is worth."""
    iterations: NonNegativeInt = 12
    """Times that the pool is assigned and the prototypes are moved."""
