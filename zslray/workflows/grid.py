"""From a sweep's methods, data sets and settings to its cells and their runs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from zslray.data.dataset import Dataset
from zslray.errors import InputError, unknown
from zslray.experiment.groups import seed_place
from zslray.experiment.planning import plan_run
from zslray.experiment.recipes import read_recipe
from zslray.experiment.space import Space
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import Cell, SweepRecord, SweepRequest
from zslray.methods.registry import find_method
from zslray.readers.classes.shares import GIVEN
from zslray.storage import Workspace
from zslray.storage.records import refuse_differences
from zslray.workflows.settings import resolve_settings, setting_keys, starting_from

MOST_RUNS = 1000

Settings = dict[str, Any]
Axes = dict[str, list[Any]]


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
    notes: list[str] = field(default_factory=list)

    def add(self, cell: Cell, specs: list[RunSpec], trainings: list[RunSpec]) -> None:
        stored = self.request.cells[self.request.place(cell)]
        names = [name for spec in specs for name in (spec.name, spec.refit_of) if name]
        stored.runs = list(dict.fromkeys(stored.runs + names))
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
    own = own_settings(methods, settings)
    _check_vary(methods, vary)
    axes = {method: _axes(method, vary or request.vary_of(method)) for method in methods}
    points = sum(math.prod(map(len, axes[method].values())) for method in methods)
    if (count := points * len(datasets) * seeds) > MOST_RUNS:
        raise InputError(f"A sweep has up to {MOST_RUNS:,} runs, and this has {count:,}.")

    grid = Grid(name, fold, request)
    fitting = _recipes(workspace, grid, methods, [*datasets.values()], recipes)
    for method in methods:
        _keep_axes(request, method, axes[method], own[method])
        start = _start(request, method, fitting.get(method, {}), own[method], axes[method])
        _keep_named(request, method, settings, start)
        for point, data in product(_points(method, start, axes[method]), datasets):
            cell = Cell(method=method, data=data, settings=point)
            _add_cell(grid, cell, datasets[data], start, seeds)
    return grid


def own_settings(methods: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Settings]:
    """By method, those of the settings that it has. One that no method has is refused."""
    known = {key for method in methods for key in setting_keys(method)}
    for key in settings:
        if key not in known:
            raise unknown("setting", key, (each for each in known if ("." in each) == ("." in key)))
    return {method: _taken(method, settings) for method in methods}


def own_recipes(
    workspace: Workspace,
    methods: Sequence[str],
    recipes: Iterable[str | Path],
    must_fit: bool = True,
) -> dict[str, str | Path]:
    """By method, the first recipe that fits it. With `must_fit`, one that fits none is refused."""
    fitting = dict[str, str | Path]()
    for recipe in recipes:
        errors = []
        for method in methods:
            try:
                read_recipe(workspace, method, recipe)
                fitting.setdefault(method, recipe)
            except InputError as error:
                errors.append(error)
        if must_fit and len(errors) == len(methods):
            raise errors[0]
    return fitting


def _taken(method: str, settings: Mapping[str, Any]) -> Settings:
    return {own: settings[key] for key, own in setting_keys(method).items() if key in settings}


def _check_vary(methods: Sequence[str], vary: Mapping[str, Sequence[Any]]) -> None:
    known = {key for method in methods for key in find_method(method).config_type.model_fields}
    for key, values in vary.items():
        if key not in known:
            raise InputError(f"--vary: {unknown('setting', key, known)}")
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"Give {key} a list of values to take, not {values!r}.")


def _axes(method: str, vary: Mapping[str, Sequence[Any]]) -> Axes:
    """The varied settings that a method has, with each value as the setting's own type."""
    config_type = find_method(method).config_type
    lists = {key: list(values) for key, values in vary.items() if key in config_type.model_fields}
    spans = Space.parse(lists, config_type, f"--vary, for {method}").dimensions
    return {key: list(dict.fromkeys(span)) for key, span in spans.items() if isinstance(span, list)}


def _recipes(
    workspace: Workspace,
    grid: Grid,
    methods: Sequence[str],
    datasets: Sequence[Dataset],
    given: Sequence[str | Path],
) -> dict[str, Settings]:
    """By method. One that is added to a stored sweep may take the recipes that were given then."""
    request, settings = grid.request, {}
    added = [method for method in methods if request.base_of(method) is None]
    stored = own_recipes(workspace, added, request.recipes.values(), must_fit=False)
    for method, recipe in (own_recipes(workspace, methods, given) or stored).items():
        # The pool that a search had on its own data set is not passed on to others.
        dataset = min(datasets, key=lambda d: "pool" in read_recipe(workspace, method, recipe, d))
        settings[method] = resolve_settings(workspace, method, recipe, {}, dataset, grid.name)
        if method in added:
            request.recipes[method] = str(recipe)
    return settings


def _keep_axes(request: SweepRequest, method: str, axes: Axes, settings: Settings) -> None:
    """Add the values to the stored ones. A method goes on varying what it did, and sets none."""
    varied = next((cell.settings for cell in request.cells if cell.method == method), axes)
    if varied.keys() != axes.keys():
        varies = f"varies {', '.join(varied) or 'nothing'} for {method}"
        raise InputError(f"The sweep {request.base.name!r} {varies}. Choose another name.")
    for key, values in axes.items():
        if key in settings:
            remedy = "Drop one of them" if varied is axes else "Drop it, or choose another name"
            raise InputError(f"{key} is both set and varied. {remedy}.")
        request.vary[key] = list(dict.fromkeys(request.vary.get(key, []) + values))


def _start(
    request: SweepRequest, method: str, recipe: Settings, settings: Settings, axes: Axes
) -> Settings:
    """All of a method's settings in its first cell. The pool stays open, for each data set."""
    named = _taken(method, request.settings)
    if base := request.base_of(method):
        # What was set by name stays on top of a recipe, though the command leaves it out.
        given = {key: value for key, value in recipe.items() if key not in named} | settings
        given |= {key: getattr(base.config, key) for key in axes}
    else:
        given = recipe | named | settings | {key: values[0] for key, values in axes.items()}
    if isinstance(prior := given.get("prior"), Mapping | pd.Series):
        request.shares[method], given["prior"] = pd.Series(prior).rename(str).to_dict(), GIVEN
    try:
        config = find_method(method).config_type.parse(starting_from(base, method, given))
    except InputError as error:
        raise InputError(f"{method}: {error}") from None
    return config.model_dump(mode="json")


def _keep_named(
    request: SweepRequest, method: str, settings: Mapping[str, Any], start: Settings
) -> None:
    """Store what was set by name, as the method read it. It can't be set otherwise later."""
    for key, own in setting_keys(method).items():
        if key in settings and f"{method}.{key}" not in settings:
            value = _with_shares(request, method, start)[own]
            if (stored := request.settings.setdefault(key, value)) != value:
                change = f"{key} is {stored!r}, not {value!r}"
                refuse_differences("sweep", request.base.name, [change])


def _with_shares(request: SweepRequest, method: str, settings: Settings) -> Settings:
    """With the shares themselves as the prior, where no file holds them."""
    is_given = settings.get("prior") == GIVEN and method in request.shares
    return settings | {"prior": request.shares[method]} if is_given else settings


def _points(method: str, start: Settings, axes: Axes) -> list[Settings]:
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
        settings = _with_shares(request, cell.method, settings)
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
