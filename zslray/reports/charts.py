"""Charts that set several results side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from zslray.experiment.record import Round
from zslray.reports.canvas import BLUE, ORANGE, canvas, label, name_rows, tidy
from zslray.reports.marks import marks
from zslray.reports.result import MAIN_METRICS, RunResult, mean_text, settings_text, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from zslray.reports.sweep import SweepRow

MOST_ROWS, MOST_PANELS, MOST_LABELS = 30, 12, 150
MOST_LINES = 20
"""A heat map grows with its rows and columns, up to so many."""

Cells = Sequence["SweepRow"]


def ranking_chart(rows: Sequence[RunResult]) -> "Figure":
    """The chart that opens a report."""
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
    return figure


def _name(run: RunResult) -> str:
    about = ", ".join([run.method] * (run.method not in run.name) + marks(run))
    return f"{label(run.name, 44)}\n{label(about, 60)}".strip()


def seed_chart(runs: Mapping[str, Sequence[Sequence[Round]]], metrics: Sequence[str]) -> "Figure":
    """A panel for each metric over the rounds, a colour for each name, and a line for each seed."""
    figure, keys = canvas(5.5 * len(metrics), 4.2, "Training, seed by seed"), {}
    panels = figure.subplots(1, len(metrics), squeeze=False)[0]
    for metric, axes in zip(metrics, panels, strict=True):
        for colour, (name, seeds) in enumerate(runs.items()):
            for rounds in seeds:
                values = {r.number: r.metrics[metric] for r in rounds if metric in r.metrics}
                [keys[name]] = axes.plot([*values], [*values.values()], f"C{colour}.-", ms=3, lw=1)
        meaning = " (best on test so far)" if metric.startswith("oracle/") else ""
        axes.set(xlabel="round", ylabel=metric + meaning)
        axes.locator_params("x", integer=True)
        tidy(axes)
    handles, names = keys.values(), map(label, keys)
    figure.legend(handles, names, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def sweep_chart(rows: Cells) -> "Figure":
    """Over the varied settings, or over methods and data sets if there are several."""
    filled = [row for row in rows if row.result]
    first = filled[0]
    scores = [key for key in first.metrics if key.startswith(("val/", "test/"))]
    scores = [key for key in scores if all(key in row.metrics for row in filled)]
    shown = [key for key in scores if key.endswith(MAIN_METRICS)] or scores[:1]
    if len({(row.method, row.data) for row in rows}) > 1 or not first.settings:
        cells = [replace(row, settings={"method": row.label, "data": row.data}) for row in filled]
        return _grid(cells, ["method", "data"], shown, "Methods by data sets")
    varied = [key for key in first.settings if len(_values(rows, key)) > 1]
    title = f"{first.method} on {first.data}"
    return _grid(rows, varied or list(first.settings)[:1], shown, title)


def _grid(cells: Cells, varied: Sequence[str], metrics: Sequence[str], title: str) -> "Figure":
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


def _values(cells: Cells, key: str) -> list[Any]:
    values = list(dict.fromkeys(cell.settings[key] for cell in cells))
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _curve(axes: "Axes", cells: Cells, key: str, metrics: Sequence[str]) -> None:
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
    axes: "Axes", cells: Cells, keys: Sequence[str], metric: str, span: Sequence[float]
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
