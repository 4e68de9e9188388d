"""Scores over a grid of settings: a curve, or heat maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zslray.reports.canvas import BLUE, ORANGE, canvas, label, tidy
from zslray.reports.result import short

Cell = tuple[Mapping[str, Any], Mapping[str, float], Mapping[str, float]]
"""Its settings, its metrics' means, and their spreads."""

MOST_PANELS = 12
MOST_LABELS = 150
MOST_LINES = 20
"""A heat map grows with its rows and columns, up to so many."""


def grid_chart(
    cells: Sequence[Cell], varied: Sequence[str], metrics: Sequence[str], title: str
) -> Figure:
    """Past two varied settings, there is a row of heat maps for each value of the others."""
    if len(varied) == 1:
        figure = canvas(7, 4.4, label(title, 70))
        _curve(figure.subplots(), cells, varied[0], metrics)
        return figure
    panels: dict[str, list[Cell]] = {}
    for cell in cells:
        rest = ", ".join(f"{key}={short(cell[0][key])}" for key in varied[2:])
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
            every = [cell[1][metric] for cell in cells]
            _heat_map(axes, panel, varied[0], varied[1], metric, (min(every), max(every)))
            axes.set_title(label(", ".join(filter(None, [metric, rest])), 60), fontsize=10)
    return figure


def is_wide(values: Sequence[float]) -> bool:
    """Whether numbers read better on a logarithmic axis."""
    return min(values) > 0 and max(values) >= 20 * min(values)


def _values(cells: Sequence[Cell], key: str) -> list[Any]:
    values = list(dict.fromkeys(cell[0][key] for cell in cells))
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _curve(axes: Axes, cells: Sequence[Cell], key: str, metrics: Sequence[str]) -> None:
    values = _values(cells, key)
    ordered = sorted(cells, key=lambda cell: values.index(cell[0][key]))
    numeric = _are_numbers(values)
    places = values if numeric else list(range(len(values)))
    for metric, colour in zip(metrics, (BLUE, ORANGE), strict=False):
        means, spreads = np.array([(c[1][metric], c[2].get(metric, 0)) for c in ordered]).T
        if numeric:
            axes.plot(places, means, "o-", color=colour, label=metric)
            axes.fill_between(places, means - spreads, means + spreads, color=colour, alpha=0.2)
        else:
            axes.errorbar(places, means, spreads, fmt="o", color=colour, capsize=4, label=metric)
    if numeric and is_wide(values):
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= 12 or not numeric:
        axes.set_xticks(places, [label(short(value), 16) for value in values])
    bands = ", ± standard deviation over seeds" if cells[0][2] else ""
    axes.set(xlabel=label(key), ylabel=f"percent{bands}")
    if metrics:
        axes.legend(frameon=False)
    tidy(axes)


def _heat_map(
    axes: Axes,
    cells: Sequence[Cell],
    down: str,
    across: str,
    metric: str,
    span: tuple[float, float],
) -> None:
    rows, columns = _values(cells, down), _values(cells, across)
    scores = np.full((len(rows), len(columns)), np.nan)
    for settings, means, spreads in cells:
        row, column = rows.index(settings[down]), columns.index(settings[across])
        scores[row, column] = score = means[metric]
        if len(cells) <= MOST_LABELS:
            text = f"{score:.1f}" + (f"\n±{spreads[metric]:.1f}" if spreads else "")
            colour = "white" if score - span[0] <= 0.6 * (span[1] - span[0]) else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    image = axes.imshow(scores, "viridis", vmin=span[0], vmax=span[1], aspect="auto")
    if len(cells) > MOST_LABELS:
        axes.figure.colorbar(image, ax=axes)
    axes.set_xticks(range(len(columns)), [label(short(value), 14) for value in columns])
    if not _are_numbers(columns):
        axes.tick_params("x", labelrotation=30)
    axes.set_yticks(range(len(rows)), [label(short(value), 40) for value in rows])
    axes.set(xlabel=label(across), ylabel=label(down))
