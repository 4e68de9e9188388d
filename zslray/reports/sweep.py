"""A sweep's cells as a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from zslray.experiment.spec import METRICS
from zslray.reports.document import Report, Section
from zslray.reports.result import RunResult, mean_text, short
from zslray.reports.results import ACCURACY_NOTE, best_cells, legend, marks, was_told
from zslray.reports.tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEST_NOTE = "Scored on the test set, for an ablation table. Do not choose settings by it."


@dataclass(frozen=True)
class SweepRow:
    settings: dict[str, Any]
    """The cell's values of the varied settings."""
    metrics: dict[str, float]
    """The means over its seeds."""
    std: dict[str, float]
    result: RunResult


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Report):
    """A report of a grid. `table` has a row for each cell."""

    name: str
    run_id: str | None
    rows: list[SweepRow]

    def figure(self) -> "Figure":
        """A curve with error bands for one varied setting, and heat maps for more."""
        return _figure(self.rows)

    def write_artifacts(self, directory: Path) -> None:
        from zslray.reports.canvas import save

        write_table(self.table, directory / "tables/sweep.csv")
        save(self.figure(), directory / "figures/sweep.png")


def sweep_result(
    name: str, run_id: str | None, cells: Sequence[tuple[dict[str, Any], RunResult]]
) -> SweepResult:
    rows = [SweepRow(settings, run.metrics, run.std, run) for settings, run in cells]
    first = rows[0].result
    tested = first.scored_on == "test"
    keys = {metric: f"{'test' if tested else 'val'}/{metric}" for metric in METRICS}
    lines, records, used = [], [], []
    for row in rows:
        # A shared training is the cell's own, so it is not marked as a refit.
        used += (marked := marks(row.result.settings, False))
        about = {"run": row.result.name, "marks": ", ".join(["test"] * tested + marked)}
        scores = {k: (row.metrics.get(key), row.std.get(key)) for k, key in keys.items()}
        texts = {k: short(value) for k, value in row.settings.items()}
        lines.append(texts | {k: mean_text(k, *pair) for k, pair in scores.items()} | about)
        numbers = row.metrics | {f"std/{key}": value for key, value in row.std.items()}
        records.append(row.settings | numbers | about)
    seeds = f"{len(first.runs)} seeds." if first.runs else "One seed."
    notes = [ACCURACY_NOTE, seeds, *[f"test: {TEST_NOTE}"] * tested, *legend(used)]
    title = f"{first.method} on {first.data}, {first.scored_on}"
    section = Section.of(title, lines, notes, chart=partial(_png, rows))
    all_told = all(was_told(row.result) for row in rows)
    fair = [[row.metrics if all_told or not was_told(row.result) else {}] for row in rows]
    section = replace(section, best=best_cells(fair, "test" if tested else "val"))
    names = tuple(run.name for row in rows for run in row.result.runs or [row.result])
    return SweepResult(name, pd.DataFrame(records), names, [section], name, run_id, rows)


def _figure(rows: Sequence[SweepRow]) -> "Figure":
    # Imported here, since matplotlib takes a second.
    from zslray.reports.grids import grid_chart

    scores = [key for key in rows[0].metrics if key.startswith(("val/", "test/"))]
    shown = [key for key in scores if key.endswith(("/zsl", "/harmonic"))] or scores[:1]
    cells = [(row.settings, row.metrics, row.std) for row in rows]
    return grid_chart(cells, shown, f"{rows[0].result.method} on {rows[0].result.data}")


def _png(rows: Sequence[SweepRow]) -> bytes:
    from zslray.reports.canvas import png_of

    return png_of(_figure(rows))
