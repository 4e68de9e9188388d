"""A tour on the embedded data set: a search, and every kind of method."""

import logging

from zslray.data.store import EMBEDDED, open_dataset
from zslray.experiment.planning import plan_run
from zslray.runtime.session import ray_session
from zslray.storage import Workspace
from zslray.workflows.execute import new_name, run_all
from zslray.workflows.results import RunResult, run_result
from zslray.workflows.settings import resolve_settings
from zslray.workflows.tune import tune

log = logging.getLogger(__name__)

RECIPES = {"eszsl": None, "prototypes": None, "composition": "demo"}
SEARCHED = "bivaegan"
TRIALS = 6


def demo() -> dict[str, RunResult]:
    """Train the methods on `digit-sets`, with a search for Bi-VAEGAN, and return their results."""
    workspace, name = Workspace.from_environment(), new_name("demo")
    dataset, specs = open_dataset(workspace, EMBEDDED), []
    for method, recipe in RECIPES.items():
        settings = resolve_settings(workspace, method, recipe, None)
        specs.append(plan_run(method, dataset, settings, name=f"{name}-{method}", data=EMBEDDED))
    with ray_session():
        log.info("Training %s on %s.", ", ".join(RECIPES), EMBEDDED)
        uploads = run_all(workspace, specs, gpus=None)
        log.info("Searching %s's settings on validation classes, then testing the best.", SEARCHED)
        study = tune(SEARCHED, EMBEDDED, trials=TRIALS, recipe="demo", name=f"{name}-{SEARCHED}")
    results = {tracked.spec.method: run_result([tracked], tracked.name) for tracked in uploads}
    return results | {SEARCHED: study.final}
