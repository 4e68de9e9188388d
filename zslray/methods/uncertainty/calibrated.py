"""The Calibration that a model carries. It sees one sample at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from zslray.data.dataset import Floats
from zslray.methods.uncertainty.atlas import Atlas, Clues, reduced_rows
from zslray.methods.uncertainty.counts import Counts, Tally, count_classes
from zslray.methods.uncertainty.examples import ClassMeans

QUANTILES = torch.linspace(0.001, 0.999, 500)


class Assessed(NamedTuple):
    probabilities: Tensor
    """[n, candidates]"""
    novelty: Tensor
    """[n] the share of listed classes' samples that are less strange."""


@dataclass(frozen=True)
class Lessons:
    """What episodes taught about one group of candidates: all classes, or the unseen ones."""

    weights: Tensor
    """[6] four for the `temperature`, and two for the chance that a cluster is `misnamed`."""
    usual: Tensor
    """[2, 2, 2] if a seen or an unseen class is chosen: the mean and deviation of the two signs."""
    levels: Tensor
    """The QUANTILES of listed samples' `strangeness`."""
    errors: Tensor
    """[4] see `fit_errors`."""
    shares: Tensor
    """[candidates] the class shares that the probabilities assume."""


@dataclass(frozen=True)
class Calibration:
    reduction: Tensor
    atlas: Atlas
    means: ClassMeans
    all: Lessons
    unseen: Lessons
    pool: Tensor
    """[3, the pool's classes] the training pool's `Tally`, or [3, 0]."""

    def assess(
        self,
        features: Tensor,
        logits: Tensor,
        among: str,
        seen_count: int,
        affinity: Tensor | None = None,
    ) -> Assessed:
        """For reduced features and a model's logits. `affinity` is for a model without episodes."""
        lessons: Lessons = getattr(self, among)
        first = seen_count if among == "unseen" else 0
        clues = self.atlas.clues(features, logits.argmax(1) + first, seen_count)
        if affinity is not None:
            clues.strangeness[:, 0] = -affinity
        # Far out at both ends, so that novelty keeps rising beyond every listed sample.
        levels, shares = [-1e3, *lessons.levels.tolist(), 1e3], [0, *QUANTILES.tolist(), 1]
        novelty = torch.from_numpy(np.interp(strangeness(clues, lessons.usual), levels, shares))
        return Assessed(probabilities(logits, clues, lessons.weights, first), novelty)

    def reduced(self, features: Floats) -> Tensor:
        """From features as the data set holds them."""
        return reduced_rows(features, np.arange(len(features)), self.reduction)

    def pool_counts(self) -> Counts | None:
        """Of the pool that the model learnt from, which holds its last classes."""
        if not (count := self.pool.shape[1]):
            return None
        lessons = self.unseen if count == len(self.unseen.shares) else self.all
        return count_classes(Tally(*self.pool.numpy()), lessons.errors)

    def extended(self, class_vectors: Tensor, described: bool = True) -> Self:
        """With further unseen classes, each taken to be as common as the average class.

        Unless the vectors describe them, only their examples will.
        """

        def longer(lessons: Lessons) -> Lessons:
            shares = torch.cat([lessons.shares, lessons.shares.mean().expand(len(class_vectors))])
            return replace(lessons, shares=shares / shares.sum())

        return replace(
            self,
            atlas=self.atlas.extended(class_vectors),
            means=self.means.extended(self.atlas.places(class_vectors), described),
            all=longer(self.all),
            unseen=longer(self.unseen),
            pool=self.pool[:, :0],
        )

    def taught(self, features: Tensor, labels: Tensor) -> Self:
        """With labelled examples, of reduced features. The pool's counts no longer hold."""
        means = self.means.taught(self.atlas.white(features), labels)
        atlas = self.atlas.moved(means.moved(), labels.unique())
        return replace(self, atlas=atlas, means=means, pool=self.pool[:, :0])

    def tensors(self) -> dict[str, Tensor]:
        named = {f"{part}.{k}": t for part in _PARTS for k, t in vars(getattr(self, part)).items()}
        return named | {"reduction": self.reduction, "pool": self.pool}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        parts = {
            part: kind(*(tensors[f"{part}.{field.name}"] for field in fields(kind)))
            for part, kind in _PARTS.items()
        }
        return cls(reduction=tensors["reduction"], pool=tensors["pool"], **parts)


_PARTS: dict[str, type[Any]] = {
    "atlas": Atlas,
    "means": ClassMeans,
    "all": Lessons,
    "unseen": Lessons,
}


def temperature(clues: Clues, weights: Tensor) -> Tensor:
    """[n] the divisor of each sample's logits."""
    return (-weights[0] - clues.terms @ weights[1:4]).exp()


def misnamed(clues: Clues, weights: Tensor) -> Tensor:
    """[n, k] the chance that the sample's whole cluster is of each rival class instead."""
    logits = clues.rival_logits.clamp(-30, 30) * weights[4].exp() + weights[5]
    logits = logits.masked_fill(clues.rival_logits.isinf(), -torch.inf)
    return clues.clustered[:, None] * pad(logits, (0, 1)).softmax(1)[:, :-1]


def probabilities(logits: Tensor, clues: Clues, weights: Tensor, first: int) -> Tensor:
    """Of the classes from `first` on. The class with the best logit stays the likeliest."""
    best = logits.argmax(1, keepdim=True)
    chances = (logits / temperature(clues, weights)[:, None]).softmax(1)
    moved = chances.gather(1, best) * misnamed(clues, weights)
    chances.scatter_add_(1, (clues.rivals - first).clamp(min=0), moved)
    chances.scatter_add_(1, best, -moved.sum(1, keepdim=True))
    kept = chances.gather(1, best).clamp(min=1e-12)
    chances = chances.minimum(0.9999 * kept).scatter_(1, best, kept)
    return chances / chances.sum(1, keepdim=True)


def strangeness(clues: Clues, usual: Tensor) -> Tensor:
    """The stranger of the two signs, in standard deviations. The second counts only far out."""
    mean, deviation = usual[clues.terms[:, 0].long()].unbind(1)
    unlisted, unlike = ((clues.strangeness - mean) / deviation).T
    return torch.maximum(unlisted, unlike - 1).clamp(-999, 999)
