"""What training and searching return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from zslray.tracking.pages import RunPage


@dataclass(frozen=True)
class RunResult:
    """One run's results, or the means of several seeds'."""

    name: str
    run_id: str | None
    """MLflow's id; None if MLflow could not be reached."""
    metrics: dict[str, float]
    prior: dict[str, float] | None
    """The class shares that the method assumed in the end."""
    notes: tuple[str, ...] = ()
    """What a reader of the metrics should know."""
    std: dict[str, float] = field(default_factory=dict)
    """The metrics' sample standard deviations over several seeds."""
    runs: tuple["RunResult", ...] = ()
    """Each seed's own result, if there are several."""


@dataclass(frozen=True, eq=False)
class StudyResult:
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


def run_result(pages: Sequence[RunPage], name: str) -> RunResult:
    """The result of finished runs. `name` names several together."""
    runs = tuple(map(_single, pages))
    if len(runs) == 1:
        return runs[0]
    metrics, parent = [run.metrics for run in runs], pages[0].parent
    return RunResult(
        name=name,
        run_id=parent.run_id if parent else None,
        metrics=_across(metrics, fmean),
        prior=_across([run.prior or {} for run in runs], fmean) or None,
        notes=runs[0].notes,
        std=_across(metrics, stdev),
        runs=runs,
    )


def _single(page: RunPage) -> RunResult:
    outcome = page.outcome()
    assert outcome
    return RunResult(page.name, page.run_id, outcome.metrics, outcome.prior, tuple(outcome.notes))


def _across(
    rows: Sequence[Mapping[str, float]], statistic: Callable[[list[float]], float]
) -> dict[str, float]:
    return {key: statistic([row[key] for row in rows]) for key in rows[0]}
