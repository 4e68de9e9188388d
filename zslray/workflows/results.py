"""What training and searching return."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from zslray.experiment.study import COSTS, Choice, Gain
from zslray.reports.document import Picture, Section, html_table
from zslray.reports.result import RunResult as RunResult
from zslray.reports.result import headline, mean_result, result_of, settings_text, short
from zslray.reports.study import open_journal, study_figures, trial_table
from zslray.tracking.tracked import TrackedRun

if TYPE_CHECKING:
    from zslray.experiment.search.journal import Journal

SHOWN_TRIALS = 10


class StudyResult:
    """A search's trials, its choice, and the choice's test scores."""

    def __init__(
        self, journal: "Journal", choice: Choice, final: RunResult, run_id: str | None
    ) -> None:
        spec, start = journal.spec, journal.spec.arms[choice.arm].start
        points = (p for t in journal.trials("finished") if t.arm == choice.arm for p in t.points)
        chosen = next((p for p in points if start | p.settings == start | choice.settings), choice)
        self._record, self._winner = journal.record, choice.trial
        self.name, self.run_id = spec.name, run_id
        self.objective: str = spec.objective
        """The one by which the winner is chosen."""
        self.best: dict[str, Any] = spec.shown(choice.arm, choice.settings)
        """The searched settings' chosen values and, if several were searched, the `method`."""
        self.trials: pd.DataFrame = trial_table(journal)
        """number, state, error, the validation metrics and `settings.NAME`: a row for each trial,
        and one more for each further value of its refit settings."""
        self.metrics: dict[str, float] = chosen.metrics | final.metrics
        """The chosen trial's validation metrics, and the final runs' test metrics."""
        self.final = final
        """The chosen settings, trained on all seen classes."""
        self.gain: Gain | None = choice.gain
        """Their lead over the starting settings on fresh folds, if those could be scored."""
        self.verdict: str = choice.verdict(spec.objective)
        """That, in one line."""

    @cached_property
    def optuna(self) -> Any:
        """The `optuna.Study`, for Optuna's own plots. Changing it changes nothing in storage."""
        return open_journal(self._record).study

    @property
    def front(self) -> pd.DataFrame:
        """The rows of `trials` that no other beats in one objective and matches in the rest."""
        finished, names = self.trials.query("state == 'finished'"), self._record.spec.objectives
        merits = finished[names].to_numpy() * np.where(np.isin(names, COSTS), -1, 1)
        beaten = [((merits >= row).all(1) & (merits > row).any(1)).any() for row in merits]
        return finished[~np.array(beaten)]

    def figures(self) -> dict[str, Picture]:
        """Optuna's plots: the history, each setting's slice, parallel coordinates, importance."""
        drawn = study_figures(open_journal(self._record))
        return {name: Picture(png) for name, png in drawn.items()}

    def ranking(self) -> Section:
        """The best trials, and the chosen one even if it is not among them."""
        trials = self.trials.drop_duplicates("number")
        best = trials.query("state == 'finished'")
        best = best.sort_values(self.objective, ascending=self.objective in COSTS, kind="stable")
        shown = best[(np.arange(len(best)) < SHOWN_TRIALS) | (best["number"] == self._winner)]
        rows = []
        for trial in shown.convert_dtypes().to_dict("records"):
            row = {"trial": f"{trial['number']}{' (chosen)' * (trial['number'] == self._winner)}"}
            row |= {name: f"{trial[name]:.2f}" for name in self._record.spec.objectives}
            for name, value in trial.items():
                if name.startswith("settings."):
                    row[name.removeprefix("settings.")] = "" if value is None else short(value)
            rows.append(row)
        states = (f"{count} {state}" for state, count in trials["state"].value_counts().items())
        return Section.of(f"{self.name}: {', '.join(states)}", rows, [self.verdict])

    def __repr__(self) -> str:
        parts = [repr(self.name), f"trials={self.trials['number'].nunique()}"]
        parts += [*headline(self.metrics), f"gain={self.gain}", f"best: {settings_text(self.best)}"]
        return f"StudyResult({', '.join(parts)})"

    def _repr_html_(self) -> str:
        return html_table(self.ranking()) + self.final._repr_html_()


def run_result(uploads: Sequence[TrackedRun], name: str) -> RunResult:
    """The result of finished runs. `name` names several together."""
    runs = []
    for tracked in uploads:
        result = result_of([tracked.record])
        assert result
        runs.append(replace(result, run_id=tracked.run_id))
    parent = uploads[0].parent
    return mean_result(name, runs, parent.run_id if parent else None)
