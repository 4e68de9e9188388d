"""Soft assignments of samples to classes, in memory that does not grow with the classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from zslray.data.dataset import Indices, chunks

KEPT = 12
"""The likeliest classes that are kept for each sample."""


@dataclass(frozen=True)
class Assignments:
    """Each sample's likeliest classes, best first, and its weight in each."""

    classes: Tensor
    """[n, k]"""
    weights: Tensor
    """[n, k], summing to 1 along k."""
    class_count: int

    @classmethod
    def of(cls, logits: Iterable[Tensor]) -> Self:
        """From batches of [rows, classes] logits."""
        values, classes, count = _top_logits(logits)
        return cls(classes, values.softmax(1), count)

    def take(self, rows: Indices) -> Self:
        return type(self)(self.classes[rows], self.weights[rows], self.class_count)

    def counts(self) -> Tensor:
        """[classes] the expected number of samples."""
        zeros = self.weights.new_zeros(self.class_count)
        return zeros.index_add_(0, self.classes.flatten(), self.weights.flatten())

    def sums(self, features: Tensor) -> Tensor:
        """[classes, d] the weighted sums of the samples' [n, d] features."""
        rows = torch.arange(len(features), device=features.device)
        places = [self.classes.flatten(), rows.repeat_interleave(self.classes.shape[1])]
        shape = (self.class_count, len(features))
        matrix = torch.sparse_coo_tensor(
            torch.stack(places), self.weights.flatten(), shape, check_invariants=False
        )
        sums: Tensor = torch.sparse.mm(matrix, features)
        return sums

    def tilted(self, first: int, bias: Tensor) -> Self:
        """As if the logits of the classes from `first` on had this added."""
        weights = self.weights * (bias * (self.classes >= first)).exp()
        return type(self)(self.classes, weights / weights.sum(1, keepdim=True), self.class_count)


def _top_logits(logits: Iterable[Tensor]) -> tuple[Tensor, Tensor, int]:
    """The largest [n, k] logits of some batches, their classes, and the number of classes."""
    values, classes, count = [], [], 0
    for batch in logits:
        count = batch.shape[1]
        top = batch.topk(min(KEPT, count))
        values.append(top.values)
        classes.append(top.indices)
    return torch.cat(values), torch.cat(classes), count


def nearest(rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """For each of [n, d] rows, its largest inner products with [c, d] columns, and their places."""
    parts = chunks((len(rows), len(columns)))
    return _top_logits(rows[part] @ columns.T for part in parts)[:2]
