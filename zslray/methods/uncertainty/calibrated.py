"""The Calibration that a model carries. It changes no choice, and sees one sample at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from zslray.methods.uncertainty.atlas import Atlas, Clues, reduced
from zslray.methods.uncertainty.counts import Counts, Tally, count_classes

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
    all: Lessons
    unseen: Lessons
    pool: Tensor
    """[3, the pool's classes] the training pool's `Tally`, or [3, 0]."""

    def assess(self, features: Tensor, logits: Tensor, among: str, seen_count: int) -> Assessed:
        """For a batch of features as the data set holds them, and a model's logits."""
        return self.assess_reduced(reduced(features, self.reduction), logits, among, seen_count)

    def assess_reduced(
        self, features: Tensor, logits: Tensor, among: str, seen_count: int
    ) -> Assessed:
        lessons: Lessons = getattr(self, among)
        first = seen_count if among == "unseen" else 0
        clues = self.atlas.clues(features, logits.argmax(1) + first, seen_count)
        # Far out at both ends, so that novelty keeps rising beyond every listed sample.
        levels, shares = [-1e3, *lessons.levels.tolist(), 1e3], [0, *QUANTILES.tolist(), 1]
        novelty = torch.from_numpy(np.interp(strangeness(clues, lessons.usual), levels, shares))
        return Assessed(probabilities(logits, clues, lessons.weights, first), novelty)

    def pool_counts(self) -> Counts | None:
        """Of the pool that the model learnt from, which holds its last classes."""
        if not (count := self.pool.shape[1]):
            return None
        lessons = self.unseen if count == len(self.unseen.shares) else self.all
        return count_classes(Tally(*self.pool.numpy()), lessons.errors)

    def extended(self, class_vectors: Tensor) -> Self:
        """With further unseen classes, each taken to be as common as the average class."""

        def longer(lessons: Lessons) -> Lessons:
            shares = torch.cat([lessons.shares, lessons.shares.mean().expand(len(class_vectors))])
            return replace(lessons, shares=shares / shares.sum())

        atlas, pool = self.atlas.extended(class_vectors), self.pool[:, :0]
        return replace(
            self, atlas=atlas, all=longer(self.all), unseen=longer(self.unseen), pool=pool
        )

    def tensors(self) -> dict[str, Tensor]:
        parts = {"atlas": self.atlas, "all": self.all, "unseen": self.unseen}
        named = {f"{part}.{k}": t for part, held in parts.items() for k, t in vars(held).items()}
        return named | {"reduction": self.reduction, "pool": self.pool}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        atlas = Atlas(*(tensors[f"atlas.{field.name}"] for field in fields(Atlas)))
        everything, unseen = (
            Lessons(*(tensors[f"{among}.{field.name}"] for field in fields(Lessons)))
            for among in ("all", "unseen")
        )
        return cls(tensors["reduction"], atlas, everything, unseen, tensors["pool"])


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
