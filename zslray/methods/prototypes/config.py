"""The settings of `prototypes`."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from zslray.methods.transductive import SPARSE, Prior, TransductiveConfig


class PrototypesConfig(TransductiveConfig):
    prior: Prior = SPARSE
    shrinkage: PositiveFloat = 1.0
    """Added to the within-class covariance that whitens, in units of its mean eigenvalue."""
    components: NonNegativeInt = 256
    """Principal components kept after whitening; 0 keeps all."""
    ridge: PositiveFloat = 0.3
    """The ridge weight of the regression from class vectors to class means."""
    scale: PositiveFloat = 35.0
    """Logits are cosines times this."""
    anchor: NonNegativeFloat = 0.5
    """The weight of a prototype's regressed place, against 1 for its samples' mean."""
    prior_weight: NonNegativeFloat = 0.25
    """The part of an estimated prior's logarithm that is added to the logits."""
    iterations: NonNegativeInt = 30
    """Times that the pool is assigned and the prototypes are moved."""
