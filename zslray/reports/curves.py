"""Metrics over the rounds, a line for each seed."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from zslray.reports.canvas import canvas, label, tidy

History = Mapping[int, Mapping[str, float]]
"""A run's metrics, by round."""


def seed_curves(runs: Mapping[str, Sequence[History]], metrics: Sequence[str]) -> Figure:
    """A panel for each metric, and a colour for each group of runs."""
    figure = canvas(5.5 * len(metrics), 4.2, "Training, seed by seed")
    for metric, axes in zip(
        metrics, figure.subplots(1, len(metrics), squeeze=False)[0], strict=True
    ):
        for group, histories in enumerate(runs.values()):
            for history in histories:
                rounds = [number for number, values in history.items() if metric in values]
                axes.plot(rounds, [history[n][metric] for n in rounds], f"C{group}.-", ms=3, lw=1)
        meaning = " (best on test so far)" if metric.startswith("oracle/") else ""
        axes.set(xlabel="round", ylabel=metric + meaning)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        tidy(axes)
    keys = [Line2D([], [], color=f"C{group}", label=label(name)) for group, name in enumerate(runs)]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure
