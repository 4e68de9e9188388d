"""Which listed classes a pool holds, judged from the clusters that they have won.

An absent class wins a few samples at the edge of a real cluster, and then half of it. Splitting
always raises the likelihood, so no estimator of shares notices. These tests do. Their weights come
from logistic regressions on pools of validation classes, and their terms have no units.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.assignments import KEPT, nearest
from zslray.methods.prototypes.anchors import NAMING_SCALE

LEAST_CLUSTER = 3.0
"""Fewer samples are no cluster to rename."""
FREE = 0.15
"""A name is free for a cluster if its class holds less than this part of the cluster's size."""


@dataclass(frozen=True)
class Clusters:
    """The pool's samples by class, and the places that the class vectors give the classes."""

    counts: Tensor
    """[c]"""
    sums: Tensor
    """[c, d] of features at norm 1."""
    places: Tensor
    """[c, d]"""
    metric: Tensor
    """[d, d] see `Anchors.metric`."""
    known: Tensor
    """[c] whether the class has labelled samples."""

    @cached_property
    def _names(self) -> Tensor:
        return normalize(self.places @ self.metric)

    @cached_property
    def _whole(self) -> Tensor:
        return normalize(self.sums @ self.metric)

    def _margins(self) -> Tensor:
        """[c] in logits, how much better each cluster fits its own name than any other."""
        margins = torch.zeros_like(self.counts)
        if len(margins) > 1 and len(rows := self.counts.nonzero()[:, 0]):
            cosines, names = nearest(self._whole[rows], self._names, 2)
            rival = torch.where(names[:, 0] == rows, cosines[:, 1], cosines[:, 0])
            own = (self._whole[rows] * self._names[rows]).sum(1)
            margins[rows] = NAMING_SCALE * (own - rival)
        return margins.clamp(-6, 6)

    def rivals(self) -> tuple[Tensor, Tensor]:
        """[c, k] names that each cluster may have instead of its own, and their logits against it.

        Only a name that no cluster of some size holds is a rival; any other has the logit −inf.
        """
        rows = ((self.counts >= 0.5) & ~self.known).nonzero()[:, 0]
        shape = (len(self.counts), min(KEPT, len(self.counts)))
        names, logits = rows.new_zeros(shape), self.counts.new_full(shape, -torch.inf)
        if len(rows):
            cosines, found = nearest(self._whole[rows], self._names)
            own = (self._whole[rows] * self._names[rows]).sum(1, keepdim=True)
            free = self.counts[found] < FREE * self.counts[rows, None]
            names[rows] = found
            logits[rows] = (NAMING_SCALE * (cosines - own)).where(
                free & ~self.known[found], -torch.inf
            )
        return names, logits

    def presence(self) -> tuple[Tensor, float]:
        """Each class's chance of being present, and the share of unseen classes that are.

        The share is the prior of the chances, so expectation-maximisation finds both.
        """
        typical = self.counts @ self.counts / self.counts.sum()
        evidence = ((self.counts + 0.1) / typical).log() + 0.4 * self._margins() + 1.1
        unseen, share = evidence[~self.known], evidence.new_tensor(0.5)
        for _ in range(50):
            share = ((unseen + share.logit()).sigmoid().sum() + 0.1) / (len(unseen) + 0.2)
        return (evidence + share.logit()).sigmoid().masked_fill(self.known, 1), float(share)

    def merges(self, present: Tensor) -> Tensor:
        """[c] the class that inherits each class's samples, where two share one cluster."""
        heirs = torch.arange(len(self.counts), device=self.counts.device)
        rows = (self.counts >= 0.5).nonzero()[:, 0]
        if len(rows) < 2:
            return heirs
        directions = normalize(self.sums[rows])
        cosines, others = nearest(directions, directions)
        larger = self.counts[rows[others]] > self.counts[rows, None]
        first = larger.int().argmax(1, keepdim=True)
        paired = larger.any(1) & ~self.known[rows]
        small, large = rows[paired], rows[others.gather(1, first)[paired, 0]]
        odds = self._one_cluster(small, large, cosines.gather(1, first)[paired, 0], present)
        # Look-alikes are real too, and a merge is only as likely as it is that a class is absent.
        odds += (2 * (1 - present[~self.known].mean())).clamp(1e-4, 1).log()

        union = (self.sums[small] + self.sums[large]) @ self.metric
        lead = (union * (self._names[small] - self._names[large])).sum(1)
        swapped = (lead > 0) & ~self.known[large]
        pairs = torch.stack([large.where(swapped, small), small.where(swapped, large)], 1)
        used: set[int] = set()
        for loser, winner in pairs[odds.argsort(descending=True)[: (odds > 0).sum()]].tolist():
            if used.isdisjoint((loser, winner)):
                used |= {loser, winner}
                heirs[loser] = winner
        return heirs

    def renamings(self) -> Tensor:
        """[c] the same, where a whole cluster fits the name of an empty class better."""
        heirs = torch.arange(len(self.counts), device=self.counts.device)
        rows, (names, logits) = self.counts.argsort(descending=True), self.rivals()
        rows = rows[self.counts[rows] >= LEAST_CLUSTER]
        used: set[int] = set()
        for place, rank in (logits[rows] > 0).nonzero().tolist():
            if used.isdisjoint(pair := (int(rows[place]), int(names[rows[place], rank]))):
                used.update(pair)
                heirs[pair[0]] = pair[1]
        return heirs

    def _one_cluster(self, small: Tensor, large: Tensor, cosine: Tensor, present: Tensor) -> Tensor:
        """The log-odds that two classes hold parts of one real class.

        Parts lie close, differ little beyond their noise, and not as their class vectors do.
        """
        counts = self.counts
        means = self.sums / counts.clamp(min=1e-6)[:, None]
        freedom = (counts - 1).clamp(min=0).sum().clamp(min=1)
        within = (counts @ (1 - means.square().sum(1))).clamp(min=1e-6) / freedom
        apart = means[small] - means[large]
        ratio = apart.square().sum(1) / (within * (1 / counts[small] + 1 / counts[large]))
        expected = normalize(self.places[small]) - normalize(self.places[large])
        along = (normalize(apart) * normalize(expected)).sum(1)
        doubt = -present[small].logit(1e-3)
        return 6.2 * cosine - 6 * along - ratio.clamp(min=1).log() + 0.3 * doubt - 1.4
