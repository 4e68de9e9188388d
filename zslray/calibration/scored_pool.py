"""Samples that a model has scored. Their labels, rejections and counts are all views of this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from zslray.calibration.calibrated import calibrated, calibration_of
from zslray.calibration.class_space import LEAST_SEEN
from zslray.calibration.counts import USUAL_ERRORS, Counts, count_classes, sums_of, tally
from zslray.data.dataset import Floats, Indices
from zslray.data.samples import NONE
from zslray.errors import InputError
from zslray.methods.assignments import KEPT, Assignments
from zslray.methods.model import Among, Model, assess, candidates
from zslray.methods.task import Samples

STRANGE = 0.05
"""A sample is strange if it is more novel than all but this share of the listed classes'."""


@dataclass(frozen=True)
class Sums:
    """All that counts need of some samples. Those of several batches add up."""

    classes: tuple[str, ...]
    doubtful: sparse.csr_array
    """See `sums_of`."""
    certain: Indices
    """[classes] the samples that a person answered, or that are rejected."""
    strange: int
    shares: Tensor
    errors: Tensor
    """Both as in the model's `GroupCalibration`."""

    def __add__(self, other: Self) -> Self:
        doubtful, certain = self.doubtful + other.doubtful, self.certain + other.certain
        strange = self.strange + other.strange
        return replace(self, doubtful=doubtful, certain=certain, strange=strange)

    def counts(self) -> Counts:
        if not self.doubtful.nnz:
            return with_certain(None, self.certain)
        counts = count_classes(tally(self.doubtful, self.shares), self.errors)
        return with_certain(counts, self.certain)


@dataclass(frozen=True, eq=False)
class ScoredPool:
    model: Model[Any]
    among: Among
    classes: tuple[str, ...]
    """The model's candidates, then NONE and any other class that a person has named."""
    assigned: Assignments
    """The model's likeliest classes, with their probabilities."""
    novelty: Floats
    answers: Indices
    """[n] the class that a person gave, or −1."""
    reject: float | None = None

    @classmethod
    def of(
        cls,
        model: Model[Any],
        batches: Iterable[ArrayLike | Samples],
        among: Among = "all",
        reject: float | None = None,
        kept: int = KEPT,
    ) -> Self:
        """Score some batches of features, and keep each sample's `kept` likeliest classes."""
        check_reject(reject, model)
        classes = model.classes(among)
        nothing = torch.zeros(0, min(kept, len(classes)), dtype=torch.float64)
        parts = [(nothing, nothing.long(), nothing[:, 0], nothing[:, 0].bool())]
        for batch in batches:
            for chances, novelty, is_example in assess(model, batch, among):
                parts.append((*likeliest(chances, kept), novelty, is_example))
        weights, best, novelty, is_example = map(torch.cat, zip(*parts, strict=True))
        assigned = Assignments(best, weights, len(classes))
        answers = best[:, 0].where(is_example, -1)
        classes = tuple(dict.fromkeys([*classes, NONE]))
        return cls(model, among, classes, assigned, novelty.numpy(), answers.numpy(), reject)

    def take(self, rows: Indices) -> Self:
        assigned, novelty = self.assigned.take(rows), self.novelty[rows]
        return replace(self, assigned=assigned, novelty=novelty, answers=self.answers[rows])

    def answered(self, answers: Mapping[int, str]) -> Self:
        """With a person's classes for these rows and no others. The model need not know them."""
        classes = tuple(dict.fromkeys([*self.classes, *answers.values()]))
        label_of = {name: label for label, name in enumerate(classes)}
        labels = np.full_like(self.answers, -1)
        labels[list(answers)] = [label_of[name] for name in answers.values()]
        return replace(self, classes=classes, answers=labels)

    @property
    def said(self) -> dict[int, str]:
        """The answers, as `answered` takes them."""
        rows: list[int] = np.flatnonzero(self.answers >= 0).tolist()
        return {row: self.classes[self.answers[row]] for row in rows}

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        """The rule for rejecting, wherever samples are labelled, counted or scored."""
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
        """[n] of the chosen class: 1 for an answer, and 0 for a rejection."""
        return np.where(self.certain < 0, self.assigned.weights[:, 0].numpy(), self.answers >= 0)

    def doubtful(self) -> Assignments:
        """Of the samples that are neither answered nor rejected, with weights that sum to 1."""
        own = self.assigned.take(np.flatnonzero(self.certain < 0))
        return replace(own, weights=normalize(own.weights, p=1))

    def sums(self) -> Sums:
        group, columns = candidates(self.model.schema, self.among)
        shares, errors = torch.ones(len(columns)), torch.tensor(USUAL_ERRORS)
        if calibration := calibration_of(self.model):
            own = getattr(calibration, group)
            shares, errors = own.shares[columns] + 1e-9, own.errors
        certain = np.bincount(self.certain[self.certain >= 0], minlength=len(self.classes))
        strange = int((self.novelty[self.certain < 0] > 1 - STRANGE).sum())
        doubtful = sums_of(self.doubtful())
        return Sums(self.classes, doubtful, certain, strange, shares / shares.sum(), errors)

    def counts(self) -> Counts:
        """Of `classes`. Of one that only answers describe, the model can't say what it misses."""
        counts, calibration = self.sums().counts(), calibration_of(self.model)
        known, examples = self.model.schema.classes, calibration and calibration.examples
        described = {*known} - {known[at] for at in (examples.undescribed if examples else ())}
        answered = np.bincount(self.answers[self.answers >= 0], minlength=len(self.classes))
        unknown = (answered > 0) & [name not in described for name in self.classes]
        low, high = np.where(unknown, answered, counts.low), counts.high.copy()
        high[unknown] = answered[unknown] + (self.answers < 0).sum()
        return counts._replace(low=low, high=high)


def check_reject(reject: float | None, model: Model[Any] | None = None) -> None:
    if reject is not None and not 0 <= reject < 1:
        raise InputError(f"reject is a share from 0 to below 1, such as 0.05, not {reject}.")
    if reject is not None and model:
        calibrated(model, "Rejecting")


def rejection_notes(model: Model[Any], reject: float | None) -> list[str]:
    """Without seen classes, what is usual is judged from the pool."""
    calibration = calibration_of(model)
    if not reject or calibration is None or calibration.seen_count >= LEAST_SEEN:
        return []
    size, needed = round(float(calibration.space.counts.sum())), max(50, round(1 / reject))
    note = (
        f"--reject {reject:g} compares a sample with the {size} that the run learnt from, and "
        f"needs about {needed}. It may reject far more samples than asked, or none."
    )
    return [note] * (size < needed)


def with_certain(counts: Counts | None, certain: Indices) -> Counts:
    """Estimated counts, plus the samples whose class is in no doubt."""
    table = np.zeros((4, len(certain)))
    if counts:
        table[:, : len(counts.count)] = np.stack(counts)
    count, low, high = table[:3].astype(np.int64) + certain
    return Counts(count, low, high, np.maximum(table[3], certain > 0))


def likeliest(chances: Tensor, kept: int) -> tuple[Tensor, Tensor]:
    """The largest [n, kept] chances, and their classes. A tie goes to the first, as in scoring."""
    values, best = chances.topk(min(kept + 1, chances.shape[1]))
    # topk is quick, but puts equal values in any order.
    tied = (values.diff(dim=1) == 0).any(1)
    best[tied] = chances[tied].argsort(dim=1, descending=True, stable=True)[:, : best.shape[1]]
    return values[:, :kept], best[:, :kept]
