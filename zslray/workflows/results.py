"""What training and searching return."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, replace
from typing import Any

import pandas as pd

from zslray.experiment.study import StudyRecord
from zslray.reports.document import Picture, Section, html_table
from zslray.reports.result import RunResult as RunResult
from zslray.reports.result import headline, mean_result, mean_text, result_of, short
from zslray.reports.study import SearchFiles
from zslray.tracking.tracked import TrackedRun

SHOWN_TRIALS = 10


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """A search's trials, its choice, and the choice's test scores."""

    name: str
    run_id: str | None
    objective: str
    best: dict[str, Any]
    """The best trial's values of the searched settings."""
    trials: pd.DataFrame
    """number, state, error, the validation metrics and `settings.NAME`, a row a trial."""
    metrics: dict[str, float]
    """The best trial's validation metrics, and the final runs' test metrics."""
    final: RunResult
    """The best settings, trained on all seen classes."""
    record: InitVar[StudyRecord | None] = None

    def __post_init__(self, record: StudyRecord | None) -> None:
        # Not a field, so that `asdict` gives plain data.
        object.__setattr__(self, "_files", record and SearchFiles(record))

    def figures(self) -> dict[str, Picture]:
        """Optuna's plots: the history, each setting's slice, parallel coordinates, importance."""
        files = vars(self)["_files"]
        return {name: Picture(png) for name, png in (files.figures if files else {}).items()}

    def __repr__(self) -> str:
        best = ", ".join(f"{name}={short(value)}" for name, value in self.best.items())
        parts = [repr(self.name), f"trials={len(self.trials)}", *headline(self.metrics)]
        return f"StudyResult({', '.join(parts)}, best: {best})"

    def _repr_html_(self) -> str:
        finished = self.trials[self.trials["state"] == "finished"]
        best = finished.sort_values(self.objective, ascending=False, kind="stable")
        rows = [
            {"trial": str(row["number"]), self.objective: mean_text("", row[self.objective])}
            | {name: short(row[f"settings.{name}"]) for name in self.best}
            for row in best.head(SHOWN_TRIALS).to_dict("records")
        ]
        title = f"{self.name}: the best of {len(self.trials)} trials"
        return html_table(Section.of(title, rows)) + self.final._repr_html_()


def run_result(uploads: Sequence[TrackedRun], name: str) -> RunResult:
    """The result of finished runs. `name` names several together."""
    runs = []
    for tracked in uploads:
        result = result_of([tracked.record])
        assert result
        runs.append(replace(result, run_id=tracked.run_id))
    parent = uploads[0].parent
    return mean_result(name, runs, parent.run_id if parent else None)
