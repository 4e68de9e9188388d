"""The chart that opens a report: its rows side by side."""

from collections.abc import Mapping, Sequence

import numpy as np

from zslray.reports.canvas import BLUE, ORANGE, canvas, label, name_rows, png_of

MOST_ROWS = 30


def ranking_png(rows: Sequence[tuple[str, str, Mapping[str, tuple[float, float]]]]) -> bytes:
    """Each row is a name, its method and marks, and the mean and the spread of two metrics."""
    shown = rows[:MOST_ROWS]
    title = "Accuracy" + (f", the first {MOST_ROWS} rows" if len(rows) > MOST_ROWS else "")
    figure = canvas(9, 1.6 + 0.42 * len(shown), title)
    axes = figure.subplots()
    for side, metric, colour in zip((-1, 1), shown[0][2], (BLUE, ORANGE), strict=True):
        means, spreads = np.array([values[metric] for *_, values in shown]).T
        places = np.arange(len(shown)) + 0.19 * side
        errors = np.nan_to_num(spreads)
        bars = axes.barh(places, means, 0.36, xerr=errors, color=colour, label=metric)
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    name_rows(axes, (f"{label(name, 44)}\n{label(about, 60)}".strip() for name, about, _ in shown))
    axes.set(xlim=(0, 106), xlabel="percent")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return png_of(figure)
