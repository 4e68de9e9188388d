"""Learning from a review's answers, and scoring on those that were asked at random."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
import torch

from zslray.calibration.calibrated import calibration_of
from zslray.calibration.fitting import calibrate
from zslray.calibration.scored_pool import Labelling, with_rejected
from zslray.data.dataset import Indices
from zslray.labelling.answers import Answer
from zslray.labelling.audit import Audit
from zslray.labelling.review.pool import ReviewedPool
from zslray.methods.assignments import Assignments
from zslray.methods.fitting import fit
from zslray.methods.model import Model
from zslray.methods.task import Samples

LEAST_AUDITED = 10
PASSED_OVER = 0.1
"""The share of an audit's samples that may be left without an answer."""


def audit_order(digests: Sequence[str]) -> Indices:
    """Random, and fixed by the samples' content, so that no answer and no run can change it."""
    copies = pd.Series(digests).groupby(list(digests)).cumcount()
    keys = [sha256(f"{d}{copy}".encode()).digest() for d, copy in zip(digests, copies, strict=True)]
    return np.argsort(keys)


def audited_rows(order: Indices, answers: Mapping[int, Answer]) -> Indices:
    """The answers that are a random sample: those of the audit, up to where it has many gaps.

    Samples that were answered in another way are certain, and no longer among those to draw from.
    """
    state = np.zeros(len(order), np.int64)
    state[list(answers)] = [1 if answer.audited else -1 for answer in answers.values()]
    order = order[state[order] >= 0]
    done = state[order] == 1
    whole = done & (done.cumsum() >= (1 - PASSED_OVER) * np.arange(1, len(order) + 1) - 1)
    rows = np.flatnonzero(done[: np.flatnonzero(whole).max(initial=-1) + 1])
    return np.take(order, rows)


class Learner:
    """Makes the labelling that follows from some answers."""

    def __init__(self, pool: ReviewedPool) -> None:
        self.pool = pool
        self._retrained: tuple[dict[int, str], Model[Any]] = {}, pool.model
        self._blended = True

    @cached_property
    def order(self) -> Indices:
        return audit_order(self.pool.digests)

    def __call__(self, answers: Mapping[int, Answer]) -> Labelling:
        pool, names = self.pool, {row: answer.name for row, answer in answers.items()}
        # Copies are learnt once, or one would vouch for the other.
        first = {pool.digests[row]: row for row in sorted(names, reverse=True)}
        random = audited_rows(self.order, answers).tolist() if answers else []
        audited = sorted({first[pool.digests[row]] for row in random})
        chosen = {row: names[row] for row in sorted({*first.values()}.difference(audited))}
        trained, base = self._retrain(chosen, len(audited) < LEAST_AUDITED)
        taught, model = np.array(sorted({*first.values()} - trained.keys()), np.int64), base
        if len(taught):
            model = base.with_examples(pool.features[pool.rows[taught]], [names[r] for r in taught])
        if len(audited) < LEAST_AUDITED:
            return self._labelling(model, names)

        calibration, untaught = calibration_of(model), calibration_of(base)
        assert calibration and untaught
        added = untaught.blank_vectors(len(model.schema.classes) - len(base.schema.classes))
        places = torch.tensor(np.searchsorted(taught, audited) - len(taught))
        model.calibration, held, chances = calibration.audited(
            model, places, untaught.extended(added)
        )
        labelling = self._labelling(model, names)
        rows, candidates = taught[held.numpy()], labelling.assigned.class_count
        held_out = Assignments.of([chances[:, -candidates:].clamp(min=1e-9).log()])
        # An example is never strange to the model that has learnt it.
        before = Labelling.of(base, [pool.features[pool.rows[rows]]], pool.among, pool.given.reject)
        held_out = with_rejected(held_out, before.rejected, labelling.classes)
        return replace(labelling, audit=Audit.of(held_out, labelling.answers[rows]))

    def _labelling(self, model: Model[Any], names: Mapping[int, str]) -> Labelling:
        """A model also takes an example's near copies for answered, but nobody has seen those."""
        pool = self.pool
        labelling = Labelling.of(model, pool.batches(), pool.among, pool.given.reject)
        if model is pool.model:
            return labelling.answered(names)
        return labelling.unanswered().answered({**self._examples, **names})

    @cached_property
    def _examples(self) -> dict[int, str]:
        """The samples that the run itself was given as examples."""
        calibration = calibration_of(self.pool.model)
        return (
            self.pool.labelling(self.pool.among, None).said
            if calibration and calibration.examples
            else {}
        )

    def _retrain(
        self, names: Mapping[int, str], blended: bool
    ) -> tuple[dict[int, str], Model[Any]]:
        """A method that takes moments is trained again, so that answers move the pool's clusters.

        Also gives the answers that it took: those that name one of its own classes. With an audit,
        which calibrates it afterwards, it needn't be `blended`.
        """
        pool, task, spec = self.pool, self.pool.task, self.pool.record.spec
        if task.schema.seen_count or spec.rounds > 1 or not spec.trainer_type.uses_examples:
            return {}, pool.model
        label_of = {name: label for label, name in enumerate(task.schema.classes)}
        names = {row: name for row, name in names.items() if name in label_of}
        if not names:
            return {}, pool.model
        if names != self._retrained[0] or blended > self._blended:
            more = task.schema.source.prepare(pool.features[pool.rows[list(names)]])
            features = np.concatenate([task.examples[:], more]) if len(task.examples) else more
            labels = np.array([*task.example_labels, *map(label_of.get, names.values())])
            task = replace(
                task, examples=Samples(features, np.arange(len(labels))), example_labels=labels
            )
            trainer = fit(spec.trainer_type, spec.config, task, spec.seed)
            model = trainer.model()
            model.calibration, _ = calibrate(trainer, model, blended)
            self._retrained, self._blended = (names, model), blended
        return self._retrained
