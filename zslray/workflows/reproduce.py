"""Run one of the papers' tables."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.record import RUN, Outcome, RunRecord
from zslray.experiment.spec import RunSpec, plan_run
from zslray.methods.registry import find_method
from zslray.reports.benchmarks import find_benchmark
from zslray.reports.document import Report
from zslray.reports.papers import PaperTable, read_table
from zslray.reports.reproduction import Grid, planned_report, reproduced_report
from zslray.storage import Workspace
from zslray.workflows.execute import check_request, run_all
from zslray.workflows.settings import resolve_settings


def reproduce(
    table: str,
    data: str | Sequence[str],
    *,
    recipe: str | Path | None = None,
    seeds: int = 3,
    gpus: float | None = None,
    dry_run: bool = False,
) -> Report:
    """Run a table's grid in parallel on Ray, skipping what has finished.

    Without `recipe`, a data set that has a benchmark's sizes gets the paper's settings for it.
    With `dry_run`, the report lists the runs instead.
    """
    workspace, paper = Workspace.from_environment(), read_table(table)
    names = [data] if isinstance(data, str) else list(dict.fromkeys(data))
    if not names:
        raise InputError("Name at least one data set.")
    check_request(gpus, seeds=seeds)
    grids = [_plan(workspace, paper, name, recipe, seeds) for name in names]
    specs = [spec for grid in grids for spec in grid.specs]
    if dry_run:
        return planned_report(paper, grids, _finished(workspace, specs))
    for refits in (False, True):
        if stage := [spec for spec in specs if (spec.refit_of is not None) == refits]:
            run_all(workspace, stage, gpus=gpus)
    outcomes = _finished(workspace, specs)
    return reproduced_report(
        paper, grids, outcomes, lambda n: RunRecord.open(workspace, n).rounds()
    )


def _plan(
    workspace: Workspace, table: PaperTable, data: str, recipe: str | Path | None, seeds: int
) -> Grid:
    dataset = open_dataset(workspace, data)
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
    return Grid(data, benchmark, comparable, str(recipe) if recipe else None, scored, trainings)


def _spec(
    method: str, dataset: Dataset, data: str, settings: Mapping[str, Any], **more: Any
) -> RunSpec:
    """A run named after all that decides it, so that tables share their identical runs."""
    spec = plan_run(method, dataset, settings, name="unnamed", data=data, **more)
    decided = spec.model_dump() | {"settings": spec.config.without_added(spec.settings)}
    digest = hashlib.sha256(json.dumps(decided, sort_keys=True).encode()).hexdigest()
    return spec.model_copy(update={"name": f"{method}-{data[:60]}-{digest[:8]}-seed{spec.seed}"})


def _finished(workspace: Workspace, specs: Sequence[RunSpec]) -> dict[str, Outcome]:
    started = [spec.name for spec in specs if RUN.exists(workspace.runs / spec.name)]
    outcomes = {name: RunRecord.open(workspace, name).outcome() for name in started}
    return {name: ended for name, ended in outcomes.items() if ended and ended.state == "finished"}
