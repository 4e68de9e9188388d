"""Train a method on a data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.data.store import open_dataset, save_dataset
from zslray.errors import InputError
from zslray.experiment.groups import find, seed_place, seed_places
from zslray.experiment.planning import plan_run
from zslray.experiment.spec import RunSpec
from zslray.methods.own import Method, method_name
from zslray.storage import Workspace
from zslray.storage.records import refuse_differences
from zslray.workflows.execute import (
    check_owner_name,
    check_placement,
    check_request,
    new_name,
    run_all,
)
from zslray.workflows.results import RunResult, run_result
from zslray.workflows.settings import resolve_settings, starting_from


def train(
    method: Method,
    data: str | Dataset,
    *,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    name: str | None = None,
    workers: int | None = None,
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
        recipe: A built-in recipe, a YAML file of settings, a search's best settings or a run's.
        settings: Changes to the recipe.
        seed: The first seed; by default 0.
        seeds: How many seeds to train, by default one; the result holds their means.
        name: Giving a name again resumes that run, or returns its result if it has finished. What
            is not given is then as it was, and what is given otherwise is refused.
        workers: How many data-parallel workers train each run; by default one.
        gpus: Each worker's share of a GPU; by default 1 if there is any.
        in_process: Train here, without Ray.
        validate: Train and score on validation classes, and leave the test samples alone.
        oracle: Also log the best test scores over the rounds, as papers report them.
        shots: Give the method so many held-out samples of each unseen class, and score the others.
    """
    workspace, method = Workspace.from_environment(), method_name(method)
    check_request(gpus, seeds=seeds, workers=workers)
    data, dataset = named_dataset(workspace, data)
    name = new_name(method, data) if name is None else name
    check_owner_name(workspace, "run", name)
    if shots is not None:
        settings = {**(settings or {}), "shots": shots}
    places = places_of(workspace, name, seed, seeds)
    request = {"data": data, "workers": workers, "fold": 0 if validate else None, "oracle": oracle}
    specs = plan_runs(workspace, method, dataset, recipe, settings, places, **request)
    check_placement(gpus, specs[0].workers, in_process)
    uploads = run_all(workspace, specs, gpus=gpus, in_process=in_process)
    return run_result(uploads, name)


def places_of(
    workspace: Workspace, name: str, seed: int | None, seeds: int | None
) -> list[dict[str, Any]]:
    """Each seed's name. What is not given is as the name has it, or else the one seed 0."""
    if (stored := find(workspace, name)) is None:
        return seed_places(name, seed or 0, seeds or 1)
    first = stored.request.seed if seed is None else seed
    if stored.kind != "seeds":
        if (seeds or 1) > 1:
            raise InputError(f"{name!r} is a single run. Choose another name for several seeds.")
        return seed_places(name, first, 1)
    if seed is None and seeds is None:
        return [seed_place(name, record.spec.seed) for record in stored.records]
    return [seed_place(name, first + count) for count in range(seeds or 1)]


def plan_runs(
    workspace: Workspace,
    method: str,
    dataset: Dataset,
    recipe: str | Path | None,
    settings: Mapping[str, Any] | None,
    places: Sequence[Mapping[str, Any]],
    **request: Any,
) -> list[RunSpec]:
    """A run for each seed in `places`. `request` goes to RunSpec, and may leave `workers` None."""
    name = places[0].get("group", places[0]["name"])
    stored = group.request if (group := find(workspace, name)) else None
    given = resolve_settings(workspace, method, recipe, settings, dataset, name)
    request["workers"] = request.get("workers") or (stored.workers if stored else 1)
    if stored and "prior" not in given:
        request["shares"] = stored.shares
    chosen = starting_from(stored, method, given, dataset)
    specs = [plan_run(method, dataset, chosen, **place, **request) for place in places]
    if stored:
        # A seed that joins a group may differ from the others in nothing else.
        joining = {"name": stored.name, "seed": stored.seed} if specs[0].group else {}
        refuse_differences("run", name, stored.differences(specs[0].model_copy(update=joining)))
    return specs


def named_dataset(workspace: Workspace, data: str | Dataset) -> tuple[str, Dataset]:
    """Workers open data sets by name, so one that has none is stored first."""
    if isinstance(data, str):
        return data, open_dataset(workspace, data)
    name = f"data-{data.fingerprint[:12]}"
    return name, save_dataset(workspace, name, data)
