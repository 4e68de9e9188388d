"""From how models did in episodes to a temperature, levels of novelty, and the errors of counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from zslray.calibration.calibrated import (
    QUANTILES,
    GroupCalibration,
    misnamed,
    novelty_score,
    probabilities,
    temperature,
)
from zslray.calibration.class_space import Covariates
from zslray.calibration.counts import USUAL_ERRORS, Tally, fit_errors, sums_of, tally
from zslray.data.dataset import Floats
from zslray.methods.assignments import Assignments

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
    signs: Tensor
    pooled: bool
    """Whether the model learnt from these samples, and so knows their shares."""


def learn(scored: Sequence[EpisodeScores], candidates: int) -> GroupCalibration:
    joined = Covariates(*map(torch.cat, zip(*(each.covariates for each in scored), strict=True)))
    weights = fit_weights(scored, joined)
    tallies, true_counts = [], []
    for logits, labels, first, covariates, _, pooled in scored:
        assigned = Assignments.of([probabilities(logits, covariates, weights, first).log()])
        equal = torch.full((assigned.class_count,), 1 / assigned.class_count)
        tallies.append(
            tally(sums_of(assigned), assigned.counts() / len(labels) if pooled else equal)
        )
        true_counts.append(np.bincount(labels, minlength=assigned.class_count))
    errors = fit_errors(Tally(*np.hstack(tallies)), np.concatenate(true_counts))

    signs = torch.cat([each.signs for each in scored])
    groups = [signs[joined.terms[:, 0] == unseen] for unseen in (0, 1)]
    groups = [own if len(own) >= LEAST_SAMPLES else signs for own in groups]
    usual = torch.stack(
        [torch.stack([own.mean(0), own.std(0, correction=0).clamp(min=0.01)]) for own in groups]
    )
    levels = novelty_score(signs, joined.terms[:, 0], usual).quantile(QUANTILES)
    return GroupCalibration(
        weights, usual, levels, errors, torch.full((candidates,), 1 / candidates)
    )


def guess(signs: Tensor, candidates: int) -> GroupCalibration:
    """Without episodes: the model's own softmax, and novelty against most of the pool.

    The median and its deviation of the pool's [n, 2] signs disregard a minority of strangers.
    """
    middle = signs.median(0).values
    deviation = (1.4826 * (signs - middle).abs().median(0).values).clamp(min=1e-6)
    # One sample has no deviation, so then none is strange.
    usual = torch.stack([middle, deviation + 1e6 * (len(signs) < 2)]).expand(2, 2, 2)
    levels, shares = torch.special.ndtri(QUANTILES), torch.full((candidates,), 1 / candidates)
    return GroupCalibration(torch.zeros(6), usual, levels, torch.tensor(USUAL_ERRORS), shares)


def fit_weights(scored: Sequence[EpisodeScores], covariates: Covariates) -> Tensor:
    """The weights under which the best class's probability best says whether it is right."""
    if all(each.logits.shape[1] < 2 for each in scored):
        return torch.zeros(6)
    gaps, runs = map(torch.cat, zip(*(_summary(each.logits) for each in scored), strict=True))
    right = torch.cat([each.logits.argmax(1) == each.labels for each in scored]).float()
    # Platt's targets, so that episodes without a mistake promise no certainty.
    targets = right.clamp(1 / (len(right) + 2), 1 - 1 / (len(right) + 2))
    mean = covariates.terms.mean(0)
    centred = covariates._replace(terms=covariates.terms - mean)
    # A class's samples err together, so they hold the weights only as firmly as one sample would.
    ridge = RIDGE * len(right) / sum(len(each.labels.unique()) for each in scored)

    @torch.enable_grad()
    def cost(point: Floats) -> tuple[float, Floats]:
        weights = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        against = (gaps / temperature(centred, weights)[:, None] + runs).logsumexp(1)
        chance = (-against).sigmoid() * (1 - misnamed(covariates, weights).sum(1))
        loss = binary_cross_entropy(chance.lerp(1 - chance, 1e-5), targets, reduction="sum")
        loss = (loss + ridge @ weights.square()) / len(right)
        return loss.item(), torch.autograd.grad(loss, weights)[0].double().numpy()

    options = {"ftol": 1e-5, "maxiter": 30}
    found = minimize(cost, np.zeros(6), jac=True, bounds=[(-6, 6)] * 6, options=options).x
    weights = torch.tensor(found, dtype=torch.float32)
    weights[0] -= weights[1:4] @ mean
    return weights


def _summary(logits: Tensor) -> tuple[Tensor, Tensor]:
    """[n, RANKS] how far runs of the other logits lie below the best, and the runs' log lengths."""
    ordered, count = logits.sort(descending=True).values, logits.shape[1]
    edges = torch.tensor(np.geomspace(1, count, RANKS + 1).round(), dtype=torch.long)
    gaps = ordered[:, ((edges[:-1] + edges[1:] - 1) // 2).clamp(max=count - 1)] - ordered[:, :1]
    # An empty run is finite, since a row of −inf alone has no gradient.
    return gaps, edges.diff().float().log().clamp(min=-80).expand_as(gaps)
