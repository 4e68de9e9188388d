"""The calibration of one group of candidates, and how it is fitted to episodes' results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, pad

from zslray.calibration.class_space import Covariates
from zslray.calibration.counts import USUAL_ERRORS, Tally, fit_errors, sums_of, tally
from zslray.data.dataset import Floats
from zslray.methods.assignments import Assignments

QUANTILES = torch.linspace(0.001, 0.999, 500)
RANKS = 24
"""A row of logits is summed up in so many columns: its best, then ever larger groups of others."""
RIDGE = torch.tensor([0.02, 0.5, 2.0, 0.2, 1.0, 0.25])
"""Holds each weight at 0, where episodes say little."""
LEAST_SAMPLES = 20
"""With so many, the samples given to seen classes, or to unseen, get their own usual novelty."""


class EpisodeScores(NamedTuple):
    """One episode's held-out samples."""

    logits: Tensor
    labels: Tensor
    first: int
    """The class that the logits and the labels count from."""
    covariates: Covariates
    novelty_scores: Tensor


@dataclass(frozen=True)
class GroupCalibration:
    """Of all classes, or of the unseen ones.

    A sample has two *novelty scores*: how badly it fits its class, and how remote it is from all.
    """

    weights: Tensor
    """[6] four for the `temperature`, and two for the chance that a cluster is `_misnamed`."""
    usual: Tensor
    """[2, 2, 2] if a seen or an unseen class is chosen: the novelty scores' mean and deviation."""
    levels: Tensor
    """The QUANTILES of listed samples' `_stronger` novelty score."""
    errors: Tensor
    """[4] see `fit_errors`, or none: see `count_classes`."""
    shares: Tensor
    """[candidates] the class shares that the probabilities assume."""

    @classmethod
    def guess(cls, novelty_scores: Tensor, candidates: int) -> Self:
        """Without episodes: the model's own softmax, and novelty against most of the pool.

        The median and its deviation of the pool's [n, 2] scores disregard a minority of strangers.
        """
        middle = novelty_scores.median(0).values
        deviation = (1.4826 * (novelty_scores - middle).abs().median(0).values).clamp(min=1e-6)
        # One sample has no deviation, so then none is strange.
        usual = torch.stack([middle, deviation + 1e6 * (len(novelty_scores) < 2)]).expand(2, 2, 2)
        levels, errors = torch.special.ndtri(QUANTILES), torch.tensor(USUAL_ERRORS)
        return cls(torch.zeros(6), usual, levels, errors, _equal_shares(candidates))

    @classmethod
    def fit(cls, episodes: Sequence[EpisodeScores], candidates: int, pooled: bool) -> Self:
        """If `pooled`, each model learnt from its held-out samples, and so knows their shares."""
        joined = Covariates(*map(torch.cat, zip(*(e.covariates for e in episodes), strict=True)))
        scores, is_unseen = torch.cat([e.novelty_scores for e in episodes]), joined.terms[:, 0]
        sides = [scores[is_unseen == side] for side in (0, 1)]
        sides = [own if len(own) >= LEAST_SAMPLES else scores for own in sides]
        usual = torch.stack(
            [torch.stack([own.mean(0), own.std(0, correction=0).clamp(min=0.01)]) for own in sides]
        )
        levels = _stronger(scores, is_unseen, usual).quantile(QUANTILES)
        weights = _fit_weights(episodes, joined)
        group = cls(weights, usual, levels, torch.zeros(0), _equal_shares(candidates))

        tallies, true_counts = [], []
        for logits, labels, first, covariates, _ in episodes:
            assigned = Assignments.of([group.probabilities(logits, covariates, first).log()])
            shares = assigned.counts() / len(labels) if pooled else _equal_shares(logits.shape[1])
            tallies.append(tally(sums_of(assigned), shares))
            true_counts.append(np.bincount(labels, minlength=logits.shape[1]))
        return replace(group, errors=fit_errors(Tally(*np.hstack(tallies)), np.hstack(true_counts)))

    def probabilities(self, logits: Tensor, covariates: Covariates, first: int) -> Tensor:
        """Of the classes from `first` on. The class with the best logit stays the likeliest."""
        best = logits.argmax(1, keepdim=True)
        chances = (logits / temperature(covariates, self.weights)[:, None]).softmax(1)
        moved = chances.gather(1, best) * _misnamed(covariates, self.weights)
        chances.scatter_add_(1, (covariates.rivals - first).clamp(min=0), moved)
        chances.scatter_add_(1, best, -moved.sum(1, keepdim=True))
        return with_leader(chances, best, chances.gather(1, best).clamp(min=1e-12))

    def scaled(self, logits: Tensor, covariates: Covariates, first: int, sure: Tensor) -> Self:
        """With the temperature at which these logits' best classes are so `sure`, on average."""

        def excess(shift: float) -> float:
            chances = self.probabilities(np.exp(shift) * logits, covariates, first)
            return float(chances.amax(1).mean() - sure)

        middle = -float(logits.std(1, correction=0).mean().clamp(min=1e-12).log())
        low, high = middle - 4, middle + 4
        if excess(low) < 0 < excess(high):
            shift = scipy.optimize.brentq(excess, low, high)
        else:
            shift = low if excess(low) >= 0 else high
        return replace(self, weights=self.weights + shift * torch.eye(6)[0])

    def novelty(self, scores: Tensor, is_unseen: Tensor) -> Tensor:
        """[n] the share of listed classes' samples that are less strange."""
        # The two outer levels let novelty keep rising beyond that of every listed sample.
        levels, shares = [-1e3, *self.levels.tolist(), 1e3], [0, *QUANTILES.tolist(), 1]
        return torch.tensor(np.interp(_stronger(scores, is_unseen, self.usual), levels, shares))

    def extended(self, count: int) -> Self:
        """With further classes, each taken to be as common as the average class."""
        shares = torch.cat([self.shares, self.shares.mean().expand(count)])
        return replace(self, shares=shares / shares.sum())


def temperature(covariates: Covariates, weights: Tensor) -> Tensor:
    """[n] the divisor of each sample's logits."""
    return (-weights[0] - covariates.terms @ weights[1:4]).exp()


def with_leader(chances: Tensor, leader: Tensor, level: Tensor) -> Tensor:
    """Each row's [n, 1] leader at this level and all others below it, scaled to a sum of 1."""
    chances = chances.minimum(0.9999 * level).scatter_(1, leader, level)
    return chances / chances.sum(1, keepdim=True)


def _misnamed(covariates: Covariates, weights: Tensor) -> Tensor:
    """[n, k] the chance that the sample's whole cluster is of each rival class instead."""
    logits = covariates.rival_logits.clamp(-30, 30) * weights[4].exp() + weights[5]
    logits = logits.masked_fill(covariates.rival_logits.isinf(), -torch.inf)
    return covariates.clustered[:, None] * pad(logits, (0, 1)).softmax(1)[:, :-1]


def _stronger(scores: Tensor, is_unseen: Tensor, usual: Tensor) -> Tensor:
    """How far the larger of the two novelty scores lies above its usual value.

    Both are in standard deviations. Listed samples vary much in the second, so it is lowered by 1.
    """
    mean, deviation = usual[is_unseen.long()].unbind(1)
    misfit, remoteness = ((scores - mean) / deviation).T
    return torch.maximum(misfit, remoteness - 1).clamp(-999, 999)


def _equal_shares(count: int) -> Tensor:
    return torch.full((count,), 1 / count)


def _fit_weights(episodes: Sequence[EpisodeScores], covariates: Covariates) -> Tensor:
    """The weights under which the best class's probability best says whether it is right."""
    if all(each.logits.shape[1] < 2 for each in episodes):
        return torch.zeros(6)
    gaps, runs = map(torch.cat, zip(*(_summary(each.logits) for each in episodes), strict=True))
    right = torch.cat([each.logits.argmax(1) == each.labels for each in episodes]).float()
    # Platt's targets, so that episodes without a mistake promise no certainty.
    targets = right.clamp(1 / (len(right) + 2), 1 - 1 / (len(right) + 2))
    mean = covariates.terms.mean(0)
    centred = covariates._replace(terms=covariates.terms - mean)
    # A class's samples err together, so they hold the weights only as firmly as one sample would.
    ridge = RIDGE * len(right) / sum(len(each.labels.unique()) for each in episodes)

    @torch.enable_grad()
    def cost(point: Floats) -> tuple[float, Floats]:
        weights = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        against = (gaps / temperature(centred, weights)[:, None] + runs).logsumexp(1)
        chance = (-against).sigmoid() * (1 - _misnamed(covariates, weights).sum(1))
        loss = binary_cross_entropy(chance.lerp(1 - chance, 1e-5), targets, reduction="sum")
        loss = (loss + ridge @ weights.square()) / len(right)
        return loss.item(), torch.autograd.grad(loss, weights)[0].double().numpy()

    bounds, options = [(-6, 6)] * 6, {"ftol": 1e-5, "maxiter": 30}
    found = scipy.optimize.minimize(cost, np.zeros(6), jac=True, bounds=bounds, options=options)
    weights = torch.tensor(found.x, dtype=torch.float32)
    weights[0] -= weights[1:4] @ mean
    return weights


def _summary(logits: Tensor) -> tuple[Tensor, Tensor]:
    """[n, RANKS] how far runs of the other logits lie below the best, and the runs' log lengths."""
    ordered, count = logits.sort(descending=True).values, logits.shape[1]
    edges = torch.tensor(np.geomspace(1, count, RANKS + 1).round(), dtype=torch.long)
    gaps = ordered[:, ((edges[:-1] + edges[1:] - 1) // 2).clamp(max=count - 1)] - ordered[:, :1]
    # An empty run is finite, since a row of −inf alone has no gradient.
    return gaps, edges.diff().float().log().clamp(min=-80).expand_as(gaps)
