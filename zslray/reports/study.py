"""A search's table of trials, and its plots."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zslray.data.dataset import Floats
from zslray.reports.canvas import BLUE, GREY, ORANGE, canvas, label, name_rows, save, tidy
from zslray.reports.grids import is_wide
from zslray.reports.result import short
from zslray.reports.tables import write_table

MOST_SETTINGS = 12


def study_artifacts(
    trials: pd.DataFrame, objective: str, importances: dict[str, float], directory: Path
) -> None:
    """`trials` has the columns `number`, `state`, the objective and `settings.NAME`."""
    # A setting may be a number in one trial and a word in another; a Parquet column has one type.
    mixed = [name for name in trials if trials[name].dropna().map(type).nunique() > 1]
    write_table(trials.astype(dict.fromkeys(mixed, "string")), directory / "tables/trials.parquet")
    for name, figure in study_figures(trials, objective, importances):
        save(figure, directory / "figures" / f"{name}.png")


def study_figures(
    trials: pd.DataFrame, objective: str, importances: Mapping[str, float]
) -> Iterator[tuple[str, Figure]]:
    if objective in trials and len(scored := trials.dropna(subset=objective)):
        yield "history", history_chart(trials, objective)
        names = [n for n in scored if n.startswith("settings.") and scored[n].nunique() > 1]
        if names:
            yield "settings", settings_chart(scored, objective, names[:MOST_SETTINGS])
            yield "parallel", parallel_chart(scored, objective, names[:MOST_SETTINGS])
    if importances:
        yield "importance", importance_chart(importances, objective)


def settings_chart(trials: pd.DataFrame, objective: str, names: Sequence[str]) -> Figure:
    """The score against each setting."""
    across, down = min(3, len(names)), math.ceil(len(names) / 3)
    figure = canvas(1.5 + 3.2 * across, 1 + 3 * down, f"{label(objective)} against each setting")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    finished = (trials["state"] == "finished").to_numpy()
    for axes, name in zip(panels, names, strict=False):
        places, ticks = _positions(trials[name])
        for rows, colour, text in ((finished, BLUE, "finished"), (~finished, GREY, "stopped")):
            axes.scatter(places[rows], trials[objective][rows], 22, colour, label=text)
        axes.set_xticks(list(ticks), list(ticks.values()), fontsize=8)
        axes.set_xlabel(label(name.removeprefix("settings.")))
        tidy(axes)
    for axes in panels[len(names) :]:
        axes.set_visible(False)
    panels[0].set_ylabel(label(objective))
    keys = panels[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside lower center", ncols=2, frameon=False)
    return figure


def parallel_chart(trials: pd.DataFrame, objective: str, names: Sequence[str]) -> Figure:
    """Parallel coordinates: a line for each trial, the best on top."""
    ordered, columns = trials.sort_values(objective), [*names, objective]
    figure = canvas(3 + 1.5 * len(names), 4.6, "Each trial's settings and score")
    axes, positions = figure.subplots(), [_positions(ordered[name]) for name in columns]
    for line in np.array([places for places, _ in positions]).T:
        axes.plot(line, color=colormaps["viridis_r"](line[-1]), lw=1.2, alpha=0.8)
    for place, (_, ticks) in enumerate(positions):
        axes.axvline(place, color=GREY, lw=1, zorder=0)
        for height, text in ticks.items():
            box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
            axes.text(place, height, text, ha="center", va="center", fontsize=8, bbox=box)
    titles = [label(name.removeprefix("settings."), 18) for name in columns]
    axes.set_xticks(range(len(columns)), titles)
    axes.set(yticks=[], ylim=(-0.06, 1.06))
    axes.spines[:].set_visible(False)
    return figure


def _positions(values: pd.Series) -> tuple[Floats, dict[float, str]]:
    """Each value's place from 0 to 1, and the labels of some places."""
    known = values.dropna()
    if pd.api.types.is_bool_dtype(values) or not pd.api.types.is_numeric_dtype(values):
        words = sorted(set(map(short, known)))
        place = dict(zip(words, np.linspace(0, 1, len(words)), strict=True))
        places = np.array([place.get(short(value), np.nan) for value in values])
        return places, {height: label(word, 14) for word, height in place.items()}
    wide = is_wide(list(known))
    scaled = np.log(values.to_numpy(float)) if wide else values.to_numpy(float)
    low, span = np.nanmin(scaled), (np.nanmax(scaled) - np.nanmin(scaled)) or 1
    marks = {h: math.exp(low + h * span) if wide else low + h * span for h in (0.0, 0.5, 1.0)}
    return (scaled - low) / span, {h: f"{float(f'{v:.3g}'):g}" for h, v in marks.items()}


def history_chart(trials: pd.DataFrame, objective: str) -> Figure:
    """Each trial's score, and the best so far among those that ran to their end."""
    scored = trials.dropna(subset=objective).sort_values("number")
    ended = scored["state"].str.lower().isin(["finished", "complete"])
    figure = canvas(8, 4.5, "The search, trial by trial")
    axes = figure.subplots()
    for rows, colour, text in (
        (scored[ended], BLUE, "finished"),
        (scored[~ended], GREY, "stopped"),
    ):
        if len(rows):
            axes.scatter(rows["number"], rows[objective], 24, colour, label=text, zorder=2)
    best = scored[objective].astype(float).where(ended).cummax().ffill()
    axes.step(scored["number"], best, where="post", color=ORANGE, label="best so far", zorder=1)
    axes.set(xlabel="trial", ylabel=label(objective))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    tidy(axes)
    return figure


def importance_chart(importances: Mapping[str, float], objective: str) -> Figure:
    names = sorted(importances, key=lambda name: -importances[name])
    figure = canvas(7, 1.4 + 0.3 * len(names), f"Which settings moved {label(objective)}")
    axes = figure.subplots()
    bars = axes.barh(range(len(names)), [importances[name] for name in names], color=BLUE)
    axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.margins(x=0.08)
    name_rows(axes, map(label, names))
    axes.set_xlabel("importance")
    return figure
