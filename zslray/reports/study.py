"""A search's table of trials, and Optuna's plots of it."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from zslray.experiment.study import StudyRecord
from zslray.reports.canvas import borrowed_pyplot, plain_logarithms, png_of
from zslray.reports.tables import write_table
from zslray.storage import write_whole

if TYPE_CHECKING:
    from zslray.experiment.search.journal import Journal


def open_journal(study: StudyRecord) -> "Journal":
    # Imported here and below, so that only what reads a search waits for Optuna.
    from zslray.experiment.search.journal import Journal

    return Journal(study)


def trial_table(journal: "Journal") -> pd.DataFrame:
    """number, state, error, the metrics and `settings.NAME`. A trial's best point is its first."""
    return pd.DataFrame(
        trial.model_dump(include={"number", "state", "error"})
        | point.metrics
        | {f"settings.{k}": v for k, v in journal.spec.shown(trial.arm, point.settings).items()}
        for trial in journal.trials()
        for point in trial.points
        if point is trial or point.metrics
    )


def study_artifacts(journal: "Journal", directory: Path) -> None:
    write_table(trials := trial_table(journal), directory / "tables/trials.csv")
    # A setting may be a number in one trial and a word in another; a Parquet column has one type.
    mixed = [name for name in trials if trials[name].dropna().map(type).nunique() > 1]
    write_table(trials.astype(dict.fromkeys(mixed, "string")), directory / "tables/trials.parquet")
    for name, png in study_figures(journal).items():
        write_whole(directory / "figures" / f"{name}.png", png)


def study_figures(journal: "Journal") -> dict[str, bytes]:
    from zslray.experiment.search.plots import plots

    with borrowed_pyplot():
        return {name: png_of(plain_logarithms(figure)) for name, figure in plots(journal)}
