"""A paper's table as it came out here, beside the published figures."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import pandas as pd

from zslray.experiment.record import Round
from zslray.experiment.spec import RunSpec
from zslray.reports.canvas import png_of
from zslray.reports.charts import seed_chart
from zslray.reports.document import Report, Section
from zslray.reports.marks import ORACLE_NOTE, how_scored, legend, marks, starting_points
from zslray.reports.papers import Benchmark, PaperTable, Row
from zslray.reports.result import RunResult, mean_text

PICKED = {
    "each metric": "Bi-VAEGAN's authors take the best over every epoch and every epoch of its "
    "classifier. Ours is over fewer models: the scored rounds, each with its finished classifier.",
    "harmonic": "The authors report every metric at the step with the best harmonic on test. "
    "At best harmonic does so among the scored rounds.",
}


@dataclass(frozen=True)
class Reproduction:
    """A table's runs on one data set."""

    data: str
    benchmark: Benchmark | None
    comparable: bool
    """Whether the features are those that the published figures were measured on."""
    recipes: dict[str, str | None]
    """By method."""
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
        sections.append(Section.of(grid.data, lines, _standing(table, grid)))
    return Report(table.title, pd.DataFrame(records), _names(grids), sections)


def reproduced_report(
    table: PaperTable,
    grids: Sequence[Reproduction],
    results: Sequence[Sequence[RunResult]],
    rounds_of: Callable[[str], Sequence[Round]],
) -> Report:
    """`results` are by data set, then by row."""
    sections, records = [], []
    for grid, means in zip(grids, results, strict=True):
        rows = list(zip(table.rows, means, strict=True))
        cells = [_cell(table, grid, *row, metric) for row in rows for metric in table.metrics]
        records += [record for record, _ in cells]
        hardware = sorted({str(run.hardware) for mean in means for run in mean.each_seed})
        notes = [how_scored(means, unit=""), f"Trained on {'; '.join(hardware)}."]
        notes += _standing(table, grid) + [ORACLE_NOTE] * table.best_on_test
        notes += legend(means) + table.notes
        figures = {}
        if table.each_seed:
            rounds = {row.name: [rounds_of(r.name) for r in mean.each_seed] for row, mean in rows}
            keys = [metric if "/" in metric else f"oracle/{metric}" for metric in table.metrics]
            figures["every seed"] = {"curves": png_of(seed_chart(rounds, keys))}
        caption, lines = f"{table.title}, on {grid.data}. {notes[0]}", [line for _, line in cells]
        sections.append(Section.of(grid.data, lines, notes, figures=figures, caption=caption))
    return Report(table.title, pd.DataFrame(records), _names(grids), sections)


def _names(grids: Sequence[Reproduction]) -> tuple[str, ...]:
    return tuple(spec.name for grid in grids for spec in grid.specs)


def _cell(
    table: PaperTable, grid: Reproduction, row: Row, result: RunResult, metric: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """One row's metric, as numbers and as text."""
    keys = {"last_round": metric if "/" in metric else f"test/{metric}"}
    keys["best_on_test"] = f"oracle/{metric}"
    if table.picked_by == "harmonic":
        keys["at_best_harmonic"] = f"oracle/{metric}_at_best_harmonic"
    record: dict[str, Any] = {"data": grid.data, "row": row.name, "metric": metric}
    record |= {"seeds": len(result.each_seed), "pool": result.pool}
    line = {"row": row.name, "pool": result.pool, "metric": metric}
    for column, key in keys.items():
        record |= {column: result.metrics.get(key, nan), f"{column}_std": result.std.get(key, nan)}
        line[column.replace("_", " ")] = result.text(key)
    if table.each_seed:
        each = (run.text(keys["last_round"]) for run in result.each_seed)
        line["each seed"] = ", ".join(filter(None, each))
    benchmark = grid.benchmark.name if grid.benchmark and grid.comparable else ""
    published, marked = row.published.get(metric, {}).get(benchmark, nan), ", ".join(marks(result))
    record |= {"published": published, "marks": marked}
    line |= {"published": mean_text(metric, published), "marks": marked}
    if metric != table.metrics[0]:
        line |= dict.fromkeys(["row", "pool", "marks"], "")
    return record, line


def _standing(table: PaperTable, grid: Reproduction) -> list[str]:
    """How these runs stand to the paper's."""
    if grid.benchmark is None:
        published = "No published figures: the features differ, and the sizes match no benchmark."
    elif not grid.comparable:
        published = (
            f"No published figures: this has the sizes of {grid.benchmark.name}, but the features "
            "differ from those in the benchmark's own files."
        )
    else:
        published = f"Published figures are from {table.source}."
    picked = [PICKED[table.picked_by]] * table.best_on_test
    return [published, *picked, starting_points(grid.recipes)]
