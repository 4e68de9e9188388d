"""From a sweep's methods, data sets and settings to its cells and their runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.errors import InputError, unknown
from zslray.experiment.groups import seed_place
from zslray.experiment.planning import plan_run
from zslray.experiment.recipes import read_recipe
from zslray.experiment.space import Space
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import Cell, SweepRecord, SweepRequest
from zslray.methods.registry import find_method
from zslray.storage import Workspace
from zslray.storage.records import refuse_differences
from zslray.workflows.settings import resolve_settings, setting_keys, starting_from

MOST_RUNS = 1000

Settings = dict[str, Any]


@dataclass
class Grid:
    """A sweep to run."""

    name: str
    fold: int | None
    request: SweepRequest
    """What was stored under its name, with these cells added."""
    cells: list[tuple[Cell, list[RunSpec] | str]] = field(default_factory=list)
    """Each with its seeds' runs, or with the reason why it can't be run."""
    runs: dict[str, RunSpec] = field(default_factory=dict)
    """By name: those runs, and the ones that they are refitted from."""

    def add(self, cell: Cell, specs: list[RunSpec], trainings: list[RunSpec]) -> None:
        self.request.add_runs(cell, specs)
        self.cells.append((cell, specs))
        self.runs |= {spec.name: spec for spec in trainings + specs}


def plan_grid(
    workspace: Workspace,
    name: str,
    methods: Sequence[str],
    datasets: Mapping[str, Dataset],
    *,
    vary: Mapping[str, Sequence[Any]],
    recipes: Sequence[str | Path],
    settings: Mapping[str, Any],
    seeds: int | None,
    fold: int | None,
) -> Grid:
    """Each method takes those of the settings that it has, and the first recipe that fits it."""
    request = SweepRecord.request(workspace, name)
    if request.bases and request.base.fold != fold:
        refuse_differences("sweep", name, [f"fold is {request.base.fold}, not {fold}, by --test"])
    seeds = seeds or request.seeds
    request.seeds = max(seeds, request.seeds)
    _check_settings(methods, vary, settings)
    axes = {method: _axes(method, vary or request.vary_of(method)) for method in methods}
    points = sum(math.prod(map(len, own.values())) for own in axes.values())
    if (count := points * len(datasets) * seeds) > MOST_RUNS:
        raise InputError(f"A sweep has up to {MOST_RUNS:,} runs, and this has {count:,}.")

    grid = Grid(name, fold, request)
    fitting = _recipes(workspace, grid, methods, [*datasets.values()], recipes)
    for method in methods:
        start = _start(request, method, fitting.get(method, {}), settings, axes[method])
        for key, values in axes[method].items():
            request.vary[key] = list(dict.fromkeys(request.vary.get(key, []) + values))
        for point, data in product(_points(method, start, axes[method]), datasets):
            cell = Cell(method=method, data=data, settings=point)
            _add_cell(grid, cell, datasets[data], start, seeds)
    return grid


def _fields(method: str) -> list[str]:
    return list(find_method(method).config_type.model_fields)


def _check_settings(
    methods: Sequence[str], vary: Mapping[str, Sequence[Any]], settings: Mapping[str, Any]
) -> None:
    """A setting that no method has is a slip."""
    fields = {key for method in methods for key in _fields(method)}
    keys = {key for method in methods for key in setting_keys(method)}
    for key in settings:
        if key not in keys:
            raise unknown("setting", key, keys if "." in key else fields)
    for key, values in vary.items():
        if key not in fields:
            raise InputError(f"--vary: {unknown('setting', key, fields)}")
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"Give {key} a list of values to take, not {values!r}.")


def _axes(method: str, vary: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """The varied settings that a method has, with each value as the setting's own type."""
    lists = {key: list(values) for key, values in vary.items() if key in _fields(method)}
    spans = Space.parse(lists, find_method(method).config_type, f"--vary, for {method}").dimensions
    return {key: list(dict.fromkeys(span)) for key, span in spans.items() if isinstance(span, list)}


def _recipes(
    workspace: Workspace,
    grid: Grid,
    methods: Sequence[str],
    datasets: Sequence[Dataset],
    given: Sequence[str | Path],
) -> dict[str, Settings]:
    """By method. One that is added to a stored sweep may take the recipes that were given then."""
    request, fitting = grid.request, dict[str, Settings]()
    added = set(methods) - {base.method for base in request.bases}
    for recipe in given or list(request.recipes.values()):
        errors = []
        for method in methods if given else added:
            read = partial(read_recipe, workspace, method, recipe)
            try:
                # The pool that a search had on its own data set is not passed on to others.
                dataset = min(datasets, key=lambda dataset: "pool" in read(dataset))
            except InputError as error:
                errors.append(error)
                continue
            settings = resolve_settings(workspace, method, recipe, {}, dataset, grid.name)
            fitting.setdefault(method, settings)
            if method in added:
                request.recipes.setdefault(method, str(recipe))
        if given and len(errors) == len(methods):
            raise errors[0]
    return fitting


def _start(
    request: SweepRequest,
    method: str,
    recipe: Settings,
    settings: Mapping[str, Any],
    axes: Mapping[str, list[Any]],
) -> Settings:
    """All of a method's settings in its first cell. The pool stays open, for each data set."""
    base = next((base for base in request.bases if base.method == method), None)
    varied = next((cell.settings for cell in request.cells if cell.method == method), axes)
    if varied.keys() != axes.keys():
        varies = f"varies {', '.join(varied) or 'nothing'} for {method}"
        raise InputError(f"The sweep {request.base.name!r} {varies}. Choose another name.")
    for key in settings:
        if setting_keys(method).get(key) in axes:
            remedy = "Drop the setting, or choose another name" if base else "Drop one of them"
            raise InputError(f"{key} is both set and varied. {remedy}.")
    given = settings if base else {**request.settings, **settings}
    keys = {key: setting for key, setting in setting_keys(method).items() if key in given}
    own = {setting: given[key] for key, setting in keys.items()}
    first = {key: getattr(base.config, key) if base else values[0] for key, values in axes.items()}
    # What was set by name stays on top of a recipe, though the command leaves it out.
    named = {setting_keys(method).get(key) for key in request.settings}
    recipe = {key: value for key, value in recipe.items() if not (base and key in named)}
    chosen = starting_from(base, method, recipe | own | first)
    try:
        start = find_method(method).config_type.parse(chosen).model_dump(mode="json")
    except InputError as error:
        raise InputError(f"{method}: {error}") from None
    for key in keys.keys() & settings.keys():
        value = start[keys[key]]
        if f"{method}.{key}" not in given and request.settings.setdefault(key, value) != value:
            change = f"{key} is {request.settings[key]!r}, not {value!r}"
            refuse_differences("sweep", request.base.name, [change])
    return start


def _points(method: str, start: Settings, axes: Mapping[str, list[Any]]) -> list[Settings]:
    """Every combination, but one that ignores the pool comes once, whatever pools are asked for."""
    config_type, points = find_method(method).config_type, []
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        if not config_type.parse(start | point).uses_pool and "pool" in point:
            point["pool"] = "none"
        if point not in points:
            points.append(point)
    return points


def _add_cell(grid: Grid, cell: Cell, dataset: Dataset, start: Settings, seeds: int) -> None:
    """Of the cells that differ only in refittable settings, the first is trained for all."""
    request, refittable = grid.request, find_method(cell.method).refit_settings

    def plan(cell: Cell) -> RunSpec:
        settings = request.settings_on(dataset, start | cell.settings)
        return plan_run(
            cell.method, dataset, settings, name=grid.name, data=cell.data, fold=grid.fold
        )

    def seeded(cell: Cell, spec: RunSpec) -> list[RunSpec]:
        group = f"{grid.name}-cell{request.place(cell):03}"
        places = (seed_place(group, seed) | {"study": grid.name} for seed in range(seeds))
        return [spec.model_copy(update=place) for place in places]

    def training(cell: Cell) -> tuple[str, str, Settings]:
        trained = {key: value for key, value in cell.settings.items() if key not in refittable}
        return cell.method, cell.data, trained

    try:
        spec = plan(cell)
    except InputError as error:
        grid.cells.append((cell, str(error)))
        return
    # A varied prior's shares are the cell's own.
    shares = None if "prior" in cell.settings else spec.shares
    _keep_base(request, spec.model_copy(update={"settings": start, "shares": shares}), dataset)
    specs = trainings = seeded(cell, spec)
    leader = next(other for other in request.cells if training(other) == training(cell))
    if not leader.is_at(cell):
        trainings = seeded(leader, plan(leader))
        pairs = zip(specs, trainings, strict=True)
        specs = [spec.model_copy(update={"refit_of": source.name}) for spec, source in pairs]
    grid.add(cell, specs, trainings)


def _keep_base(request: SweepRequest, base: RunSpec, dataset: Dataset) -> None:
    """Refuse what differs from the stored: settings, a method's code, or a data set's content."""
    stored: dict[str, Any] = {}
    for known in request.bases:
        if known.method == base.method:
            stored |= {"settings": known.settings, "source": known.source}
        if known.data == base.data:
            stored |= {"fingerprint": known.fingerprint}
        if (known.method, known.data) == (base.method, base.data):
            stored |= {"shares": base.shares and known.shares}
    if (base.method, base.data) not in {(known.method, known.data) for known in request.bases}:
        request.bases.append(base)
    old, new = (
        spec.model_copy(update={"settings": request.settings_on(dataset, spec.settings)})
        for spec in (base.model_copy(update=stored), base)
    )
    refuse_differences("sweep", base.name, old.differences(new))
