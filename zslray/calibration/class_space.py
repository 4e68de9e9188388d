"""Where a model's classes lie among the features, whatever the method."""

from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from zslray.data.dataset import Floats, Indices, chunks
from zslray.methods.assignments import KEPT, Assignments, nearest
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


class Covariates(NamedTuple):
    terms: Tensor
    """[n, 3] whether the chosen class is unseen, its relative size, and the sample's cosine."""
    clustered: Tensor
    """[n] from 0 to 1: how far the choice rests on a cluster in the pool."""
    rivals: Tensor
    """[n, k] other names that this cluster may have."""
    rival_logits: Tensor
    """[n, k] against the chosen name."""


def fit_reduction(features: Tensor) -> Tensor:
    """[d, k] leading principal directions of some samples."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return torch.svd_lowrank(normalize(features), min(WIDTH, len(features)), niter=1)[2]


def reduced(features: Tensor, reduction: Tensor) -> Tensor:
    """Pooled features, or regions' means, on those directions, and the length of what is left.

    An empty `reduction` keeps every direction.
    """
    features = features.float()
    features = normalize(features.mean(1) if features.ndim == 3 else features)
    if not reduction.shape[1]:
        return features
    kept = features @ reduction
    rest = features.square().sum(1, keepdim=True) - kept.square().sum(1, keepdim=True)
    return torch.cat([kept, rest.clamp(min=0).sqrt()], 1)


def reduced_rows(features: Samples | Floats, rows: Indices, reduction: Tensor) -> Tensor:
    """`reduced`, of any number of samples."""
    empty = torch.tensor(features[rows[:0]])
    # Small results kept between large chunks would stop the allocator from reusing their memory.
    table = torch.empty(len(rows), reduced(empty, reduction).shape[1])
    for part in chunks((len(rows), *empty.shape[1:])):
        table[part] = reduced(torch.tensor(features[rows[part]]), reduction)
    return table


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
            places, metric = anchors.places, anchors.directions * anchors.trust.sqrt()
            regression = anchors.of_attributes(anchors.regressed)
        else:
            centre = (train.sum(0) + pool.sum(0)) / (len(train) + len(pool))
            projection, metric = torch.eye(width), torch.eye(width)
            places, regression = torch.zeros(count, width), torch.zeros(len(class_centre), width)

        sums, names = torch.zeros_like(places), normalize(places @ metric)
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
        centres = normalize(sums + ANCHOR * normalize(places))
        return cls(*maps, names, centres, counts, sizes, rivals, logits)

    def white(self, features: Tensor) -> Tensor:
        """Reduced features in this space."""
        return whiten(features, self.centre, self.projection)

    def moved(self, white: Tensor, labels: Tensor, undescribed: Tensor) -> Self:
        """With examples, whose classes are then surely named."""
        centres = (ANCHOR * self.centres).index_fill(0, undescribed, 0).index_add(0, labels, white)
        names, centres = self.names.clone(), normalize(centres)
        names[labels] = normalize(centres[labels] @ self.metric)
        logits = self.rival_logits.index_fill(0, labels, -inf)
        return replace(self, names=names, centres=centres, rival_logits=logits)

    def extended(self, class_vectors: Tensor) -> Self:
        """With further unseen classes."""
        places = normalize(centred(class_vectors, self.class_centre) @ self.regression)
        return replace(
            self,
            names=torch.cat([self.names, normalize(places @ self.metric)]),
            centres=torch.cat([self.centres, places]),
            counts=pad(self.counts, (0, len(places))),
            sizes=pad(self.sizes, (0, len(places))),
            rivals=pad(self.rivals, (0, 0, 0, len(places))),
            rival_logits=pad(self.rival_logits, (0, 0, 0, len(places)), value=-inf),
        )

    def covariates(self, features: Tensor, chosen: Tensor, seen_count: int) -> Covariates:
        """For reduced features and the class that a model chose for each."""
        likeness, counts = (self.white(features) * self.centres[chosen]).sum(1), self.counts[chosen]
        terms = torch.stack([(chosen >= seen_count).float(), self.sizes[chosen], likeness], 1)
        rivals = self.rivals[chosen], self.rival_logits[chosen]
        return Covariates(terms, counts / (counts + ANCHOR), *rivals)

    def signs(self, features: Tensor, chosen: Tensor, seen_count: int) -> Tensor:
        """[n, 2] two signs of novelty: of a class that nobody listed, and of a different thing."""
        counts = self.counts[chosen]
        lead = self._lead(self.white(features), chosen, seen_count)
        lead += (
            counts / (counts + ANCHOR) / 3 * self._lead(self.centres[chosen], chosen, seen_count)
        )
        return torch.stack([-lead, self.remoteness(features)], 1)

    def remoteness(self, features: Tensor) -> Tensor:
        """[n] the logarithm of each sample's whitened distance from the centre of all."""
        spread = (normalize(features) - self.centre) @ self.projection
        distances: Tensor = spread.norm(dim=1)
        return distances.clamp(min=1e-9).log()

    def _lead(self, white: Tensor, chosen: Tensor, seen_count: int) -> Tensor:
        """How much better the chosen class's predicted mean fits than any other seen class's.

        The seen classes stand for all that the list might have held.
        """
        whole = normalize(white @ self.metric)
        rivals = whole @ self.names[:seen_count].T
        rivals[chosen[:, None] == torch.arange(seen_count)] = -1
        return (whole * self.names[chosen]).sum(1) - pad(rivals, (0, 1), value=-1).amax(1)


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
