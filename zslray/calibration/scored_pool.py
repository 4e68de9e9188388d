"""Some samples' classes as they stand, from a model and from people. All counts come from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from zslray.calibration.calibrated import calibration_of
from zslray.calibration.counts import LEVEL, USUAL_ERRORS, Counts, count_classes, sums_of, tally
from zslray.data.dataset import Floats, Indices
from zslray.data.samples import NONE
from zslray.labelling.audit import Audit
from zslray.methods.assignments import KEPT, Assignments
from zslray.methods.model import Among, Model, assess, candidates

STRANGE = 0.05
"""A sample is strange if it is stranger than all but this share of the listed classes'."""


class Accuracy(NamedTuple):
    """The share of all samples whose class is right, with its 90% interval, in percent."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Sums:
    """All that counts need of some samples. Those of several batches add up."""

    doubtful: sparse.csr_array
    certain: Indices
    """[classes] the samples that a person answered, or that are rejected."""
    strange: int

    def __add__(self, other: Self) -> Self:
        doubtful, strange = self.doubtful + other.doubtful, self.strange + other.strange
        return type(self)(doubtful, self.certain + other.certain, strange)

    def counts(self, model: Model[Any], among: Among) -> Counts:
        if not self.doubtful.nnz:
            return _with_certain(None, self.certain)
        group, columns = candidates(model.schema, among)
        shares, errors = torch.ones(len(columns)), torch.tensor(USUAL_ERRORS)
        if calibration := calibration_of(model):
            calibrations = getattr(calibration, group)
            shares, errors = calibrations.shares[columns] + 1e-9, calibrations.errors
        counts = count_classes(tally(self.doubtful, shares / shares.sum()), errors)
        return _with_certain(counts, self.certain)


@dataclass(frozen=True, eq=False)
class Labelling:
    model: Model[Any]
    among: Among
    classes: tuple[str, ...]
    """The model's candidates, then NONE and any other class that a person has named."""
    assigned: Assignments
    novelty: Floats
    answers: Indices
    """[n] the class that a person gave, or −1."""
    reject: float | None = None
    audit: Audit | None = None

    @classmethod
    def of(
        cls, model: Model[Any], batches: Iterable[ArrayLike], among: Among, reject: float | None
    ) -> Self:
        classes = model.classes(among)
        parts = [
            (*_best(part.probabilities), part.novelty)
            for batch in batches
            for part in assess(model, batch, among)
        ]
        weights, best, novelty = (torch.cat(each) for each in zip(*parts, strict=True))
        # So a model marks a sample that it was given as an example.
        answers = best[:, 0].where((weights[:, 0] == 1) & (novelty == 0), -1).numpy()
        assigned = Assignments(best, weights, len(classes))
        return cls(model, among, with_none(classes), assigned, novelty.numpy(), answers, reject)

    def answered(self, answers: Mapping[int, str]) -> Self:
        """With a person's classes for some rows, which the model need not have learnt."""
        place = {
            name: at for at, name in enumerate(dict.fromkeys([*self.classes, *answers.values()]))
        }
        labels = self.answers.copy()
        labels[list(answers)] = [place[name] for name in answers.values()]
        return replace(self, classes=tuple(place), answers=labels)

    def unanswered(self) -> Self:
        return replace(self, answers=np.full_like(self.answers, -1))

    @property
    def said(self) -> dict[int, str]:
        return {
            int(row): self.classes[self.answers[row]] for row in np.flatnonzero(self.answers >= 0)
        }

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        return (self.answers < 0) & (self.novelty > 1 - (self.reject or 0))

    @cached_property
    def certain(self) -> Indices:
        """[n] the class of a sample that is answered or rejected, or −1."""
        return np.where(self.rejected, self.classes.index(NONE), self.answers)

    @cached_property
    def chosen(self) -> Indices:
        return np.where(self.certain < 0, self.assigned.classes[:, 0].numpy(), self.certain)

    @cached_property
    def chances(self) -> Floats:
        """[n] of the chosen class, as `predict` gives it."""
        return np.where(self.certain < 0, self.assigned.weights[:, 0].numpy(), self.answers >= 0)

    def sums(self, rows: Indices | slice = slice(None)) -> Sums:
        certain = self.certain[rows]
        strange = (certain < 0) & (self.novelty[rows] > 1 - STRANGE)
        counted = np.bincount(certain[certain >= 0], minlength=len(self.classes))
        return Sums(sums_of(self._doubtful(rows)), counted, int(strange.sum()))

    def counts(self, rows: Indices | slice = slice(None)) -> Counts:
        """Of `classes`. With an audit, they rest on it, and else on the model's calibration."""
        sums = self.sums(rows)
        if self.audit is None or not sums.doubtful.nnz:
            return sums.counts(self.model, self.among)
        doubtful = replace(self._doubtful(rows), class_count=len(self.classes))
        return _with_certain(self.audit.counts(doubtful), sums.certain)

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """The samples without an answer are taken to be right as often as the audit's were."""
        if self.audit is None:
            return None
        total, unanswered = len(self.answers), int((self.answers < 0).sum())
        wrong = int((self.audit.given != self.audit.true).sum())
        # Jeffreys' prior. This held more often than an interval from the counts' own model.
        errors = scipy.stats.betabinom(unanswered, wrong + 0.5, len(self.audit.true) - wrong + 0.5)
        fewest, most = errors.interval(LEVEL)
        mean = np.clip(errors.mean(), fewest, most)
        return Accuracy(*(float(100 * (1 - each / total)) for each in (mean, most, fewest)))

    def _doubtful(self, rows: Indices | slice) -> Assignments:
        rows = np.arange(len(self.certain))[rows]
        rows = rows[self.certain[rows] < 0]
        weights = torch.nn.functional.normalize(self.assigned.weights[rows], p=1)
        return Assignments(self.assigned.classes[rows], weights, self.assigned.class_count)


def with_none(classes: tuple[str, ...]) -> tuple[str, ...]:
    return classes if NONE in classes else (*classes, NONE)


def with_rejected(
    assigned: Assignments, rejected: NDArray[np.bool_], classes: tuple[str, ...]
) -> Assignments:
    """A rejected sample's first class is NONE, at even odds with all the others."""
    best, weights = assigned.classes.clone(), assigned.weights.clone()
    rows = torch.tensor(rejected)
    best[rows], weights[rows] = best[rows].roll(1, 1), weights[rows].roll(1, 1) / 2
    best[rows, 0], weights[rows, 0] = classes.index(NONE), 0.5
    return Assignments(best, weights, len(classes))


def _best(chances: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Ties for the first place fall as they do when a run is scored: to the first class."""
    first = chances.argmax(1, keepdim=True)
    best = chances.scatter(1, first, 2).topk(min(KEPT, chances.shape[1])).indices
    return chances.gather(1, best), best


def _with_certain(counts: Counts | None, certain: Indices) -> Counts:
    table = np.zeros((4, len(certain)))
    if counts:
        table[:, : len(counts.count)] = np.stack(counts)
    count, low, high = table[:3].astype(np.int64) + certain
    return Counts(count, low, high, np.maximum(table[3], certain > 0))
