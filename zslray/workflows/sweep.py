"""Run every cell of a grid of methods, data sets and settings."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.errors import InputError, TrainingError
from zslray.experiment.groups import RunGroup
from zslray.experiment.outcomes import failure
from zslray.experiment.record import Outcome
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import SweepRecord
from zslray.methods.own import Method, method_name
from zslray.reports.matrix import chosen_metrics
from zslray.reports.result import RunResult, mean_result
from zslray.reports.sweep import SweepResult, sweep_result
from zslray.storage import Workspace
from zslray.tracking.tracked import Tracked, TrackedGroup, TrackedRun, spec_params
from zslray.workflows import execute
from zslray.workflows.grid import Grid, plan_grid
from zslray.workflows.results import run_result
from zslray.workflows.train import named_dataset

log = logging.getLogger(__name__)


def sweep(
    method: Method | Sequence[Method],
    data: str | Dataset | Sequence[str | Dataset],
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    recipe: str | Path | Sequence[str | Path] | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    name: str | None = None,
    test: bool = False,
    gpus: float | None = None,
    metrics: str | Sequence[str] | None = None,
) -> SweepResult:
    """Train each method on each data set with every combination of some settings, on Ray.

    With several methods or data sets, a cell that can't run is left empty, with its reason.

    Args:
        method: A built-in method's name, `module:Class` or a Trainer class, or a list of them.
        data: A stored data set's name or a Dataset, or a list of them.
        vary: Each varied setting's values, for the methods that have it.
        recipe: What the cells start from, as in `train`. A method takes the first that fits it.
        settings: Changes to the recipe, for the methods that have them; `METHOD.KEY` is one's own.
        seeds: How many seeds each cell is trained with; by default 1, or as many as are stored.
        name: Giving a name again resumes that sweep, or adds methods, data sets, values or seeds.
        test: Score on the test set, for a paper's table, and not on validation classes.
        gpus: Each run's share of a GPU; by default 1 if there is any.
        metrics: Those that its printed tables show, as in `report`.
    """
    workspace = Workspace.from_environment()
    execute.check_request(gpus, seeds=seeds)
    shown = chosen_metrics(metrics)
    methods = list(dict.fromkeys(map(method_name, _listed(method))))
    datasets = dict(named_dataset(workspace, each) for each in _listed(data))
    if not (methods and datasets):
        raise InputError("Name at least one method and one data set.")
    name = execute.new_name("sweep") if name is None else name
    execute.check_owner_name(workspace, "sweep", name)
    grid = plan_grid(
        workspace,
        name,
        methods,
        datasets,
        vary=vary or {},
        recipes=[] if recipe is None else _listed(recipe),
        settings=settings or {},
        seeds=seeds,
        fold=None if test else 0,
    )
    is_matrix = len(methods) * len(datasets) > 1
    reasons = {(c.method, c.data): why for c, why in grid.cells if isinstance(why, str)}
    if reasons and not (is_matrix and grid.runs):
        raise InputError(next(iter(reasons.values())))
    for place, reason in reasons.items():
        log.warning("%s can't run on %s. %s", *place, reason)
    for data_name, dataset in datasets.items():
        specs = [spec for spec in grid.runs.values() if spec.data == data_name]
        grid.notes += execute.leak_warnings(specs[:1], dataset)
    return run_grids(workspace, [grid], gpus, may_fail=is_matrix, metrics=shown)[0]


def run_grids(
    workspace: Workspace,
    grids: Sequence[Grid],
    gpus: float | None,
    may_fail: bool = False,
    metrics: Sequence[str] = (),
) -> list[SweepResult]:
    """Store sweeps, and finish and upload their runs, side by side.

    If runs `may_fail`, TrainingError is raised only when no cell has all of its own.
    """
    specs = list({name: spec for grid in grids for name, spec in grid.runs.items()}.values())
    # Papers' tables share their runs, so those belong to no one sweep.
    names = {grid.name for grid in grids} | {spec.study or spec.name for spec in specs}

    def result(grid: Grid) -> SweepResult:
        cells = [(cell, _result(runs, uploads)) for cell, runs in grid.cells]
        run_id = parents[grid.name].run_id
        return sweep_result(grid.name, run_id, cells, grid.request.recipes, metrics)

    with execute.running(workspace, names, gpus) as runner:
        todo = runner.prepare(specs)
        records = [SweepRecord.store(workspace, grid.request) for grid in grids]
        parents = {record.base.name: runner.follow(_tracked(record)) for record in records}
        under = {name: parents[grid.name] for grid in grids for name in grid.runs}
        # The runs of a stage that fails then fail on their own, each with the reason.
        with suppress(TrainingError) if may_fail else nullcontext():
            runner.share_stages(records[0].folder, todo, least=2)
        runs = runner.finish([spec for spec in specs if spec.refit_of is None], under, may_fail)
        trained = {run.name for run in runs if run.record.finished}
        runs += runner.finish([spec for spec in specs if spec.refit_of in trained], under, may_fail)
        uploads = {run.name: run for run in runs}
        if all(isinstance(_result(own, uploads), str) for g in grids for _, own in g.cells):
            execute.check_finished([run.record for run in runs])
        for run in runs:
            if (reason := failure([run.record])) is not None:
                log.warning("The run %s failed. %s", run.name, reason)
        ended = max(outcome.time for run in runs if (outcome := run.outcome()))
        for grid in grids:
            parent = parents[grid.name]
            parent.notes, parent.write_artifacts = grid.notes, result(grid).write_artifacts
            parent.ending = Outcome(state="finished", time=ended)
    # Made anew, since only now do all runs have MLflow's ids.
    return list(map(result, grids))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _result(runs: list[RunSpec] | str, uploads: Mapping[str, TrackedRun]) -> RunResult | str:
    """A cell's mean, or why it has none. The seeds that happened to finish would flatter it."""
    if isinstance(runs, str):
        return runs
    for name in (name for spec in runs for name in (spec.refit_of, spec.name) if name):
        if not (record := uploads[name].record).finished:
            lines = (failure([record]) or "It was stopped.").splitlines()
            return f"The run {name} failed. {lines[0]}"
    seeds = [run_result([uploads[spec.name]], spec.name) for spec in runs]
    return mean_result(str(runs[0].group), seeds)


def _tracked(record: SweepRecord) -> Tracked:
    """MLflow's parent run shows as parameters only what all of its runs have in common."""
    params = [spec_params(base) for base in record.bases]
    varied = [key for key in record.vary if any(key in each for each in params)]
    apart = [key for key in params[0] if any(each.get(key) != params[0][key] for each in params)]
    shown = [key for key in ("method", "data") if key in apart] + varied + ["seed"]
    tracked = TrackedGroup(RunGroup(record.base.name, "sweep", [], record), shown)
    tracked.params = {key: value for key, value in tracked.params.items() if key not in apart}
    tracked.tags |= {"method": record.method, "data": record.data}
    return tracked
