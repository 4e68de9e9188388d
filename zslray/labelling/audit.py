"""What a random sample of answers says of the samples that nobody has answered.

The true classes of the samples that are given one class are Dirichlet-multinomial about their mean
probabilities, raised to some power. The power and the concentration are averaged over a grid, by
how well they foretell the answers. A low concentration means that mistakes come in clumps.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy
import torch
from numpy.typing import NDArray

from zslray.calibration.counts import LEVEL, Counts, rounded
from zslray.calibration.scored_pool import ScoredPool, with_certain
from zslray.data.dataset import Floats, Indices, chunks
from zslray.data.samples import NONE
from zslray.methods.assignments import Assignments

Flags = NDArray[np.bool_]

# A saved review stores a probability for each pair of these, so a change needs a migration.
POWERS = np.geomspace(0.25, 4, 13)
CONCENTRATIONS = np.geomspace(1, 12, 7)
STRAY = 0.03
"""The chance that a sample is of any class at all, whatever its probabilities.

`benchmarks/review.py` tries other values of this and of the concentrations.
"""
DRAWS = 600
_KEYS = ("audit.given", "audit.true", "audit.posterior", "audit.late")


class Accuracy(NamedTuple):
    """The share of all samples whose class is right, with its 90% interval, in percent."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Audit:
    given: Indices
    """[m] the class that each audited sample got from a model that had not learnt it."""
    true: Indices
    posterior: Floats
    """[POWERS, CONCENTRATIONS]"""
    late: Indices = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    """[2, k] `given` and `true` of the samples that the user chose to answer after it began."""

    @classmethod
    def of(cls, held_out: Assignments, true: Indices, is_late: Flags | None = None) -> Self:
        is_late = np.zeros(len(true), bool) if is_late is None else is_late
        late = np.stack([held_out.classes[:, 0].numpy(), true])[:, is_late]
        held_out, true = held_out.take(np.flatnonzero(~is_late)), true[~is_late]
        classes, pairs = held_out.classes.numpy(), pd.DataFrame({"true": true})
        pairs["given"] = classes[:, 0]
        alike = pairs.groupby(["given", "true"]).cumcount().to_numpy()
        earlier = pairs.groupby("given").cumcount().to_numpy()
        chances = np.stack(
            [(_raised(held_out, p) * (classes == true[:, None])).sum(1) for p in POWERS]
        )
        chances = (1 - STRAY) * chances[:, None] + STRAY / held_out.class_count
        # Pólya's urn: each answer is foretold from its probability and the answers before it.
        weight = CONCENTRATIONS[:, None]
        fit = np.log((weight * chances + alike) / (weight + earlier)).sum(2)
        fit -= np.log(POWERS)[:, None] ** 2
        posterior = np.exp(fit - fit.max())
        return cls(classes[:, 0], true, posterior / posterior.sum(), late)

    def named(self) -> dict[str, Any]:
        return dict(zip(_KEYS, (self.given, self.true, self.posterior, self.late), strict=True))

    @classmethod
    def among(cls, arrays: Mapping[str, Any]) -> Self | None:
        return cls(*(arrays[key] for key in _KEYS if key in arrays)) if _KEYS[0] in arrays else None

    def counts(self, assigned: Assignments) -> Counts:
        """Of some samples that have no answer."""
        count, given = assigned.class_count, assigned.classes[:, 0].numpy()
        random, sizes = np.random.default_rng(0), np.bincount(given, minlength=count)
        # Only the pairs of a given and a true class that have any weight are drawn.
        own = (given[:, None] * count + assigned.classes.numpy()).ravel()
        heard = (self.given * count + self.true)[sizes[self.given] > 0]
        pairs, places = np.unique(np.concatenate([own, heard]), return_inverse=True)
        group, true = np.divmod(pairs, count)
        means = [
            np.bincount(places[: len(own)], _raised(assigned, p).ravel(), len(pairs))
            for p in POWERS
        ]
        answers = np.bincount(places[len(own) :], minlength=len(pairs))
        asked = np.bincount(self.given, minlength=count)[group]

        power, concentration = np.unravel_index(
            random.choice(self.posterior.size, DRAWS, p=self.posterior.ravel()),
            self.posterior.shape,
        )
        shares = (1 - STRAY) * np.stack(means) / sizes[group]
        shares += STRAY / np.bincount(group)[group]
        weight = CONCENTRATIONS[concentration, None]
        drawn, expected = np.zeros((count, DRAWS), np.int64), np.zeros(count)
        for part in chunks((len(pairs), 4 * DRAWS)):
            alpha, total = weight * shares[power, part] + answers[part], weight + asked[part]
            rates = random.beta(alpha + 1e-9, (total - alpha).clip(1e-9))
            found = random.binomial(sizes[group[part]], rates)
            np.add.at(drawn, true[part], found.T)
            np.add.at(expected, true[part], sizes[group[part]] * (alpha / total).mean(0))
        tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
        low, high = np.quantile(drawn, tails, axis=1, method="inverted_cdf")
        whole = rounded(expected, len(given))
        low, high = low.clip(0, whole), high.clip(whole, len(given))
        return Counts(whole, low, high, (drawn > 0).mean(1))


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditedPool(ScoredPool):
    """Its counts rest on an audit, and not on the model's calibration."""

    audit: Audit

    def counts(self) -> Counts:
        # Rejected samples are in doubt like any others, once the audit has looked at some.
        is_heard = self.classes.index(NONE) in self.audit.given
        pool = replace(self, reject=None) if is_heard else self
        if (pool.certain >= 0).all():
            return super().counts()
        doubtful = with_rejected(pool.doubtful(), self.rejected[pool.certain < 0], self.classes)
        return with_certain(self.audit.counts(doubtful), pool.sums().certain)


def with_audit(pool: ScoredPool, audit: Audit) -> AuditedPool:
    return AuditedPool(*(getattr(pool, field.name) for field in fields(ScoredPool)), audit=audit)


def with_rejected(assigned: Assignments, rejected: Flags, classes: tuple[str, ...]) -> Assignments:
    """A rejected sample's first class is NONE, at even odds with all the others."""
    best, weights = assigned.classes.clone(), assigned.weights.clone()
    rows = torch.tensor(rejected)
    best[rows], weights[rows] = best[rows].roll(1, 1), weights[rows].roll(1, 1) / 2
    best[rows, 0], weights[rows, 0] = classes.index(NONE), 0.5
    return Assignments(best, weights, len(classes))


def accuracy_of(pool: ScoredPool) -> Accuracy | None:
    """The samples that the audit drew from are taken to be right as often as its own were.

    The mistakes among them are those that later answers have found, and those that remain.
    """
    if not isinstance(pool, AuditedPool):
        return None
    total, unanswered, audit = len(pool.answers), int((pool.answers < 0).sum()), pool.audit
    asked, wrong = len(audit.true), int((audit.given != audit.true).sum())
    late, found = audit.late.shape[1], int((audit.late[0] != audit.late[1]).sum())
    # The halves are Jeffreys' prior.
    errors = scipy.stats.betabinom(unanswered + late, wrong + 0.5, asked - wrong + 0.5)
    remaining = np.arange(unanswered + 1)
    chances = scipy.special.softmax(errors.logpmf(found + remaining))
    fewest, most = np.searchsorted(chances.cumsum(), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    mean = np.clip(chances @ remaining, fewest, most)
    return Accuracy(*(float(100 * (1 - each / total)) for each in (mean, most, fewest)))


def audit_notes(pool: ScoredPool) -> list[str]:
    if (pool.answers >= 0).all():
        return ["A person has answered every sample, so the counts are exact."]
    if not isinstance(pool, AuditedPool):
        return ["No audit has checked these counts, so their ranges may be too narrow."]
    size = len(pool.audit.true)
    return [
        f"The accuracy and the counts rest on {size:,} random answers. Ranges are 90% intervals."
    ]


def _raised(assigned: Assignments, power: float) -> Floats:
    return torch.softmax(power * assigned.weights.double().log(), 1).numpy()
