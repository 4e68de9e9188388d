"""A search's table of trials, and Optuna's plots of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from zslray.experiment.study import COSTS, Choice, StudyRecord, StudySpec
from zslray.reports.document import Section
from zslray.reports.result import short
from zslray.reports.tables import write_table
from zslray.storage import write_whole

if TYPE_CHECKING:
    from zslray.experiment.search.journal import Journal

SHOWN_TRIALS = 10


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


def front_of(trials: pd.DataFrame, objectives: Sequence[str]) -> pd.DataFrame:
    finished = trials[trials["state"] == "finished"]
    merits = finished[objectives].to_numpy() * np.where(np.isin(objectives, COSTS), -1, 1)
    beaten = [((merits >= row).all(1) & (merits > row).any(1)).any() for row in merits]
    return finished[~np.array(beaten)]


def ranking(trials: pd.DataFrame, spec: StudySpec, choice: Choice) -> Section:
    """The best trials, and the chosen one even if it is not among them."""
    best = trials[trials["state"] == "finished"].drop_duplicates("number")
    best = best.sort_values(spec.objective, ascending=spec.objective in COSTS, kind="stable")
    shown = best[(np.arange(len(best)) < SHOWN_TRIALS) | (best["number"] == choice.trial)]
    rows = [
        {"trial": f"{row['number']}{' (chosen)' * (row['number'] == choice.trial)}"}
        | {name: f"{row[name]:.2f}" for name in spec.objectives}
        | {
            name.removeprefix("settings."): "" if value is None else short(value)
            for name, value in row.items()
            if name.startswith("settings.")
        }
        for row in shown.convert_dtypes().to_dict("records")
    ]
    states = trials.drop_duplicates("number")["state"].value_counts().items()
    title = f"{spec.name}: {', '.join(f'{count} {state}' for state, count in states)}"
    return Section.of(title, rows, [choice.verdict(spec.objective)])


def study_artifacts(journal: "Journal", directory: Path) -> None:
    write_table(trials := trial_table(journal), directory / "tables/trials.csv")
    # A setting may be a number in one trial and a word in another; a Parquet column has one type.
    mixed = [name for name in trials if trials[name].dropna().map(type).nunique() > 1]
    write_table(trials.astype(dict.fromkeys(mixed, "string")), directory / "tables/trials.parquet")
    for name, png in study_figures(journal).items():
        write_whole(directory / "figures" / f"{name}.png", png)


def study_figures(journal: "Journal") -> dict[str, bytes]:
    from zslray.experiment.search.plots import plots
    from zslray.reports.canvas import borrowed_pyplot, plain_logarithms, png_of

    with borrowed_pyplot():
        return {name: png_of(plain_logarithms(figure)) for name, figure in plots(journal)}


@dataclass(frozen=True)
class SearchFiles:
    study: StudyRecord

    @cached_property
    def journal(self) -> "Journal":
        from zslray.experiment.search.journal import Journal

        return Journal(self.study)

    @cached_property
    def figures(self) -> dict[str, bytes]:
        return study_figures(self.journal)
