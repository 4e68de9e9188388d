"""Run one of the papers' tables."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec
from zslray.methods.registry import find_method
from zslray.reports.benchmarks import find_benchmark
from zslray.reports.document import Report
from zslray.reports.papers import read_table
from zslray.reports.reproduction import Reproduction, planned_report, reproduced_report
from zslray.storage import Workspace
from zslray.workflows.execute import check_request
from zslray.workflows.settings import resolve_settings
from zslray.workflows.sweep import Grid, results_of, run_grids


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
        specs = (spec for grid in grids for spec in grid.specs)
        records = filter(None, (RunRecord.whole(workspace.runs / spec.name) for spec in specs))
        return planned_report(paper, views, {r.spec.name for r in records if r.finished})
    with ExitStack() as stack:
        _, uploads = run_grids(stack, workspace, grids, gpus)
    return reproduced_report(
        paper, views, results_of(uploads), lambda n: RunRecord.open(workspace, n).rounds()
    )


def _plan(
    workspace: Workspace, name: str, data: str, recipe: str | Path | None, seeds: int
) -> tuple[Grid, Reproduction]:
    """A table on one data set, as a sweep whose cells are its rows."""
    table, dataset = read_table(name), open_dataset(workspace, data)
    benchmark = find_benchmark(dataset)
    comparable = benchmark is not None
    scored: list[list[RunSpec]] = []
    trainings = []
    for row in table.rows:
        method, start, changes = find_method(row.method), recipe, row.settings
        if benchmark is not None:
            comparable &= benchmark.has_features(dataset, method.features)
            if recipe is None:
                start = benchmark.recipe if benchmark.recipe in method.recipes else None
                changes = row.full_size | changes
        settings = resolve_settings(workspace, row.method, start, changes)
        scored.append([])
        for seed in range(seeds):
            spec = _spec(row.method, dataset, data, settings, seed=seed, oracle=table.best_on_test)
            trainings.append(spec)
            if (refit := spec.settings | row.refit) != spec.settings:
                spec = _spec(row.method, dataset, data, refit, seed=seed, refit_of=spec.name)
            scored[-1].append(spec)
    digest = hashlib.sha256(repr([specs[0].name for specs in scored]).encode()).hexdigest()[:6]
    base = trainings[0].model_copy(update={"name": f"{name}-{data[:60]}-{digest}"})
    cells = [({"row": row.name}, specs) for row, specs in zip(table.rows, scored, strict=True)]
    grid = Grid(base, cells, trainings)
    named = str(recipe) if recipe else None
    return grid, Reproduction(data, benchmark, comparable, named, scored, grid.specs)


def _spec(
    method: str, dataset: Dataset, data: str, settings: Mapping[str, Any], **more: Any
) -> RunSpec:
    """A run named after all that decides it, so that tables share their identical runs."""
    spec = plan_run(method, dataset, settings, name="unnamed", data=data, **more)
    digest = hashlib.sha256(json.dumps(spec.deciding(), sort_keys=True).encode()).hexdigest()
    return spec.model_copy(update={"name": f"{method}-{data[:60]}-{digest[:8]}-seed{spec.seed}"})
