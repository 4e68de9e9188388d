"""A sweep's cells as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from zslray.experiment.metrics import METRICS
from zslray.experiment.sweep import Cell
from zslray.reports.canvas import save, with_fonts
from zslray.reports.charts import sweep_chart
from zslray.reports.document import Report, Section
from zslray.reports.marks import ACCURACY_NOTE, how_scored, legend, marks, starting_points
from zslray.reports.matrix import main_tables, score_column
from zslray.reports.result import RunResult, short
from zslray.reports.rows import Row
from zslray.reports.tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEST_NOTE = "Scored on the test set. Do not choose settings by it."
# A shared training is the cell's own, so it is not marked as a refit.
UNMARKED = ["refit"]


@dataclass(frozen=True)
class SweepRow:
    method: str
    data: str
    settings: dict[str, Any]
    """The cell's values of the varied settings that its method has."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The means over its seeds."""
    std: dict[str, float] = field(default_factory=dict)
    result: RunResult | None = None
    reason: str | None = None
    """Why an empty cell has no result."""
    over_data: dict[str, float] = field(default_factory=dict)
    """Its method and settings over several data sets, as `mean/test/zsl` and `rank/test/zsl`."""

    @property
    def label(self) -> str:
        return Row(self.method, self.settings).label


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Report):
    """A report of a grid. `table` has a row for each cell."""

    name: str
    run_id: str | None
    rows: list[SweepRow]

    def figure(self) -> "Figure":
        """A curve with error bands for one varied setting, and heat maps for more."""
        return with_fonts(sweep_chart(self.rows))

    def write_artifacts(self, directory: Path) -> None:
        write_table(self.table, directory / "tables/sweep.csv")
        save(self.figure(), directory / "figures/sweep.png")


def sweep_result(
    name: str,
    run_id: str | None,
    cells: Sequence[tuple[Cell, RunResult | str]],
    recipes: Mapping[str, str] | None = None,
    metrics: Sequence[str] = (),
) -> SweepResult:
    """Each cell comes with its mean over the seeds, or with the reason why it has none."""
    rows = [
        SweepRow(cell.method, cell.data, cell.settings, reason=found)
        if isinstance(found, str)
        else SweepRow(cell.method, cell.data, cell.settings, found.metrics, found.std, found)
        for cell, found in cells
    ]
    results = [row.result for row in rows if row.result]
    notes = [f"test: {TEST_NOTE}"] * (results[0].scored_on == "test") + _reasons(rows)
    if recipes:
        notes.append(starting_points({row.method: recipes.get(row.method) for row in rows}))
    several = len({row.data for row in rows}) > 1
    sections = (_by_data if several else _by_metric)(rows, metrics, notes)
    sections[0] = replace(sections[0], chart=lambda: sweep_chart(rows))
    names = tuple(run.name for result in results for run in result.each_seed)
    return SweepResult(name, _numbers(rows), names, sections, name, run_id, rows)


def _reasons(rows: Sequence[SweepRow]) -> list[str]:
    """A method's settings are named only if its cells on that data set fared differently."""
    places: dict[tuple[str, str], list[str]] = {}
    for row in (row for row in rows if row.reason):
        reasons = {o.reason for o in rows if (o.method, o.data) == (row.method, row.data)}
        subject = row.method if len(reasons) == 1 else row.label
        places.setdefault((subject, str(row.reason)), []).append(row.data)
    return [
        f"{subject} is empty on {', '.join(dict.fromkeys(data))}. {reason}"
        for (subject, reason), data in places.items()
    ]


def _by_data(rows: Sequence[SweepRow], metrics: Sequence[str], notes: list[str]) -> list[Section]:
    main: dict[str, Row] = {}
    for row in rows:
        own = main.setdefault(repr((row.method, row.settings)), Row(row.method, row.settings))
        own.results.update({row.data: row.result} if row.result else {})
    data = list(dict.fromkeys(row.data for row in rows))
    sections = main_tables([*main.values()], data, metrics, notes)
    for row in rows:
        row.over_data.update(main[repr((row.method, row.settings))].standing)
    return sections


def _by_metric(rows: Sequence[SweepRow], metrics: Sequence[str], notes: list[str]) -> list[Section]:
    """The cells of one data set."""
    runs, results = [row.result for row in rows], [row.result for row in rows if row.result]
    first, columns = results[0], {key: [_value(row, key) for row in rows] for key in _varied(rows)}
    if len(methods := dict.fromkeys(row.method for row in rows)) > 1 or not columns:
        pools = [run.pool if run else "" for run in runs]
        columns = {"method": [row.method for row in rows], "pool": pools} | columns
    columns |= {name: score_column(runs, first.key(name)) for name in metrics or METRICS}
    columns["run"] = [run.name if run else "" for run in runs]
    columns["marks"] = [", ".join(marks(run, UNMARKED)) if run else "" for run in runs]
    subject = f"{', '.join(methods)} on {first.data}"
    notes = [ACCURACY_NOTE, how_scored(results), *notes, *legend(results, UNMARKED)]
    title, caption = f"{subject}, {first.scored_on}", f"{subject}. {how_scored(results)}"
    return [Section.of(title, columns, notes, caption=caption, unpublished=["run"])]


def _varied(rows: Sequence[SweepRow]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.settings))


def _value(row: SweepRow, key: str) -> str:
    """A setting that was fitted, as margin=auto is, shows what came out."""
    if row.settings.get(key) == "auto" and key in row.metrics:
        return f"auto ({short(row.metrics[key])})"
    return short(row.settings.get(key, ""))


def _marks(run: RunResult | None) -> str:
    return ", ".join(["test"] * (run.scored_on == "test") + marks(run, UNMARKED)) if run else ""


def _numbers(rows: Sequence[SweepRow]) -> pd.DataFrame:
    varied = _varied(rows)
    scores = [
        {f"fitted/{key}" if key in varied else key: value for key, value in row.metrics.items()}
        | {f"std/{key}": value for key, value in row.std.items()}
        | row.over_data
        for row in rows
    ]
    cells = [
        {"method": row.method, "data": row.data, "pool": row.result and row.result.pool}
        | row.settings
        for row in rows
    ]
    about = [
        {"run": row.result and row.result.name, "marks": _marks(row.result), "reason": row.reason}
        for row in rows
    ]
    return pd.concat(map(pd.DataFrame, (cells, scores, about)), axis="columns")
