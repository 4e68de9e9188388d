"""Train a method on a data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.data.store import open_dataset, save_dataset
from zslray.experiment.groups import seed_places
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec
from zslray.methods.own import Method, method_name
from zslray.methods.releases import Release, as_recorded
from zslray.storage import Workspace
from zslray.workflows.execute import (
    check_owner_name,
    check_placement,
    check_request,
    new_name,
    run_all,
)
from zslray.workflows.results import RunResult, run_result
from zslray.workflows.settings import resolve_settings


def train(
    method: Method,
    data: str | Dataset,
    *,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    seeds: int = 1,
    name: str | None = None,
    workers: int = 1,
    gpus: float | None = None,
    in_process: bool = False,
    validate: bool = False,
    oracle: bool = False,
    shots: int | None = None,
) -> RunResult:
    """Train a method, score it once, and record the run in MLflow.

    Args:
        method: A built-in method's name, `module:Class`, or a Trainer class.
        data: A stored data set's name, or a Dataset, which is stored under its fingerprint.
        recipe: A built-in recipe, a YAML file of settings, or a study whose best settings to use.
        settings: Changes to the recipe.
        seed: The first seed.
        seeds: How many seeds to train; the result holds their means.
        name: Giving a name again resumes that run, or returns its result if it has finished.
        workers: How many data-parallel workers train each run.
        gpus: Each worker's share of a GPU; by default 1 if there is any.
        in_process: Train here, without Ray.
        validate: Train and score on validation classes, and leave the test samples alone.
        oracle: Also log the best test scores over the rounds, as papers report them.
        shots: Give the method so many held-out samples of each unseen class, and score the others.
    """
    workspace, method = Workspace.from_environment(), method_name(method)
    check_request(None, seeds=seeds)
    check_placement(gpus, workers, in_process)
    data, dataset = named_dataset(workspace, data)
    name = new_name(method, data) if name is None else name
    check_owner_name(workspace, "run", name)
    request: dict[str, Any] = {
        "data": data,
        "workers": workers,
        "fold": 0 if validate else None,
        "oracle": oracle,
    }
    if shots is not None:
        settings = {**(settings or {}), "shots": shots}

    specs = plan_runs(
        workspace, method, dataset, recipe, settings, seed_places(name, seed, seeds), **request
    )
    uploads = run_all(workspace, specs, gpus=gpus, in_process=in_process)
    return run_result(uploads, name)


def plan_runs(
    workspace: Workspace,
    method: str,
    dataset: Dataset,
    recipe: Any,
    settings: Mapping[str, Any] | None,
    places: Sequence[Mapping[str, Any]],
    **request: Any,
) -> list[RunSpec]:
    """A run for each seed in `places`. Runs that exist keep the defaults that they recorded."""

    def plan(release: Release) -> list[RunSpec]:
        chosen = resolve_settings(workspace, method, recipe, settings, release)
        return [plan_run(method, dataset, chosen, **place, **request) for place in places]

    return as_recorded(plan, lambda specs: any(RunRecord.conflicts(workspace, s) for s in specs))


def named_dataset(workspace: Workspace, data: str | Dataset) -> tuple[str, Dataset]:
    """Workers open data sets by name, so one that has none is stored first."""
    if isinstance(data, str):
        return data, open_dataset(workspace, data)
    name = f"data-{data.fingerprint[:12]}"
    return name, save_dataset(workspace, name, data)
