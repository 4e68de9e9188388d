"""The chart that opens a report: its rows side by side."""

from collections.abc import Sequence

import numpy as np

from zslray.reports.canvas import BLUE, ORANGE, canvas, label, name_rows, png_of
from zslray.reports.columns import MAIN_METRICS
from zslray.reports.marks import marks
from zslray.reports.result import RunResult

MOST_ROWS = 30


def ranking_png(rows: Sequence[RunResult]) -> bytes:
    shown = rows[:MOST_ROWS]
    title = "Accuracy" + (f", the first {MOST_ROWS} rows" if len(rows) > MOST_ROWS else "")
    figure = canvas(9, 1.6 + 0.42 * len(shown), title)
    axes = figure.subplots()
    for side, metric, colour in zip((-1, 1), MAIN_METRICS, (BLUE, ORANGE), strict=True):
        means = [run.metrics.get(run.key(metric), np.nan) for run in shown]
        errors = [run.std.get(run.key(metric), 0) for run in shown]
        places = np.arange(len(shown)) + 0.19 * side
        bars = axes.barh(places, means, 0.36, xerr=errors, color=colour, label=metric)
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    name_rows(axes, map(_name, shown))
    axes.set(xlim=(0, 106), xlabel="percent")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return png_of(figure)


def _name(run: RunResult) -> str:
    about = ", ".join([run.method] * (run.method not in run.name) + marks(run))
    return f"{label(run.name, 44)}\n{label(about, 60)}".strip()
