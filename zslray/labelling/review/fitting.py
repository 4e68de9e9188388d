"""Learning from a review's answers, and scoring on those that were asked at random."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from zslray.calibration.calibrated import calibrated, teach
from zslray.calibration.fitting import without_episodes
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Indices
from zslray.experiment.pool import RunPool
from zslray.labelling.answers import LEAST_AUDITED, Answer
from zslray.labelling.audit import Audit, with_audit, with_rejected
from zslray.methods.assignments import Assignments
from zslray.methods.fitting import fit
from zslray.methods.model import Model
from zslray.methods.task import Samples

PASSED_OVER = 0.1
"""The share of an audit's samples that may be left without an answer."""


def audit_order(digests: Sequence[str]) -> Indices:
    """Random, and fixed by the samples' content, so that no answer and no run can change it."""
    copies = pd.DataFrame({"digest": digests}).groupby("digest").cumcount()
    keys = [sha256(f"{d}{copy}".encode()).digest() for d, copy in zip(digests, copies, strict=True)]
    return np.argsort(keys)


def audited_rows(order: Indices, answers: Mapping[int, Answer]) -> Indices:
    """The answers that are a random sample: the audit's, until too many of its rows were skipped.

    The audit draws from the samples that had no answer when it began. Where it comes to one that
    has been answered since, it takes that answer.
    """
    audited, late, early = np.zeros((3, len(order)), bool)
    for row, answer in answers.items():
        (audited if answer.audited else late if answer.late else early)[row] = True
    order = order[~early[order]]
    done = (audited | late)[order]
    whole = done.cumsum() >= (1 - PASSED_OVER) * np.arange(1, len(order) + 1) - 1
    end = np.flatnonzero(whole & audited[order]).max(initial=-1) + 1
    return np.take(order, np.flatnonzero(done[:end]))


class Learner:
    """Makes the scored pool that follows from some answers.

    Those from before an audit train the method again, if it is quick. The others correct its model.
    """

    def __init__(self, run: RunPool) -> None:
        self.run, self.first = run, run.scored()
        self._retrained: tuple[dict[int, str], ScoredPool] = {}, self.first
        self._blended = True

    @cached_property
    def order(self) -> Indices:
        return audit_order(self.run.samples.digests)

    def __call__(self, answers: Mapping[int, Answer]) -> ScoredPool:
        names, digests = {row: a.name for row, a in answers.items()}, self.run.samples.digests
        # Copies are learnt once, or a held-out sample could be scored by its own copy.
        first = {digests[row]: row for row in sorted(names, reverse=True)}
        random = audited_rows(self.order, answers).tolist() if answers else []
        audited = {first[digests[row]] for row in random}
        chosen, is_audited = {*first.values()} - audited, len(audited) >= LEAST_AUDITED
        # A retrained model can't be scored on what it has learnt, and the audit needs to know how
        # many of the mistakes that it found have been put right since.
        late = {row for row in chosen if is_audited and (answers[row].late or answers[row].audited)}
        early = {row: names[row] for row in sorted(chosen - late)}
        trained, base = self._retrain(early, not is_audited)
        # A model also takes an example's near copies for answered, but nobody has seen those.
        said = self.first.said | names
        if not (taught := sorted({*first.values()} - trained.keys())):
            return base.answered(said)

        features = base.model.schema.source.prepare(self.run.features(np.array(taught)))
        judged = [at for at, row in enumerate(taught) if is_audited and row in audited]
        probed = [at for at, row in enumerate(taught) if row in late]
        labels = [names[row] for row in taught]
        model, held, chances = teach(base.model, features, labels, judged, probed)
        scored, rows = self._scored(model).answered(said), np.take(taught, held)
        if not len(rows):
            return scored
        candidates = chances[:, -scored.assigned.class_count :]
        held_out = Assignments.of([candidates.clamp(min=1e-9).log()])
        # An example is never strange to the model that has learnt it, so the base is asked.
        held_out = with_rejected(held_out, base.rejected[rows], scored.classes)
        return with_audit(scored, Audit.of(held_out, scored.answers[rows], np.isin(held, probed)))

    def _scored(self, model: Model[Any]) -> ScoredPool:
        return ScoredPool.of(model, self.run.batches(), self.first.among, self.first.reject)

    def _retrain(
        self, names: Mapping[int, str], blended: bool
    ) -> tuple[dict[int, str], ScoredPool]:
        """The answers that the method can learn, which move the pool's clusters too, and the pool.

        An audit calibrates the model afterwards, so with one it needn't be `blended`.
        """
        spec, schema = self.run.spec, self.run.model.schema
        label_of = {name: label for label, name in enumerate(schema.classes)}
        names = {row: name for row, name in names.items() if name in label_of}
        if schema.seen_count or spec.rounds > 1 or not (spec.trainer_type.uses_examples and names):
            return {}, self.first
        if names != self._retrained[0] or blended > self._blended:
            task = self.run.problem.task
            more = schema.source.prepare(self.run.features(np.array(list(names))))
            features = np.concatenate([task.examples[:], more]) if len(task.examples) else more
            labels = np.array([*task.example_labels, *map(label_of.get, names.values())])
            examples = Samples(features, np.arange(len(labels)))
            task = replace(task, examples=examples, example_labels=labels)
            trainer = fit(spec.trainer_type, spec.config, task, spec.seed)
            model, first = trainer.model().with_margin(0.0), calibrated(self.run.model)
            model, _, pool = without_episodes(trainer, model, first.reduction, first.space, blended)
            pool = pool.take(self.run.problem.pool_places) if pool else self._scored(model)
            self._retrained = names, replace(pool, reject=self.first.reject)
            self._blended = blended
        return self._retrained
