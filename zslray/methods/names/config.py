"""The settings of `names`."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from zslray.methods.config import Config


class NamesConfig(Config):
    scale: NonNegativeFloat = 25.0
    """The weight of a sample's likeness to the others of a class, beside the words' logits."""
    anchor: PositiveFloat = 6.0
    """The samples that a class needs before its mean counts half."""
    prior_weight: NonNegativeFloat = 2.0
    """The part of the class shares' logarithm that is added, in so far as classes are absent."""
    example_weight: PositiveFloat = 2.0
    """The unlabelled samples that one example is worth."""
    attribute_weight: NonNegativeFloat = 30.0
    """The weight of the place that attributes give a class, as the others' examples teach it."""
    iterations: NonNegativeInt = 8
    """Times that the pool is assigned and the means are moved."""

    @property
    def uses_pool(self) -> bool:
        return self.pool != "none"
