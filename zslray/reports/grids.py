"""Scores over a grid of settings: a curve, or heat maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zslray.reports.canvas import BLUE, ORANGE, canvas, label, tidy
from zslray.reports.result import mean_text, settings_text, short
from zslray.reports.sweep import SweepRow

MOST_PANELS = 12
MOST_LABELS = 150
MOST_LINES = 20
"""A heat map grows with its rows and columns, up to so many."""


def grid_chart(
    cells: Sequence[SweepRow], varied: Sequence[str], metrics: Sequence[str], title: str
) -> Figure:
    """Past two varied settings, there is a row of heat maps for each value of the others."""
    if len(varied) == 1:
        figure = canvas(7, 4.4, label(title, 70))
        _curve(figure.subplots(), cells, varied[0], metrics)
        return figure
    panels: dict[str, list[SweepRow]] = {}
    for cell in cells:
        rest = settings_text({key: cell.settings[key] for key in varied[2:]})
        panels.setdefault(rest, []).append(cell)
    shown = list(panels.items())[:MOST_PANELS]
    more = f", {MOST_PANELS} of {len(panels)} slices" if len(panels) > MOST_PANELS else ""
    rows, columns = (min(len(_values(cells, key)), MOST_LINES) for key in varied[:2])
    width, height = max(5, 2.5 + 0.7 * columns), max(3.7, 1.5 + 0.4 * rows)
    across = max(1, len(metrics))
    figure = canvas(width * across, 0.5 + height * len(shown), label(title, 70) + more)
    grid = figure.subplots(len(shown), across, squeeze=False)
    for row, (rest, panel) in zip(grid, shown, strict=True):
        for axes, metric in zip(row, metrics, strict=False):
            _heat_map(axes, panel, varied, metric, [cell.metrics[metric] for cell in cells])
            axes.set_title(label(", ".join(filter(None, [metric, rest])), 60), fontsize=10)
    return figure


def _values(cells: Sequence[SweepRow], key: str) -> list[Any]:
    values = list(dict.fromkeys(cell.settings[key] for cell in cells))
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _curve(axes: Axes, cells: Sequence[SweepRow], key: str, metrics: Sequence[str]) -> None:
    values = _values(cells, key)
    ordered = sorted(cells, key=lambda cell: values.index(cell.settings[key]))
    numeric = _are_numbers(values)
    places = values if numeric else list(range(len(values)))
    for metric, colour in zip(metrics, (BLUE, ORANGE), strict=False):
        means, spreads = np.array([(c.metrics[metric], c.std.get(metric, 0)) for c in ordered]).T
        if numeric:
            axes.plot(places, means, "o-", color=colour, label=metric)
            axes.fill_between(places, means - spreads, means + spreads, color=colour, alpha=0.2)
        else:
            axes.errorbar(places, means, spreads, fmt="o", color=colour, capsize=4, label=metric)
    if numeric and 0 < 20 * values[0] <= values[-1]:
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= 12 or not numeric:
        axes.set_xticks(places, [label(short(value), 16) for value in values])
    bands = ", ± standard deviation over seeds" if cells[0].std else ""
    axes.set(xlabel=label(key), ylabel=f"percent{bands}")
    if metrics:
        axes.legend(frameon=False)
    tidy(axes)


def _heat_map(
    axes: Axes, cells: Sequence[SweepRow], keys: Sequence[str], metric: str, span: Sequence[float]
) -> None:
    """`span` has every panel's scores, so that their colours mean the same."""
    down, across, low, high = keys[0], keys[1], min(span), max(span)
    rows, columns = _values(cells, down), _values(cells, across)
    scores = np.full((len(rows), len(columns)), np.nan)
    for cell in cells:
        row, column = rows.index(cell.settings[down]), columns.index(cell.settings[across])
        scores[row, column] = score = cell.metrics[metric]
        if len(cells) <= MOST_LABELS:
            text = mean_text(metric, score, cell.std.get(metric)).replace(" ± ", "\n±")
            colour = "white" if score - low <= 0.6 * (high - low) else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    image = axes.imshow(scores, "viridis", vmin=low, vmax=high, aspect="auto")
    if len(cells) > MOST_LABELS:
        axes.figure.colorbar(image, ax=axes)
    axes.set_xticks(range(len(columns)), [label(short(value), 14) for value in columns])
    if not _are_numbers(columns):
        axes.tick_params("x", labelrotation=30)
    axes.set_yticks(range(len(rows)), [label(short(value), 40) for value in rows])
    axes.set(xlabel=label(across), ylabel=label(down))
