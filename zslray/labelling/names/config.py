"""The settings of `names`. `benchmarks/fields.py --choose` compares them with their neighbours."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zslray.methods.config import Config


class NamesConfig(Config):
    before_added: ClassVar[Mapping[str, Any]] = {
        "components": 64,
        "shrinkage": 1.5,
        "empty_share": 0.2,
        "least_size": 8.0,
    }

    scale: NonNegativeFloat = 35.0
    """The weight of a sample's likeness to the others of a class, beside the words' logits."""
    anchor: PositiveFloat = 1.0
    """The samples that a class needs before its mean counts half."""
    prior_weight: NonNegativeFloat = 2.5
    """The part of the class shares' logarithm that is added, in so far as classes are absent."""
    empty_share: PositiveFloat = 0.2
    """A class with this part of the typical class's samples is taken to be half absent."""
    least_size: NonNegativeFloat = 8.0
    """The size of the typical class at which the pool counts half."""
    components: PositiveInt = 64
    """The pool's principal components in which likeness is measured."""
    shrinkage: PositiveFloat = 1.5
    """Added to the within-class covariance that whitens, in units of its mean eigenvalue."""
    example_weight: PositiveFloat = 2.0
    """The unlabelled samples that one example is worth."""
    attribute_weight: NonNegativeFloat = 30.0
    """The weight of the place that attributes give a class, as the others' examples teach it."""
    iterations: NonNegativeInt = 8
    """Times that the pool is assigned and the means are moved."""

    @property
    def uses_pool(self) -> bool:
        return self.pool != "none"
