"""Refining prototypes on a pool from which any number of the listed classes may be absent."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import chunks
from zslray.methods.assignments import Assignments
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.presence import Clusters
from zslray.methods.transductive import floored

# Anchors' weights, in samples.
LEAST_ANCHOR = 0.5
FIRM_ANCHOR = 2.0
"""Added for unseen classes, in so far as they are absent."""
SURVEY_ANCHOR = 6.0
EMPTIED_ANCHOR = 10.0
USUAL_NOISE_RATIO = 8.0
"""Up to this `Anchors.noise_ratio` the weights hold as they are, and beyond it they grow."""
FIRM_PART = 0.3
"""What is left of the setting `anchor`, which grows with a class, when most are absent."""
EMPTIED_PENALTY = 3.0
"""In logits, against a class that lost its cluster."""
CORRECTIONS = 2


class Fitted(NamedTuple):
    prototypes: Tensor
    """[classes, d] at norm 1"""
    biases: Tensor
    """[classes]"""
    regression: Tensor
    """[attributes, d], which places further classes."""
    prior: Tensor


class _Stance(NamedTuple):
    """How far the prototypes may follow the pool."""

    absent: float
    """The share of the unseen classes that is taken to be absent."""
    anchor: Tensor
    """[classes] the anchors' least weights, in samples."""
    sharing: Tensor
    """[classes] from 0 to 1: how far a class informs the others' anchors, and heeds them."""
    penalty: Tensor
    """[classes] taken from the logits."""


class Refinement:
    """Three stages: survey which classes are present, follow the pool that far, correct clusters.

    The pool may hold the classes `pooled`. `pool_logits`, [pool, those classes], come from another
    view of the samples, and are added at every assignment.
    """

    def __init__(
        self,
        config: PrototypesConfig,
        anchors: Anchors,
        pool: Tensor,
        pooled: slice,
        pool_logits: Tensor | None = None,
    ) -> None:
        self.config, self.anchors = config, anchors
        self.pooled, self.pool_logits = pooled, pool_logits
        # All below is in the basis of the regression's errors, where trust is a weight per axis.
        self.pool = pool @ anchors.directions
        self.places = anchors.places @ anchors.directions
        self.labelled = (anchors.means * anchors.sizes[:, None]) @ anchors.directions
        self.energy = self.pool.square().mean(0)
        self.firmness = max(1.0, anchors.noise_ratio() / USUAL_NOISE_RATIO)
        self.regressed = anchors.regressed
        self.prototypes, self.biases = self.places, torch.zeros_like(anchors.sizes)
        self.start = self.assignments = self._assigned()

    def survey(self) -> tuple[Tensor, float]:
        """Each pooled class's chance of being present, and the share of unseen ones that are.

        Firm anchors, which no pool sample informs, keep absent classes out of real clusters.
        """
        nothing = torch.zeros_like(self.anchors.sizes)
        stance = _Stance(1.0, nothing + SURVEY_ANCHOR, nothing, nothing)
        self._iterate(stance, 4 / 15, leave_out=False)
        return self._clusters().presence()

    def fit(self) -> Fitted:
        unseen = ~self.anchors.known
        present, emptied = torch.ones_like(self.anchors.sizes), torch.zeros_like(unseen)
        present[self.pooled], share = self.survey()
        # Where names are often wrong, an unseen class needs more evidence than a seen one.
        caution = -math.log(max(self.anchors.skill(), 0.05))

        def stance() -> _Stance:
            absent = 1 - share
            return _Stance(
                absent,
                anchor=LEAST_ANCHOR + FIRM_ANCHOR * absent * unseen + EMPTIED_ANCHOR * emptied,
                sharing=share * present * ~emptied,
                penalty=caution * absent * unseen + EMPTIED_PENALTY * emptied,
            )

        self.assignments = self.start
        self._iterate(stance(), 7 / 15)
        for _ in range(CORRECTIONS):
            self._hand_over(self._clusters().merges(present[self.pooled]), emptied)
            self._hand_over(self._clusters().renamings(), emptied)
            present[self.pooled], share = self._clusters().presence()
            self._iterate(stance(), 2 / 15)

        prior = floored(self.assignments.counts() / len(self.pool))
        # Seen classes that the pool can't hold stay level with the average class of the pool.
        self.biases[self.pooled] -= prior @ self.biases[self.pooled]
        prototypes = normalize(self.prototypes @ self.anchors.directions.T)
        return Fitted(prototypes, self.biases, self.anchors.of_attributes(self.regressed), prior)

    def _hand_over(self, heirs: Tensor, emptied: Tensor) -> None:
        """Give each pooled class's samples to its heir, and mark the classes that this empties."""
        lost = heirs != torch.arange(len(heirs), device=heirs.device)
        emptied[self.pooled][lost] = True
        emptied[self.pooled][heirs[lost]] = False
        self.assignments = self.assignments.moved(heirs)

    def _clusters(self) -> Clusters:
        counts, sums = self.assignments.counts(), self.assignments.sums(self.pool)
        metric, known = self.anchors.trust.sqrt().diag(), self.anchors.known[self.pooled]
        return Clusters(counts, sums, self.places[self.pooled], metric, known)

    def _iterate(self, stance: _Stance, part: float, leave_out: bool = True) -> None:
        """Move the prototypes and assign the pool again, for this part of the iterations."""
        config, anchors, pooled = self.config, self.anchors, self.pooled
        growth = config.anchor * (1 - (1 - FIRM_PART) * stance.absent)
        # Prototypes that stay where the class vectors put them can take the prior at face value.
        weight = config.prior_weight * (1 + stance.absent)
        weight += (1 - 1 / self.firmness) * stance.absent * max(0, 1 - weight)
        for _ in range(math.ceil(part * config.iterations)):
            counts = self.assignments.counts()
            sums, sizes = self.labelled.clone(), anchors.sizes.clone()
            sums[pooled] += self.assignments.sums(self.pool)
            sizes[pooled] += counts
            pull = self.firmness * (growth * sizes + stance.anchor)[:, None] * anchors.trust
            step = 1 / (sizes[:, None] + pull)
            self.prototypes = step * (sums + pull * self._anchored(sums, sizes, stance.sharing))
            self.biases = -stance.penalty
            self.biases[pooled] += weight * floored(counts / len(self.pool)).log()
            own = leave_out * stance.absent * (step[pooled] @ self.energy)
            self.assignments = self._assigned(own)

    def _anchored(self, sums: Tensor, sizes: Tensor, sharing: Tensor) -> Tensor:
        """Anchors at norm 1. Anchored to where the others put it, no class confirms its own error.

        A doubtful class keeps to the seen classes' word: its present neighbours would draw it in.
        """
        if not sharing.any():
            return normalize(self.places)
        means = sums / sizes.clamp(min=1e-6)[:, None]
        regressed = self.anchors.regress(means, sizes.where(self.anchors.known, sizes * sharing))
        self.regressed = regressed._replace(weights=regressed.weights @ self.anchors.directions.T)
        return normalize(self.places.lerp(regressed.left_out, sharing[:, None]))

    def _assigned(self, own: Tensor | None = None) -> Assignments:
        """`own`, for each class, is how much of a sample to take out of the prototype it is in."""
        prototypes, biases = self.prototypes[self.pooled], self.biases[self.pooled]
        lengths, scale = prototypes.norm(dim=1).clamp(min=1e-6), self.config.scale
        scaled = scale * prototypes / lengths[:, None]

        def logits() -> Iterator[Tensor]:
            for rows in chunks((len(self.pool), len(prototypes))):
                batch = self.pool[rows] @ scaled.T
                if own is not None:
                    classes = self.assignments.classes[rows]
                    taken, length = self.assignments.weights[rows] * own[classes], lengths[classes]
                    before = batch.gather(1, classes)
                    product = before * length / scale
                    rest = (length.square() - 2 * taken * product + taken.square()).clamp(min=1e-6)
                    batch.scatter_add_(1, classes, scale * (product - taken) / rest.sqrt() - before)
                batch += biases
                yield batch if self.pool_logits is None else batch + self.pool_logits[rows]

        return Assignments.of(logits())
