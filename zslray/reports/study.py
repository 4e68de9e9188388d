"""A search's table of trials, and Optuna's plots of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from zslray.experiment.study import StudyRecord, Trial
from zslray.reports.tables import write_table
from zslray.storage import write_whole

if TYPE_CHECKING:
    from zslray.experiment.journal import Journal


def trial_table(trials: Iterable[Trial]) -> pd.DataFrame:
    """number, state, error, the metrics and `settings.NAME`, a row a trial."""
    return pd.DataFrame(
        trial.model_dump(include={"number", "state", "error"})
        | trial.metrics
        | {f"settings.{name}": value for name, value in trial.settings.items()}
        for trial in trials
    )


def study_artifacts(journal: "Journal", directory: Path) -> None:
    trials = trial_table(journal.trials())
    # A setting may be a number in one trial and a word in another; a Parquet column has one type.
    mixed = [name for name in trials if trials[name].dropna().map(type).nunique() > 1]
    write_table(trials.astype(dict.fromkeys(mixed, "string")), directory / "tables/trials.parquet")
    for name, png in study_figures(journal).items():
        write_whole(directory / "figures" / f"{name}.png", png)


def study_figures(journal: "Journal") -> dict[str, bytes]:
    from zslray.reports.canvas import borrowed_pyplot, plain_logarithms, png_of

    with borrowed_pyplot():
        return {name: png_of(plain_logarithms(figure)) for name, figure in journal.plots()}


@dataclass(frozen=True)
class SearchFiles:
    study: StudyRecord

    @cached_property
    def figures(self) -> dict[str, bytes]:
        from zslray.experiment.journal import open_journal

        with open_journal(self.study) as journal:
            return study_figures(journal)
