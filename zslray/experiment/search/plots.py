"""Optuna's own plots of a study."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from optuna.trial import TrialState
from optuna.visualization import matplotlib as plot

from zslray.experiment.search.journal import Journal, quiet

MOST_PLOTTED = 12


def plots(journal: Journal) -> Iterator[tuple[str, Figure]]:
    """By name. Importance needs over twice as many trials as settings."""
    finished = [trial for trial in journal.frozen() if trial.state == TrialState.COMPLETE]
    names = list(dict.fromkeys(name for trial in finished for name in trial.params))
    objectives = journal.spec.objectives
    wanted: dict[str, Callable[..., Any]] = {"history": plot.plot_optimization_history}
    if shown := names[:MOST_PLOTTED]:
        wanted["settings"] = partial(plot.plot_slice, params=shown)
    if shown and len(journal.labels) == 1:
        wanted["parallel"] = partial(plot.plot_parallel_coordinate, params=shown)
    if len(finished) > max(4, 2 * len(names)):
        wanted["importance"] = plot.plot_param_importances
    first = (lambda trial: trial.values[0]) if len(objectives) > 1 else None
    wanted = {
        k: partial(draw, target=first, target_name=objectives[0]) for k, draw in wanted.items()
    }
    if first:
        wanted["front"] = partial(plot.plot_pareto_front, target_names=objectives)
    for name, draw in wanted.items() if finished else ():
        # It refuses some studies, such as one whose trials all score alike.
        with quiet(), suppress(RuntimeError, ValueError):
            yield name, np.ravel(draw(journal.study))[0].figure
