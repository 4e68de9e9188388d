"""Run every cell of a grid of settings."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.errors import InputError
from zslray.experiment.groups import RunGroup, seed_place
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RUN, Outcome, RunRecord
from zslray.experiment.space import Space
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import Cell, SweepRecord
from zslray.methods.own import Method, method_name
from zslray.methods.registry import find_method
from zslray.methods.releases import Release, as_recorded
from zslray.reports.result import RunResult, mean_result
from zslray.reports.sweep import SweepResult, sweep_result
from zslray.storage import Workspace
from zslray.storage.claims import claim
from zslray.storage.records import refuse_differences
from zslray.tracking.publisher import Publisher
from zslray.tracking.tracked import Tracked, TrackedGroup, TrackedRun
from zslray.workflows import execute
from zslray.workflows.results import run_result
from zslray.workflows.settings import resolve_settings
from zslray.workflows.train import named_dataset

MOST_RUNS = 1000


@dataclass(frozen=True)
class Grid:
    """A sweep to run."""

    base: RunSpec
    cells: list[tuple[dict[str, Any], list[RunSpec]]]
    """Each one's own settings, and its seeds' runs."""
    trainings: list[RunSpec]
    """The runs that those are, or are refitted from."""

    @property
    def specs(self) -> list[RunSpec]:
        """Every run once, the trainings first."""
        every = [*self.trainings, *(spec for _, seeds in self.cells for spec in seeds)]
        return list({spec.name: spec for spec in every}.values())


def sweep(
    method: Method,
    data: str | Dataset,
    *,
    vary: Mapping[str, Sequence[Any]],
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: int = 1,
    name: str | None = None,
    test: bool = False,
    gpus: float | None = None,
) -> SweepResult:
    """Train every combination of some settings' values, in parallel on Ray and without pruning.

    Args:
        method: A built-in method's name, `module:Class`, or a Trainer class.
        data: A stored data set's name, or a Dataset.
        vary: Each varied setting's values.
        recipe: What the cells start from, as in `train`.
        settings: Changes to the recipe.
        seeds: How many seeds each cell is trained with.
        name: Giving a name again resumes that sweep, or extends it by more values or seeds.
        test: Score on the test set, for an ablation table, and not on validation classes.
        gpus: Each run's share of a GPU; by default 1 if there is any.
    """
    workspace, method = Workspace.from_environment(), method_name(method)
    execute.check_request(gpus, seeds=seeds)
    points = _points(method, vary, settings or {}, seeds)
    data, dataset = named_dataset(workspace, data)
    name = execute.new_name("sweep") if name is None else name
    execute.check_owner_name(workspace, "sweep", name)
    stored = SweepRecord.find(workspace, name)

    def plan(release: Release) -> RunSpec:
        start = resolve_settings(workspace, method, recipe, settings, release)
        first = stored.cells[0].settings if stored else points[0]
        base = plan_run(
            method, dataset, start | first, name=name, data=data, fold=None if test else 0
        )
        # The pool is left open, since a varied setting may decide it.
        whole = base.trainer_type.config_type.parse(start | first).model_dump(mode="json")
        return base.model_copy(update={"settings": whole})

    if stored and stored.cells[0].settings.keys() != points[0].keys():
        varied = ", ".join(stored.cells[0].settings)
        raise InputError(f"The sweep {name!r} exists, and varies {varied}. Choose another name.")
    base = as_recorded(plan, lambda base: stored and stored.base.differences(base))
    refuse_differences("sweep", name, stored.base.differences(base) if stored else [])
    grid = _grid(
        base, dataset, points, [cell.settings for cell in stored.cells] if stored else [], seeds
    )

    def report(tracked: Tracked, results: Mapping[str, RunResult]) -> SweepResult:
        cells = [(own, [results[spec.name] for spec in specs]) for own, specs in grid.cells]
        means = [(own, mean_result(str(runs[0].group), runs)) for own, runs in cells]
        return sweep_result(name, tracked.run_id, means)

    notes = execute.leak_warnings(grid.trainings[:1], dataset)
    with ExitStack() as stack:
        (tracked,), uploads = run_grids(stack, workspace, [grid], gpus)
        tracked.notes = notes
        tracked.write_artifacts = report(tracked, results_of(uploads)).write_artifacts
    return report(tracked, results_of(uploads))


def run_grids(
    stack: ExitStack, workspace: Workspace, grids: Sequence[Grid], gpus: float | None
) -> tuple[list[Tracked], list[TrackedRun]]:
    """Store sweeps and finish their runs, side by side. They are uploaded when `stack` closes."""
    specs = list({spec.name: spec for grid in grids for spec in grid.specs}.values())
    # Papers' tables share their runs, so those belong to no one sweep.
    names = {grid.base.name for grid in grids} | {spec.study or spec.name for spec in specs}
    stack.enter_context(claim(workspace, sorted(names)))
    publisher = stack.enter_context(Publisher(workspace))
    known = [RunRecord.start(workspace, s) for s in specs if RUN.exists(workspace.runs / s.name)]
    finished = {record.spec.name for record in known if record.finished}
    todo = [spec for spec in specs if spec.name not in finished]
    with ExitStack() as running:
        if todo:
            running.enter_context(execute.on_ray(workspace, todo, gpus, len(todo)))
        records = [SweepRecord.extend(workspace, grid.base, _cells(grid)) for grid in grids]
        parents = [publisher.follow(_tracked(record)) for record in records]
        for parent in parents:
            running.enter_context(execute.ending(parent))
        under = {
            s.name: tracked for g, tracked in zip(grids, parents, strict=True) for s in g.specs
        }
        execute.train_shared_stages(workspace, records[0].folder, todo, gpus, least=2)
        uploads = []
        for refits in (False, True):
            stage = [spec for spec in specs if (spec.refit_of is not None) == refits]
            uploads += execute.execute(publisher, stage, gpus=gpus, parents=under)
    ended = max(outcome.time for tracked in uploads if (outcome := tracked.outcome()))
    for parent in parents:
        # Only now, so that the caller can first say what its artifacts are.
        stack.callback(setattr, parent, "ending", Outcome(state="finished", time=ended))
    return parents, uploads


def results_of(uploads: Sequence[TrackedRun]) -> dict[str, RunResult]:
    return {tracked.name: run_result([tracked], tracked.name) for tracked in uploads}


def _tracked(record: SweepRecord) -> Tracked:
    varied = [key for key in record.cells[0].settings if key in record.base.settings]
    return TrackedGroup(RunGroup(record.base.name, "sweep", [], record), [*varied, "seed"])


def _cells(grid: Grid) -> list[Cell]:
    return [
        Cell(settings=own, runs=[n for spec in specs for n in (spec.name, spec.refit_of) if n])
        for own, specs in grid.cells
    ]


def _points(
    method: str, vary: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any], seeds: int
) -> list[dict[str, Any]]:
    """Every combination, with each value as its setting's own type."""
    if not vary:
        raise InputError("Name a setting to vary, as in --vary margin=0,1,2.")
    for key, values in vary.items():
        if key in fixed:
            raise InputError(f"{key} is both set and varied. Drop one of them.")
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"Give {key} a list of values to take, not {values!r}.")
    if (count := seeds * math.prod(map(len, vary.values()))) > MOST_RUNS:
        raise InputError(f"A sweep has up to {MOST_RUNS:,} runs, and this has {count:,}.")
    lists = {key: list(values) for key, values in vary.items()}
    space = Space.parse(lists, find_method(method).config_type, "--vary")
    axes = [
        list(dict.fromkeys(span)) for span in space.dimensions.values() if isinstance(span, list)
    ]
    return [dict(zip(vary, values, strict=True)) for values in product(*axes)]


def _grid(
    base: RunSpec,
    dataset: Dataset,
    points: list[dict[str, Any]],
    earlier: list[dict[str, Any]],
    seeds: int,
) -> Grid:
    """Of the cells that differ only in refittable settings, the first is trained for all."""
    every = earlier + [point for point in points if point not in earlier]
    refittable = base.trainer_type.refit_settings

    def specs_of(point: dict[str, Any]) -> list[RunSpec]:
        cell = f"{base.name}-cell{every.index(point):03}"
        settings = base.settings | point
        first = plan_run(base.method, dataset, settings, name=cell, data=base.data, fold=base.fold)
        own = [seed_place(cell, seed) for seed in range(seeds)]
        return [first.model_copy(update=seed | {"study": base.name}) for seed in own]

    def trained(point: dict[str, Any]) -> str:
        return repr(sorted((key, value) for key, value in point.items() if key not in refittable))

    leaders = {trained(point): point for point in reversed(every)}
    trainings = {key: specs_of(leaders[key]) for key in dict.fromkeys(map(trained, points))}
    cells = []
    for point in points:
        specs = sources = trainings[trained(point)]
        if point != leaders[trained(point)]:
            pairs = zip(specs_of(point), sources, strict=True)
            specs = [spec.model_copy(update={"refit_of": source.name}) for spec, source in pairs]
        cells.append((point, specs))
    return Grid(base, cells, [spec for specs in trainings.values() for spec in specs])
