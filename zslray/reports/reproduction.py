"""A paper's table as it came out here, beside the published figures."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import pandas as pd

from zslray.experiment.record import Round
from zslray.experiment.spec import RunSpec
from zslray.reports.benchmarks import Benchmark
from zslray.reports.document import Report, Section
from zslray.reports.marks import ORACLE_NOTE, legend, marks
from zslray.reports.papers import PaperTable
from zslray.reports.result import RunResult, mean_result, mean_text


@dataclass(frozen=True)
class Reproduction:
    """A table's runs on one data set."""

    data: str
    benchmark: Benchmark | None
    comparable: bool
    """Whether the features are those that the published figures were measured on."""
    recipe: str | None
    """The one that the user named."""
    scored: list[list[RunSpec]]
    """By row, then by seed."""
    specs: list[RunSpec]
    """Those, and the runs that they are refitted from."""


def planned_report(
    table: PaperTable, grids: Sequence[Reproduction], finished: Collection[str]
) -> Report:
    """The runs that a table needs, and which of them are done."""
    sections, records = [], []
    for grid in grids:
        rows = zip(table.rows, grid.scored, strict=True)
        row_of = {spec.name: row.name for row, specs in rows for spec in specs}
        lines = [
            {
                "run": spec.name,
                "row": row_of.get(spec.name, ""),
                "seed": spec.seed,
                "state": "finished" if spec.name in finished else "to run",
                "refit_of": spec.refit_of or "",
            }
            for spec in grid.specs
        ]
        records += [{"data": grid.data} | line for line in lines]
        texts = [{column: str(value) for column, value in line.items()} for line in lines]
        sections.append(Section.of(grid.data, texts, _standing(table, grid)))
    names = tuple(spec.name for grid in grids for spec in grid.specs)
    return Report(table.title, pd.DataFrame(records), names, sections)


def reproduced_report(
    table: PaperTable,
    grids: Sequence[Reproduction],
    results: Mapping[str, RunResult],
    rounds_of: Callable[[str], Sequence[Round]],
) -> Report:
    sections, records = [], []
    for grid in grids:
        rows = [mean_result("", [results[spec.name] for spec in specs]) for specs in grid.scored]
        numbers = _numbers(table, grid, rows)
        records += numbers
        seeds = len(grid.scored[0])
        hardware = sorted({str(results[spec.name].hardware) for spec in grid.specs})
        notes = [
            f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed.",
            f"Trained on {'; '.join(hardware)}.",
            *_standing(table, grid),
            *(ORACLE_NOTE for record in numbers if pd.notna(record["best_on_test"])),
            *legend(rows),
            *([table.note] if table.note else []),
        ]
        lines = [_line(table, record) for record in numbers]
        figures = (
            {"every seed": {"curves": _curves(table, grid, rounds_of)}} if table.each_seed else {}
        )
        sections.append(Section.of(grid.data, lines, notes, figures))
    names = tuple(spec.name for grid in grids for spec in grid.specs)
    return Report(table.title, pd.DataFrame(records).drop(columns="each"), names, sections)


def _numbers(
    table: PaperTable, grid: Reproduction, results: Sequence[RunResult]
) -> list[dict[str, Any]]:
    """A record for each row and metric."""
    records = []
    benchmark = grid.benchmark.name if grid.benchmark and grid.comparable else ""
    for row, result in zip(table.rows, results, strict=True):
        for metric in table.metrics:
            key = metric if "/" in metric else f"test/{metric}"
            records.append(
                {
                    "data": grid.data,
                    "row": row.name,
                    "metric": metric,
                    "seeds": len(result.each_seed),
                    "pool": result.pool,
                    "last_round": result.metrics.get(key, nan),
                    "last_round_std": result.std.get(key, nan),
                    "best_on_test": result.metrics.get(f"oracle/{metric}", nan),
                    "best_on_test_std": result.std.get(f"oracle/{metric}", nan),
                    "published": row.published.get(metric, {}).get(benchmark, nan),
                    "marks": ", ".join(marks(result)),
                    "each": [run.metrics[key] for run in result.each_seed if key in run.metrics],
                }
            )
    return records


def _curves(
    table: PaperTable, grid: Reproduction, rounds_of: Callable[[str], Sequence[Round]]
) -> bytes:
    # Imported here: matplotlib takes a second, and only such a table needs it.
    from zslray.reports.canvas import png_of
    from zslray.reports.curves import seed_curves

    runs = {
        row.name: [{r.number: r.metrics for r in rounds_of(spec.name)} for spec in specs]
        for row, specs in zip(table.rows, grid.scored, strict=True)
    }
    keys = [metric if "/" in metric else f"oracle/{metric}" for metric in table.metrics]
    return png_of(seed_curves(runs, keys))


def _line(table: PaperTable, record: Mapping[str, Any]) -> dict[str, str]:
    metric = record["metric"]
    leads = metric == table.metrics[0]
    each = record["each"] if table.each_seed else []
    return {
        "row": record["row"] if leads else "",
        "pool": record["pool"] if leads else "",
        "metric": metric,
        "last round": mean_text(metric, record["last_round"], record["last_round_std"]),
        "each seed": ", ".join(mean_text(metric, value) for value in each),
        "best on test": mean_text(metric, record["best_on_test"], record["best_on_test_std"]),
        "published": mean_text(metric, record["published"]),
        "marks": record["marks"] if leads else "",
    }


def _standing(table: PaperTable, grid: Reproduction) -> list[str]:
    """How these runs stand to the paper's."""
    if grid.benchmark is None:
        notes = ["No published figures: the features differ, and the sizes match no benchmark."]
    elif not grid.comparable:
        notes = [
            f"No published figures: this has the sizes of {grid.benchmark.name}, but the features "
            "differ from those in the benchmark's own files."
        ]
    else:
        notes = [f"Published figures are best on test ({table.source})."]
    if grid.recipe is not None:
        notes.append(f"Settings start from the recipe {grid.recipe}.")
    elif grid.benchmark is None:
        notes.append("Settings start from each method's defaults.")
    else:
        notes.append(f"Settings start from the paper's, for {grid.benchmark.name}.")
    return notes
