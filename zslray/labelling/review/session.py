"""A review by the pool's rows: its stored answers, its latest fit, and what to ask next."""

import threading
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from zslray.calibration.calibrated import calibrated
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.names import fold, speller
from zslray.data.samples import NONE, SKIPPED
from zslray.errors import InputError, unknown
from zslray.experiment.given import is_review
from zslray.experiment.groups import find_run
from zslray.experiment.model_files import read_model
from zslray.experiment.pool import RunPool
from zslray.experiment.record import RunRecord
from zslray.labelling.answers import Answer, AnswerLog, Entry
from zslray.labelling.asking import most_useful
from zslray.labelling.cards import NONE_TITLE
from zslray.labelling.review.fitting import Learner, audited_rows
from zslray.labelling.review.saving import save_state
from zslray.reports.predictions import prediction_table
from zslray.reports.result import RunResult
from zslray.storage import Workspace

LONGEST_NAME = 200


class ConflictError(InputError):
    """An answer would replace one that its author has not seen."""


class Fit(NamedTuple):
    answers: dict[int, Answer]
    scored: ScoredPool


class Session:
    """The page uses it from several threads, and refits on one."""

    def __init__(self, run: str) -> None:
        workspace = Workspace.from_environment()
        if (record := find_run(workspace, run)) is None:
            raise unknown("run", run, workspace.runs.names())
        if is_review(record):
            record = RunRecord.open(workspace, str(record.spec.refit_of))
        if not record.finished or record.spec.fold is not None:
            raise InputError(f"{run!r} is no finished run on all classes, so it has no pool.")
        self.pool = RunPool(workspace, record, read_model(record.model_folder))
        self._calibration = calibrated(self.pool.model, "A review")
        self._learner, self._known = Learner(self.pool), set(map(fold, self.pool.model.classes()))
        self.digests = self.pool.samples.digests
        self.answers: dict[int, Answer] = {}
        self.drawn: set[int] = set()
        self._rows: dict[str, list[int]] = {}
        for row, digest in enumerate(self.digests):
            self._rows.setdefault(digest, []).append(row)
        self._log = AnswerLog(workspace, self.pool.model.schema.classes)
        self._lock, self._fitting = threading.RLock(), threading.Lock()
        # The newest first. The one before it serves at once when an answer is undone.
        self._fits: list[Fit] = []
        self.refresh()

    def refresh(self) -> None:
        """Take in what any tab or process has answered."""
        with self._lock:
            if self._log.refresh():
                said, spelt = self._log.said(), speller([*self.pool.model.schema.classes, NONE])
                self.answers = {
                    row: answer._replace(name=spelt(answer.name))
                    for digest, answer in said.answers.items()
                    for row in self._rows.get(digest, ())
                }
                self.drawn = {row for digest in said.drawn for row in self._rows.get(digest, ())}

    def answer(
        self,
        names: Mapping[int, str | None],
        audited: Collection[int] = (),
        shown: Mapping[int, str | None] | None = None,
    ) -> str:
        """Store these, and return what `undo` takes.

        `shown` are the answers that the user knew of. Any other is then not replaced.
        """
        names = {row: name if name is None else self._class(name) for row, name in names.items()}
        answers = {self.digests[row]: name for row, name in names.items()}
        with self._lock:
            self.refresh()
            for row in names.keys() & self.answers.keys():
                other = self.answers[row].name
                if shown is not None and other not in (names[row], shown.get(row)):
                    raise ConflictError(
                        f"Another tab has answered {other!r} for {self.pool.samples.names[row]}. "
                        "Yours was not stored. To replace that answer, give yours again."
                    )
            return self._add(Entry(answers=answers, audited=[self.digests[r] for r in audited]))

    def hand_out(self, rows: Collection[int]) -> None:
        if new := set(rows) - self.drawn:
            self._add(Entry(drawn=[self.digests[row] for row in new]))

    def undo(self, entry: str | None = None) -> bool:
        with self._lock:
            self.refresh()
            if entry := entry or self._log.latest(self._rows):
                self._log.remove(entry)
                self.refresh()
        return entry is not None

    def fit(self) -> Fit:
        """With every answer learnt, whoever gave it."""
        with self._fitting:
            self.refresh()
            answers = self.answers
            others = [fit for fit in self._fits if fit.answers != answers]
            known = next((fit for fit in self._fits if fit.answers == answers), None)
            self._fits = [known or Fit(answers, self._learner(answers)), *others[:1]]
            return self._fits[0]

    def latest(self) -> ScoredPool:
        """The last fit, with the answers that have come since.

        It waits for a refit only if every fit has learnt an answer that was taken back.
        """
        answers = self.answers
        usable = (fit for fit in self._fits if fit.answers.keys() <= answers.keys())
        learnt, scored = next(usable, None) or self.fit()
        if learnt == answers:
            return scored
        examples = {row: name for row, name in scored.said.items() if row not in learnt}
        return scored.answered(examples | {row: answer.name for row, answer in answers.items()})

    @property
    def audited(self) -> int:
        return len(audited_rows(self._learner.order, self.answers))

    @property
    def uncounted(self) -> int:
        """The audit's answers that wait for those of samples that were skipped."""
        answers, digests = self.answers, self.digests
        drawn = {digests[row] for row, answer in answers.items() if answer.audited}
        return len(drawn - {digests[row] for row in audited_rows(self._learner.order, answers)})

    def to_audit(self, scored: ScoredPool, count: int) -> list[int]:
        order = self._learner.order
        rows: list[int] = order[scored.answers[order] < 0][:count].tolist()
        return rows

    def to_suggest(self, scored: ScoredPool, count: int) -> list[int]:
        weights = torch.nn.functional.pad(scored.assigned.weights, (0, 1))
        closed = torch.tensor(scored.answers >= 0)
        closed[list(self.drawn)] = True
        return most_useful(self._white, weights[:, 0] - weights[:, 1], closed, count)

    def table(self, decided: bool = False) -> pd.DataFrame:
        """A row for every sample that was given. `decided` adds who decided each."""
        given, scored = self.pool.given, self.fit().scored
        table = prediction_table(scored, given.names, given.kept)
        if decided:
            table["decided_by"] = ""
            table.loc[given.kept, "decided_by"] = np.where(scored.answers < 0, "model", "person")
        return table

    def save(self, name: str | None = None) -> RunResult:
        return save_state(self.pool, *self.fit(), name)

    @cached_property
    def _white(self) -> torch.Tensor:
        prepared = map(self.pool.model.schema.source.prepare, self.pool.batches())
        return torch.cat([self._calibration.white(each) for each in prepared])

    def _class(self, name: str) -> str:
        if fold(name) in self._known:
            return name
        if not fold(name) or name == SKIPPED or len(name) > LONGEST_NAME:
            raise InputError(f"{name[:50]!r} can't name a class.")
        return NONE if fold(name) == fold(NONE_TITLE) else name

    def _add(self, entry: Entry) -> str:
        with self._lock:
            name = self._log.add(entry)
            self.refresh()
        return name
