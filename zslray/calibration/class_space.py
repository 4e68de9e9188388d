"""Where a model's classes lie among the features, whatever the method."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from zslray.data.dataset import Floats, chunks
from zslray.methods.assignments import KEPT, Assignments, nearest
from zslray.methods.model import Group, Model
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.task import Samples, Task
from zslray.methods.whitening import centred, fit_whitening, whiten

WIDTH = 384
"""Wider features are reduced to this many principal components, so that episodes are quick."""
ANCHOR = 3.0
"""In samples: keeps a few odd ones from making their class's centre their own."""
NAMING_SCALE = 20.0
"""Turns a cluster's cosines with the predicted means into logits, which episodes then rescale."""
VACANT_SHARE = 0.15
"""A cluster may really be of another class if that class holds less than this part of its size."""
LEAST_SEEN = 2
"""With fewer seen classes, there is neither a regression nor an episode."""
NO_REDUCTION = torch.zeros(0, 0)


class Covariates(NamedTuple):
    terms: Tensor
    """[n, 3] whether the chosen class is unseen, its relative size, and the sample's cosine."""
    clustered: Tensor
    """[n] from 0 to 1: how far the choice rests on a cluster in the pool."""
    rivals: Tensor
    """[n, k] other names that this cluster may have."""
    rival_logits: Tensor
    """[n, k] against the chosen name."""


def reduced(features: Samples | Floats, reduction: Tensor = NO_REDUCTION) -> Tensor:
    """Pooled features, or regions' means, on some directions, and the length of what is left."""
    shape, directions = (len(features), *features[:0].shape[1:]), reduction.shape[1]
    # Small results kept between large chunks would stop the allocator from reusing their memory.
    table = torch.empty(len(features), directions + 1 if directions else shape[-1])
    for part in chunks(shape):
        batch = torch.tensor(features[part]).float()
        batch = normalize(batch.mean(1) if batch.ndim == 3 else batch)
        if directions:
            kept = batch @ reduction
            rest = batch.square().sum(1, keepdim=True) - kept.square().sum(1, keepdim=True)
            batch = torch.cat([kept, rest.clamp(min=0).sqrt()], 1)
        table[part] = batch
    return table


def pool_group(task: Task) -> Group:
    return "all" if task.pool_kind == "mixed" else "unseen"


def assignments(model: Model[Any], task: Task) -> Assignments | None:
    """Of the task's pool, if it has one."""
    if not len(task.pool):
        return None
    return Assignments.of(getattr(s, pool_group(task)).cpu() for s in model.stream(task.pool))


@dataclass(frozen=True)
class ClassSpace:
    """A whitened space, with each class's mean as its vector predicts it and as samples show it."""

    centre: Tensor
    projection: Tensor
    class_centre: Tensor
    regression: Tensor
    metric: Tensor
    names: Tensor
    """[classes, d] the predicted means under `metric`, at norm 1."""
    centres: Tensor
    """[classes, d] the samples' means, at norm 1."""
    counts: Tensor
    """[classes] the pool's samples of each unseen class."""
    sizes: Tensor
    """[classes] how far their logarithm is below the typical class's."""
    rivals: Tensor
    rival_logits: Tensor
    """[classes, k] see `_rivals`."""

    @classmethod
    def fit(cls, task: Task, assigned: Assignments | None) -> Self:
        """From reduced features, and a model's assignments of the pool to the last classes."""
        arrays = (task.train[:], task.labels, task.class_vectors.astype(np.float32), task.pool[:])
        train, labels, class_vectors, pool = map(torch.as_tensor, arrays)
        count, width, seen_count = len(class_vectors), train.shape[1], task.schema.seen_count
        class_centre = normalize(class_vectors[: seen_count or count]).mean(0)
        if seen_count >= LEAST_SEEN:
            config = PrototypesConfig()
            centre, projection = fit_whitening(train, labels, (), config.shrinkage, 0)
            vectors = centred(class_vectors, class_centre)
            anchors = Anchors(whiten(train, centre, projection), labels, vectors, config.ridge)
            # A cluster's mean has little noise, so directions count as far as the regression
            # predicts them.
            means, metric = anchors.places, anchors.directions * anchors.trust.sqrt()
            regression = anchors.of_attributes(anchors.regressed)
        else:
            centre = (train.sum(0) + pool.sum(0)) / (len(train) + len(pool))
            projection, metric = torch.eye(width), torch.eye(width)
            means, regression = torch.zeros(count, width), torch.zeros(len(class_centre), width)

        sums, names = torch.zeros_like(means), normalize(means @ metric)
        for samples, classes in ((task.train, labels), (task.examples, task.example_labels)):
            if len(samples):
                rows = torch.as_tensor(classes)
                sums.index_add_(0, rows, whiten(torch.tensor(samples[:]), centre, projection))
        counts, sizes = torch.zeros(2, count)
        rivals, logits = torch.zeros(count, 1).long(), torch.full((count, 1), -inf)
        if assigned is not None:
            first, known = count - assigned.class_count, torch.arange(count) < seen_count
            # `pool` is a copy, so it is whitened in place: a large one may not fit twice.
            for part in chunks(pool.shape):
                pool[part] = whiten(pool[part], centre, projection)
            won, found = assigned.counts(), assigned.sums(pool)
            won, found = pad(won, (first, 0)), pad(found, (0, 0, first, 0))
            sums, counts = sums + found, won * ~known
            sizes = ((won + 1) / (won @ won / won.sum() + 1)).log().clamp(max=0) * ~known
            if seen_count >= LEAST_SEEN:
                rivals, logits = _rivals(won, normalize(found @ metric), names, seen_count)
        maps = (centre, projection, class_centre, regression, metric)
        centres = normalize(sums + ANCHOR * normalize(means))
        return cls(*maps, names, centres, counts, sizes, rivals, logits)

    def locate(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Reduced features' directions in this space, and the log of their distances from 0."""
        spread = (normalize(features) - self.centre) @ self.projection
        return normalize(spread), spread.norm(dim=1).clamp(min=1e-9).log()

    def moved(self, white: Tensor, labels: Tensor, undescribed: Tensor) -> Self:
        """With examples, whose classes are then surely named."""
        centres = (ANCHOR * self.centres).index_fill(0, undescribed, 0).index_add(0, labels, white)
        names, centres = self.names.clone(), normalize(centres)
        names[labels] = normalize(centres[labels] @ self.metric)
        logits = self.rival_logits.index_fill(0, labels, -inf)
        return replace(self, names=names, centres=centres, rival_logits=logits)

    def extended(self, class_vectors: Tensor) -> Self:
        """With further unseen classes."""
        means = normalize(centred(class_vectors, self.class_centre) @ self.regression)
        return replace(
            self,
            names=torch.cat([self.names, normalize(means @ self.metric)]),
            centres=torch.cat([self.centres, means]),
            counts=pad(self.counts, (0, len(means))),
            sizes=pad(self.sizes, (0, len(means))),
            rivals=pad(self.rivals, (0, 0, 0, len(means))),
            rival_logits=pad(self.rival_logits, (0, 0, 0, len(means)), value=-inf),
        )

    def covariates(self, white: Tensor, chosen: Tensor, seen_count: int) -> Covariates:
        """For samples' directions, and the class that a model chose for each."""
        likeness, counts = (white * self.centres[chosen]).sum(1), self.counts[chosen]
        terms = torch.stack([(chosen >= seen_count).float(), self.sizes[chosen], likeness], 1)
        rivals = self.rivals[chosen], self.rival_logits[chosen]
        return Covariates(terms, counts / (counts + ANCHOR), *rivals)

    def lead(self, white: Tensor, chosen: Tensor, seen_count: int) -> Tensor:
        """[n] the `_lead` of each sample, with some of its cluster's. It is low for a stranger."""
        counts, cluster = self.counts[chosen], self._lead(self.centres[chosen], chosen, seen_count)
        return self._lead(white, chosen, seen_count) + counts / (counts + ANCHOR) / 3 * cluster

    def _lead(self, white: Tensor, chosen: Tensor, seen_count: int) -> Tensor:
        """How much better the chosen class's predicted mean fits than any other seen class's.

        The seen classes stand for all that the list might have held.
        """
        z = normalize(white @ self.metric)
        rivals = z @ self.names[:seen_count].T
        rivals[chosen[:, None] == torch.arange(seen_count)] = -1
        return (z * self.names[chosen]).sum(1) - pad(rivals, (0, 1), value=-1).amax(1)


def _rivals(counts: Tensor, clusters: Tensor, names: Tensor, first: int) -> tuple[Tensor, Tensor]:
    """[classes, k] vacant classes that each unseen class's cluster may be of, with logits."""
    shape = (len(counts), min(KEPT, len(counts) - first))
    rivals, logits = torch.zeros(shape).long(), torch.full(shape, -inf)
    if len(rows := (counts[first:] >= 0.5).nonzero()[:, 0] + first):
        cosines, found = nearest(clusters[rows], names[first:])
        own, rivals[rows] = (clusters[rows] * names[rows]).sum(1, keepdim=True), found + first
        free = counts[found + first] < VACANT_SHARE * counts[rows, None]
        logits[rows] = (NAMING_SCALE * (cosines - own)).where(free, -inf)
    return rivals, logits
