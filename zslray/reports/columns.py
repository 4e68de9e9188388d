"""Results' scores as a table's columns, with the best of each in bold."""

from collections.abc import Sequence

import pandas as pd

from zslray.reports.document import Bold
from zslray.reports.marks import was_told
from zslray.reports.result import RunResult, mean_text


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
    texts = [
        mean_text(metric, run.metrics.get(metric), run.std.get(metric)) if run else ""
        for run in runs
    ]
    return with_best(texts, scores(runs, metric).where(list(competes)))
