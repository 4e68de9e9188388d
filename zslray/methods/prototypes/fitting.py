"""Fitting prototypes to whitened features, for every method that refines them on a pool."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from zslray.data.dataset import CHUNK_NUMBERS
from zslray.methods.assignments import Assignments
from zslray.methods.engine import Base, Head, Shares, Statistics, refine
from zslray.methods.logits import balance, spread_rows
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.task import Task
from zslray.methods.transductive import ESTIMATORS, SPARSE, Evidence, estimate_prior, floored

KEYS = ("prototypes", "biases", "regression")
SIMULATED = 20
"""Samples of each class that an estimator of the prior gets."""
LEAST_ANCHOR = 0.5
"""In samples: an empty class stays at its anchor."""
USUAL_NOISE_RATIO = 8.0
"""Up to this `Anchors.noise_ratio` the anchors' weights hold, and beyond it they grow."""


class PrototypeHead(NamedTuple):
    """How `prototypes`, `joint` and Bi-VAEGAN's guide score."""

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
        return type(self)(prototypes, pad(self.biases, (0, len(class_vectors))), self.regression)


def fit_prototypes(
    config: PrototypesConfig, task: Task, anchors: Anchors, pool: Tensor, base: Base | None = None
) -> tuple[PrototypeHead, list[Tensor]]:
    """The head, and the prior at the start and after each iteration. The pool has norm 1.

    The `base` comes from another view of the samples, such as their regions, and a model should add
    it to its scores too.
    """
    prior = task.starting_prior(pool.device)
    if not (len(pool) and config.iterations):
        regression = anchors.of_attributes(anchors.regressed)
        return PrototypeHead(normalize(anchors.places), 0 * anchors.sizes, regression), [prior]
    fit = _Fit(config, anchors, pool, prior, base)
    if (first := fit.seen_count) and not (config.estimates_prior or task.has_seen_shares):
        # The given prior holds only among the unseen classes.
        free = _Fit(config.model_copy(update={"prior": SPARSE}), anchors, pool, prior, base)
        found, given = free.run()[1][-1], normalize(prior[first:], p=1, dim=0)
        fit.prior = torch.cat([found[:first], found[first:].sum() * given])
    return fit.run()


class _Fit:
    """All is in the basis of the regression's errors, where trust is a weight for each axis."""

    def __init__(
        self,
        config: PrototypesConfig,
        anchors: Anchors,
        pool: Tensor,
        prior: Tensor,
        base: Base | None,
    ) -> None:
        self.config, self.anchors, self.prior, self.base = config, anchors, prior, base
        self.pool, self.first = pool @ anchors.directions, len(anchors.sizes) - len(prior)
        self.places = self.means = normalize(anchors.places @ anchors.directions)
        sums = anchors.sizes[:, None] * anchors.means @ anchors.directions
        self.labelled = Statistics(anchors.sizes, sums)
        self.energy = self.pool.square().mean(0)
        self.firmness = max(1.0, anchors.noise_ratio() / USUAL_NOISE_RATIO)
        # Samples have norm 1, so the noisier they are, the shorter is a class's mean.
        self.length = anchors.means[anchors.known].norm(dim=1).mean()
        self.biases, self.tilt = torch.zeros_like(prior), prior.new_zeros(())
        self.unseen = ~anchors.known[self.first :]
        self.seen_count = int(anchors.known[self.first :].sum())
        """Of the pool's classes. Above 0, the pool is mixed."""
        self.priors = [prior]
        if config.prior in ESTIMATORS:
            self.deviations = anchors.deviations(SIMULATED * len(prior)) @ anchors.directions

    def run(self) -> tuple[PrototypeHead, list[Tensor]]:
        config, back = self.config, self.anchors.directions.T
        refine(self._update, self._start(), config.iterations, self.base)
        regression = self.anchors.of_attributes(self.regressed) @ back
        # Seen classes that the pool can't hold stay level with the average class of the pool.
        biases = pad(self.biases - self.prior @ self.biases, (self.first, 0))
        return PrototypeHead(normalize(self.means @ back), biases, regression), self.priors

    def _start(self) -> Assignments:
        """Half of a mixed pool goes to the unseen classes.

        Their places are only predicted, so they would lose nearly all, and pass for absent.
        """
        head, seen = self._head(), self.seen_count
        if seen and self.config.estimates_prior:
            leads = [
                logits[:, seen:].logsumexp(1) - logits[:, :seen].logsumexp(1)
                for logits in head.logits(self.pool, self.base)
            ]
            head = head._replace(biases=head.biases - torch.cat(leads).median() * self.unseen)
        return Assignments.of(head.logits(self.pool, self.base))

    def _update(self, assigned: Assignments) -> tuple[Tensor, Head]:
        config, anchors, known = self.config, self.anchors, self.anchors.known
        found = self.labelled.including(self.pool, assigned)
        # The tilt says whom a doubtful sample teaches, and not which classes are present.
        counts = assigned.tilted(self.seen_count, -self.tilt).counts()
        shares = Shares(counts, config.empty_share)
        absent, sharing, firmness = shares.counts.new_zeros(()), torch.ones_like(found.sizes), 1.0
        if config.prior == SPARSE:
            absent, firmness = shares.absent(self.unseen), self.firmness
            # A doubtful class keeps to the seen classes' word: its neighbours would draw it in.
            sharing = ((1 - absent) * (1 - pad(shares.absence, (self.first, 0)))).where(~known, 1)

        # Anchored to where all the other classes would put it, a class can't confirm its own error.
        self.regressed = anchors.regress(found.means, found.sizes * sharing)
        anchored = self.places.lerp(
            normalize(self.regressed.left_out), config.sharing * sharing[:, None]
        )
        pull = config.anchor * (1 - absent) * found.sizes + LEAST_ANCHOR
        pull = firmness * (pull + config.absent_anchor * absent * ~known)[:, None] * anchors.trust
        step = 1 / (found.sizes[:, None] + pull)
        self.means = step * (found.sums + pull * self.length * normalize(anchored))
        if config.prior == SPARSE:
            self.prior = floored(shares.counts / len(self.pool))
            self.biases = shares.biases(config.prior_weight + config.absent_weight * absent)
        head = self._head()
        self.priors.append(self.prior)
        if self.seen_count and config.estimates_prior:
            self.tilt = config.tilt * (1 - absent)
        own = step[self.first :] @ self.energy if config.prior == SPARSE else None
        return self.pool, head._replace(biases=head.biases + self.tilt * self.unseen, own=own)

    def _head(self) -> Head:
        """With the biases that a given prior, or one of the paper's estimators, asks for."""
        config, means = self.config, self.means[self.first :]
        if config.prior != SPARSE:
            rows, weights = spread_rows(len(self.pool), len(means)), config.scale * normalize(means)
            logits = self.pool[rows] @ weights.T + (self.base(rows) if self.base else 0)
            if config.estimates_prior:
                evidence = Evidence(self.pool[rows], logits)
                self.prior = estimate_prior(config.prior, evidence, *self._simulated(weights))
                self.biases = config.prior_weight * self.prior.log()
            else:
                self.biases = balance(logits, self.prior, self.biases)
        return Head(means, self.biases, config.scale, cosine=True)

    def _simulated(self, weights: Tensor) -> tuple[Evidence, Tensor]:
        """Labelled samples as far from their prototypes as seen samples are from their means."""
        labels = torch.arange(len(weights), device=weights.device).repeat(SIMULATED)
        features = normalize(normalize(weights)[labels] + self.deviations)
        most = None if self.config.prior == "bbse" else CHUNK_NUMBERS // len(weights)
        return Evidence(features, features[:most] @ weights.T), labels
