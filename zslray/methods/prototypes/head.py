"""Scoring by prototypes, as `prototypes`, `joint` and Bi-VAEGAN's guide do."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

KEYS = ("prototypes", "biases", "regression")


class PrototypeHead(NamedTuple):
    prototypes: Tensor
    """[classes, d] at norm 1"""
    biases: Tensor
    regression: Tensor
    """[attributes, d], which places further classes."""

    @classmethod
    def zeros(cls, class_vectors: Tensor, width: int) -> Self:
        count, attributes = class_vectors.shape
        return cls(*map(class_vectors.new_zeros, ((count, width), (count,), (attributes, width))))

    @classmethod
    def among(cls, tensors: Mapping[str, Tensor], prefix: str = "") -> Self:
        return cls(*(tensors[prefix + key] for key in KEYS))

    def named(self, prefix: str = "") -> dict[str, Tensor]:
        return {prefix + key: tensor for key, tensor in zip(KEYS, self, strict=True)}

    def logits(self, white: Tensor, scale: float) -> Tensor:
        return scale * white @ self.prototypes.T + self.biases

    def extended(self, class_vectors: Tensor) -> Self:
        """From centred class vectors."""
        prototypes = torch.cat([self.prototypes, normalize(class_vectors @ self.regression)])
        return self._replace(
            prototypes=prototypes, biases=pad(self.biases, (0, len(class_vectors)))
        )
