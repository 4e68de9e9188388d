"""The prototypes that guide a run, as a part of its model.

A classifier of generated samples gives every listed class its room, so an absent class takes
samples from its neighbours. The guide knows which classes are present.
"""

from collections.abc import Mapping

from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.prototypes.head import PrototypeHead

GUIDE = "guide."
SPREAD = 7.0
"""The standard deviation that a classifier's logits get, since a short fit leaves them flat."""
SCALE = 35.0
"""Of the prototypes' cosines. Stored models rest on it, so it follows no default."""


def guide_among(tensors: Mapping[str, Tensor]) -> PrototypeHead | None:
    return PrototypeHead.among(tensors, GUIDE) if f"{GUIDE}biases" in tensors else None


def guided(guide: PrototypeHead, visual: Tensor, logits: Tensor, weight: float) -> Tensor:
    """With a classifier's [n, k] logits of the last k classes, which know of no prior."""
    last = slice(len(guide.biases) - logits.shape[1], None)
    return (logits + guide.biases[last]).lerp(
        guide.logits(normalize(visual), SCALE)[:, last], weight
    )


def spreading(logits: Tensor) -> Tensor:
    """The factor that gives logits the SPREAD."""
    return SPREAD / logits.std().nan_to_num().clamp(min=1e-12)
