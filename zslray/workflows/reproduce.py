"""Run one of the papers' tables."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import Cell, SweepRecord
from zslray.methods.registry import find_method
from zslray.reports.document import Report
from zslray.reports.papers import find_benchmark, read_table
from zslray.reports.reproduction import Reproduction, planned_report, reproduced_report
from zslray.storage import Workspace
from zslray.workflows.execute import check_request
from zslray.workflows.grid import Grid
from zslray.workflows.settings import resolve_settings
from zslray.workflows.sweep import run_grids


def reproduce(
    table: str,
    data: str | Sequence[str],
    *,
    recipe: str | Path | None = None,
    seeds: int = 3,
    gpus: float | None = None,
    dry_run: bool = False,
) -> Report:
    """Run a table as a stored sweep, in parallel on Ray, skipping what has finished.

    Without `recipe`, a data set that has a benchmark's sizes gets the paper's settings for it.
    With `dry_run`, the report lists the runs instead.
    """
    workspace, paper = Workspace.from_environment(), read_table(table)
    names = [data] if isinstance(data, str) else list(dict.fromkeys(data))
    if not names:
        raise InputError("Name at least one data set.")
    check_request(gpus, seeds=seeds)
    planned = [_plan(workspace, table, name, recipe, seeds) for name in names]
    grids, views = [grid for grid, _ in planned], [view for _, view in planned]
    if dry_run:
        specs = (spec for grid in grids for spec in grid.runs.values())
        records = filter(None, (RunRecord.whole(workspace.runs / spec.name) for spec in specs))
        return planned_report(paper, views, {r.spec.name for r in records if r.finished})
    sweeps = run_grids(workspace, grids, gpus)
    results = [[row.result for row in sweep.rows if row.result] for sweep in sweeps]
    return reproduced_report(paper, views, results, lambda n: RunRecord.open(workspace, n).rounds())


def _plan(
    workspace: Workspace, name: str, data: str, recipe: str | Path | None, seeds: int
) -> tuple[Grid, Reproduction]:
    """A table on one data set, as a sweep whose cells are its rows."""
    table, dataset = read_table(name), open_dataset(workspace, data)
    benchmark = find_benchmark(dataset)
    comparable = benchmark is not None
    recipes: dict[str, str | None] = {}
    scored: list[list[RunSpec]] = []
    trainings: list[list[RunSpec]] = []
    for row in table.rows:
        method, start, changes = find_method(row.method), recipe, table.settings | row.settings
        if benchmark is not None:
            comparable &= benchmark.has_features(dataset, method.features)
            if recipe is None:
                start = benchmark.recipe if benchmark.recipe in method.recipes else None
                changes = row.full_size | changes
        recipes[row.method] = str(start) if start else None
        settings = resolve_settings(workspace, row.method, start, changes)
        plan = partial(_spec, workspace, row.method, dataset, data)
        specs = [plan(settings, seed=seed, oracle=table.best_on_test) for seed in range(seeds)]
        trainings.append(specs)
        if (refit := specs[0].settings | row.refit) != specs[0].settings:
            specs = [plan(refit, seed=spec.seed, refit_of=spec.name) for spec in specs]
        scored.append(specs)
    digest = hashlib.sha256(repr([specs[0].name for specs in scored]).encode()).hexdigest()[:6]
    sweep = f"{name}-{data[:60]}-{digest}"
    grid = Grid(sweep, None, SweepRecord.request(workspace, sweep))
    grid.request.bases = [trainings[0][0].model_copy(update={"name": sweep})]
    for row, specs, trained in zip(table.rows, scored, trainings, strict=True):
        grid.add(Cell(method=row.method, data=data, settings={"row": row.name}), specs, trained)
    every = sorted(grid.runs.values(), key=lambda spec: spec.refit_of is not None)
    return grid, Reproduction(data, benchmark, comparable, recipes, scored, every)


def _spec(
    workspace: Workspace,
    method: str,
    dataset: Dataset,
    data: str,
    settings: Mapping[str, Any],
    **more: Any,
) -> RunSpec:
    """A run named after all that decides it, so that tables share their identical runs."""
    spec = plan_run(method, dataset, settings, name="unnamed", data=data, **more)
    first, last = f"{method}-{data[:60]}-", f"-seed{spec.seed}"
    # A release with other settings gave the same run another digest, so stored runs are compared.
    for name in workspace.runs.names():
        if re.fullmatch(f"{re.escape(first)}[0-9a-f]{{8}}{last}", name):
            record = RunRecord.whole(workspace.runs / name)
            same = spec.model_copy(update={"name": name})
            if record and not record.spec.differences(same):
                return same
    digest = hashlib.sha256(json.dumps(spec.model_dump(), sort_keys=True).encode()).hexdigest()
    return spec.model_copy(update={"name": f"{first}{digest[:8]}{last}"})
