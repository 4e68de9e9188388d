"""A search's table of trials, and its plots."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zslray.reports.canvas import BLUE, GREY, ORANGE, canvas, label, name_rows, save, tidy
from zslray.reports.tables import write_table


def study_artifacts(
    trials: pd.DataFrame, objective: str, importances: dict[str, float], directory: Path
) -> None:
    """`trials` has the columns `number`, `state`, the objective and `settings.NAME`."""
    # A setting may be a number in one trial and a word in another; a Parquet column has one type.
    mixed = [name for name in trials if trials[name].dropna().map(type).nunique() > 1]
    write_table(trials.astype(dict.fromkeys(mixed, "string")), directory / "tables/trials.parquet")
    if objective in trials and trials[objective].notna().any():
        save(history_chart(trials, objective), directory / "figures/history.png")
    if importances:
        save(importance_chart(importances, objective), directory / "figures/importance.png")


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
