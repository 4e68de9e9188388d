"""How many samples each class has, with an interval and the chance that it has any.

A class's true count is the samples it was given, less the false ones, plus those it missed. Errors
come in clumps, since a whole cluster can have the wrong name, so the false ones are beta-binomial
and the missed ones negative binomial.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from scipy import sparse
from scipy.special import betaln, xlog1py
from torch import Tensor

from zslray.data.dataset import Floats, Indices, chunks
from zslray.methods.assignments import Assignments

LEVEL = 0.9
DRAWS = 1000
STRAYS = 0.01
"""The share of a class's samples by which its count may be off, however sure the model is."""
BANDS = (0.5, 0.8, 0.95)
"""Samples of one class are summed apart, by their probability between these limits."""
USUAL_ERRORS = (0.0, 1.0, 0.0, -1.0)
"""In place of `fit_errors`: as many mistakes as the probabilities say, and in clumps."""


class Tally(NamedTuple):
    """Each is [classes]."""

    given: Floats
    """The samples whose likeliest class it is."""
    false: Floats
    """How many of them are expected to be of another class."""
    missed: Floats
    """How many of its samples are expected among the others."""


class Counts(NamedTuple):
    """Each is [classes]."""

    count: Indices  # type: ignore[assignment]
    low: Indices
    high: Indices
    present: Floats


def sums_of(assigned: Assignments) -> sparse.csr_array:
    """[classes × bands, classes] the probabilities of the samples given to each class, summed.

    It is all that counts need, and that of several batches is the sum of theirs.
    """
    classes, weights = assigned.classes.numpy(), assigned.weights.double().numpy()
    bands, count = len(BANDS) + 1, assigned.class_count
    groups = classes[:, 0] * bands + np.digitize(weights[:, 0], BANDS)
    places = (groups.repeat(classes.shape[1]), classes.ravel())
    return sparse.csr_array((weights.ravel(), places), (count * bands, count))


def tally(sums: sparse.csr_array, shares: Tensor) -> Tally:
    """From calibrated probabilities, which assume `shares`, adapted to this batch's own shares.

    That is expectation-maximisation with one more sample of each class, so that a batch with the
    assumed shares stays as it is.
    """
    cells, sizes, count = sums.tocoo(), sums.sum(1).round(), sums.shape[1]
    weights, expected = cells.data, shares.numpy() * sizes.sum() + 1
    for _ in range(10):
        weights = cells.data * ((np.bincount(cells.col, weights, count) + 1) / expected)[cells.col]
        weights *= sizes[cells.row] / np.bincount(cells.row, weights)[cells.row]
    own, given = cells.row // (len(BANDS) + 1) == cells.col, sizes.reshape(count, -1).sum(1)
    right, missed = (np.bincount(cells.col, weights * part, count) for part in (own, ~own))
    return Tally(given, (given - right).clip(0), missed.astype(float))


# scipy.stats has both, but every run fits these errors, and importing it takes half a second.


def beta_binomial(k: Any, n: Any, alpha: Floats, beta: Floats) -> Floats:
    rest = np.maximum(n - k, 0)
    ways = -np.log1p(n) - betaln(k + 1, rest + 1)
    return np.where(k <= n, np.exp(ways + betaln(k + alpha, rest + beta) - betaln(alpha, beta)), 0)


def negative_binomial(k: Any, n: Floats, chance: Floats) -> Floats:
    ways = -np.log(k + n) - betaln(n, k + 1)
    return np.asarray(np.exp(ways + n * np.log(chance) + xlog1py(k, -chance)))


def fit_errors(tallies: Tally, true_counts: Indices) -> Tensor:
    """The likeliest factors on the two means, and the two clumpings, all as logarithms."""
    net = true_counts - tallies.given
    # Only the difference is scored: mistakes that cancel leave a count right.
    cancelled = np.arange(8)[:, None]
    false, missed = np.maximum(-net, 0) + cancelled, np.maximum(net, 0) + cancelled

    def cost(errors: Floats) -> float:
        alpha, beta, shape, chance = _distributions(tallies, errors)
        chances = beta_binomial(false, tallies.given, alpha, beta)
        chances = (chances * negative_binomial(missed, shape, chance)).sum(0)
        return float(np.square(errors - USUAL_ERRORS).sum() / 2 - np.log(chances + 1e-6).sum())

    found = scipy.optimize.minimize(
        cost, USUAL_ERRORS, bounds=[(-5, 6)] * 4, options={"maxiter": 10}
    )
    return torch.tensor(found.x, dtype=torch.float32)


def count_classes(tallied: Tally, errors: Tensor) -> Counts:
    """Whole numbers that add up to the samples, and their intervals.

    Empty `errors` say that nothing has checked the probabilities. The counts are then the samples
    that each class was given, and the intervals assume the usual errors.
    """
    given, total = tallied.given.astype(np.int64), round(tallied.given.sum())
    alpha, beta, shape, chance = _distributions(tallied, np.array(errors.tolist() or USUAL_ERRORS))
    none = beta_binomial(given, given, alpha, beta) * chance**shape
    bounds, random = np.zeros((2, len(given)), np.int64), np.random.default_rng(0)
    doubtful = np.flatnonzero(none < (1 + LEVEL) / 2)
    for part in chunks((len(doubtful), DRAWS)):
        rows = doubtful[part]
        size = (DRAWS, len(rows))
        false = random.binomial(given[rows], random.beta(alpha[rows], beta[rows], size))
        drawn = given[rows] - false + random.negative_binomial(shape[rows], chance[rows], size)
        tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
        bounds[:, rows] = np.quantile(drawn, tails, axis=0, method="inverted_cdf")

    expected = tallied.given + bool(len(errors)) * (tallied.missed - tallied.false)
    count = rounded(expected, total)
    # Single samples are mistaken too, so the interval is at least as wide as Poisson's.
    strays = np.stack([tallied.false, tallied.missed]) + STRAYS * given
    fewer, more = scipy.stats.poisson.ppf((1 + LEVEL) / 2, strays + 1e-9).astype(np.int64)
    low = np.minimum(bounds[0], given - fewer).clip(0, count)
    high = np.maximum(bounds[1], given + more).clip(count, total)
    return Counts(count, low, high, (1 - none).clip(0, 1))


def rounded(expected: Floats, total: int) -> Indices:
    """To whole numbers that add up to the total, by the largest remainders."""
    count = np.floor(expected).astype(np.int64)
    count[np.argsort(count - expected, kind="stable")[: total - count.sum()]] += 1
    return count


def _distributions(tallied: Tally, errors: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The false samples' α and β, and the missed ones' shape and chance."""
    false_factor, concentration, missed_factor, shape = np.exp(errors)
    rate = ((tallied.false + 0.01) / (tallied.given + 0.02)).clip(1e-4, 1 - 1e-4)
    rate = false_factor * rate / (1 - rate + false_factor * rate)
    mean = missed_factor * tallied.missed + 1e-3
    # Many missed samples come from several clumps.
    shapes = shape * np.sqrt(mean)
    return concentration * rate, concentration * (1 - rate), shapes, shapes / (shapes + mean)
