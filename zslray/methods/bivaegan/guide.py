"""The prototypes that guide a run, as a part of its model.

A classifier of generated samples gives every listed class its room, so an absent class takes
samples from its neighbours. The guide knows which classes are present.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

SPREAD = 7.0
"""The standard deviation that a classifier's logits get, since a short fit leaves them flat."""
SCALE = 35.0
"""Of the prototypes' cosines. Stored models rest on it, so it follows no default."""


class Guide(NamedTuple):
    prototypes: Tensor
    biases: Tensor
    regression: Tensor

    @classmethod
    def among(cls, tensors: Mapping[str, Tensor]) -> Self | None:
        names = [f"guide.{part}" for part in cls._fields]
        return cls(*(tensors[name] for name in names)) if names[0] in tensors else None

    def named(self) -> dict[str, Tensor]:
        return {f"guide.{part}": tensor for part, tensor in self._asdict().items()}

    def logits(self, visual: Tensor) -> Tensor:
        return SCALE * normalize(visual) @ self.prototypes.T + self.biases

    def joined(self, visual: Tensor, logits: Tensor, weight: float) -> Tensor:
        """With a classifier's [n, k] logits of the last k classes, which know of no prior."""
        last = slice(len(self.biases) - logits.shape[1], None)
        return (logits + self.biases[last]).lerp(self.logits(visual)[:, last], weight)

    def extended(self, class_vectors: Tensor) -> Self:
        """From centred class vectors."""
        added = normalize(class_vectors @ self.regression)
        biases = pad(self.biases, (0, len(added)))
        return self._replace(prototypes=torch.cat([self.prototypes, added]), biases=biases)


def spreading(logits: Tensor) -> Tensor:
    """The factor that gives logits the SPREAD."""
    return SPREAD / logits.std().nan_to_num().clamp(min=1e-12)
