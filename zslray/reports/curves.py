"""Metrics over the rounds, a line for each seed."""

from collections.abc import Mapping, Sequence

from zslray.experiment.record import Round
from zslray.reports.canvas import canvas, label, png_of, tidy


def seed_curves(runs: Mapping[str, Sequence[Sequence[Round]]], metrics: Sequence[str]) -> bytes:
    """A panel for each metric, and a colour for each group of runs."""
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
    return png_of(figure)
