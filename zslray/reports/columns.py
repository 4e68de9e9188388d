"""Results' scores as a table's columns, with the best of each in bold."""

from collections.abc import Sequence

import pandas as pd

from zslray.errors import unknown
from zslray.experiment.metrics import METRICS
from zslray.reports.document import Bold
from zslray.reports.marks import was_told
from zslray.reports.result import RunResult

MAIN_METRICS = ("zsl", "harmonic")


def chosen_metrics(names: str | Sequence[str] | None) -> list[str]:
    """Those that a user asked for, if any."""
    chosen = [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))
    for name in chosen:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
    return chosen


def competing(rows: Sequence[Sequence[RunResult]]) -> list[bool]:
    """A row that was told about the unseen classes competes only if all were."""
    told = [any(map(was_told, runs)) for runs in rows]
    all_told = all(is_told for is_told, runs in zip(told, rows, strict=True) if runs)
    return [all_told or not is_told for is_told in told]


def with_best(texts: Sequence[str], values: pd.Series, decimals: int = 1) -> list[str]:
    """The highest value's text in bold, and any that reads the same. One alone beats nothing."""
    printed = values.map(lambda value: round(value, decimals))
    best = (printed == printed.max()) & (printed.count() > 1)
    return [Bold(text) if wins else text for text, wins in zip(texts, best, strict=True)]


def scores(runs: Sequence[RunResult | None], metric: str) -> pd.Series:
    return pd.Series([run and run.metrics.get(metric) for run in runs], dtype=float)


def score_column(
    runs: Sequence[RunResult | None], metric: str, competes: Sequence[bool]
) -> list[str]:
    texts = [run.text(metric) if run else "" for run in runs]
    return with_best(texts, scores(runs, metric).where(list(competes)))
