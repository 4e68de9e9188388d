"""Review: a person's answers about a run's pool, and the labels and counts that follow."""

import logging
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.names import text_of
from zslray.data.samples import NONE
from zslray.errors import InputError
from zslray.labelling.audit import Accuracy, accuracy_of
from zslray.labelling.label import LabelResult
from zslray.labelling.review.session import Session
from zslray.reports.counts import count_table
from zslray.reports.predictions import prediction_table
from zslray.reports.result import RunResult
from zslray.reports.tables import write_table
from zslray.storage import user_path
from zslray.workflows.inputs import mention_added
from zslray.workflows.predict import check_out

log = logging.getLogger(__name__)


class Review:
    """Answer a few questions about a run's pool, and get labels and counts that you can report.

    Answers are stored at once, by the sample's content, and every later review of the same samples
    has them. The run itself never changes: `save` makes a new one.
    """

    def __init__(self, run: str | RunResult | LabelResult) -> None:
        self._session = Session(run if isinstance(run, str) else run.name)

    def suggest(self, n: int = 10) -> pd.DataFrame:
        """The samples whose answers would teach most, best first, in `predict`'s columns."""
        scored = self._session.fit().scored
        return self._table(scored, self._session.to_suggest(scored, _checked(n)))

    def audit(self, n: int = 100) -> pd.DataFrame:
        """The next samples of a fixed random order. Answer all of them, the easy ones too."""
        scored = self._session.fit().scored
        self._session.hand_out(rows := self._session.to_audit(scored, _checked(n)))
        return self._table(scored, rows)

    def answer(self, answers: Mapping[Any, Any]) -> None:
        """Give samples their classes, which may be new, or `(none)`. None takes an answer back."""
        session, pairs = self._session, dict(answers).items()
        names = {self._row(key): None if pd.isna(name) else text_of(name) for key, name in pairs}
        session.refresh()
        known = [*session.pool.model.schema.classes, NONE]
        known += {answer.name for answer in session.answers.values()} - {*known}
        if names:
            session.answer(names, session.drawn & names.keys())
        new = {answer.name for answer in session.answers.values()} - {*known}
        mention_added([*known, *sorted(new)], known, "answers")

    def undo(self) -> None:
        """Take back the last call of `answer`, or the last answer on the page."""
        if not self._session.undo():
            raise InputError("There is no answer to undo.")

    @property
    def predictions(self) -> pd.DataFrame:
        """As from `predict`. A person's answer has the probability 1."""
        return self._session.table()

    @property
    def counts(self) -> pd.DataFrame:
        """As from `count`. After an audit, the intervals rest on it."""
        scored = self._session.fit().scored
        return count_table(scored.classes, scored.counts())

    @property
    def accuracy(self) -> Accuracy | None:
        """Of `predictions`: `value`, `low` and `high`, in percent. None before an audit."""
        scored = self._session.fit().scored
        if uncounted := self._session.uncounted:
            log.warning(
                f"{uncounted:,} of the audit's answers don't count until you answer the samples "
                "before them, which `audit` gives again."
            )
        return accuracy_of(scored)

    def export(self, out: str | Path) -> None:
        """Write `predictions`, with the column `decided_by`, as CSV, xlsx or Parquet."""
        target = check_out(user_path(out), [])
        write_table(self._session.table(decided=True), target)

    def save(self, name: str | None = None) -> RunResult:
        """Make a run of the review as it stands, for `predict`, `count` and serving."""
        return self._session.save(name)

    def __repr__(self) -> str:
        session = self._session
        sizes = f"samples={len(session.digests)}, answered={len(session.answers)}"
        return f"Review({session.pool.record.spec.name!r}, {sizes})"

    def _table(self, scored: ScoredPool, rows: list[int]) -> pd.DataFrame:
        names = [self._session.pool.samples.names[row] for row in rows]
        return prediction_table(scored.take(np.array(rows, np.int64)), names)

    @cached_property
    def _rows(self) -> dict[str, int | None]:
        """By name and by path. None for a name that several different samples have."""
        samples, rows = self._session.pool.samples, dict[str, int | None]()
        for names in (samples.pictures, samples.names):
            for row, name in enumerate(map(str, names)):
                first = rows.setdefault(name, row)
                if first is not None and samples.digests[first] != samples.digests[row]:
                    rows[name] = None
        return rows

    def _row(self, sample: Any) -> int:
        name = str(sample) if isinstance(sample, Path) else text_of(sample)
        if name not in self._rows and (name := str(Path(name).absolute())) not in self._rows:
            raise InputError(f"The pool has no sample {str(sample)!r}. No answer was stored.")
        if (row := self._rows[name]) is None:
            raise InputError(f"Several samples are named {name!r}. Give them ids that differ.")
        return row


def _checked(count: int) -> int:
    if count < 0:
        raise InputError(f"The number of samples is 0 or more, not {count}.")
    return count
