"""A paper's main table: methods by data sets, with each method's mean and mean rank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from zslray.reports.columns import MAIN_METRICS, competing, score_column, scores, with_best
from zslray.reports.document import Section
from zslray.reports.marks import ACCURACY_NOTE, MEANINGS, how_scored, legend, marks, where
from zslray.reports.result import RunResult, mean_text, settings_text

RANK_NOTE = "Mean rank is a row's place on each data set, averaged; 1 is the best."
GAPS_NOTE = "Only rows with a score on every data set have a mean, and are ranked."


@dataclass(frozen=True)
class Row:
    method: str
    settings: Mapping[str, Any]
    """Those that set it apart from the method's other rows."""
    results: dict[str, RunResult] = field(default_factory=dict)
    """By data set."""
    standing: dict[str, float] = field(default_factory=dict)
    """Its means and mean ranks over the data sets, as `mean/test/zsl` and `rank/test/zsl`."""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.method, settings_text(self.settings)]))


def main_tables(
    rows: Sequence[Row], data: Sequence[str], metrics: Sequence[str], notes: Sequence[str]
) -> list[Section]:
    """One for each chosen or main metric that the rows have. It fills in the rows' `standing`."""
    runs, wanted = [run for row in rows for run in row.results.values()], metrics or MAIN_METRICS
    found = [name for name in wanted if any(run.key(name) in run.metrics for run in runs)]
    *sections, last = (_table(rows, data, runs, name) for name in found or wanted[:1])
    shared = [ACCURACY_NOTE, how_scored(runs), RANK_NOTE, *notes, *legend(runs, ["refit"])]
    return [*sections, replace(last, notes=[*last.notes, *shared])]


def _table(rows: Sequence[Row], data: Sequence[str], every: list[RunResult], name: str) -> Section:
    metric, competes = every[0].key(name), competing([[*row.results.values()] for row in rows])
    runs = {each: [row.results.get(each) for row in rows] for each in data}
    table = pd.DataFrame({each: scores(runs[each], metric) for each in data})
    # Data sets differ in difficulty, so a row with a gap has no mean, and takes no other's rank.
    whole = table.dropna(axis="columns", how="all").dropna()
    ranked = whole[pd.Series(competes)[whole.index]].rank(ascending=False)
    standing = pd.DataFrame({"mean": whole.mean(axis=1), "rank": ranked.mean(axis=1)}, table.index)
    for row, (_, numbers) in zip(rows, standing.iterrows(), strict=True):
        row.standing.update(numbers.dropna().add_suffix(f"/{metric}"))

    cells = {each: score_column(runs[each], metric, competes) for each in data}
    means, ranks = ([mean_text(key, value) for value in standing[key]] for key in standing)
    overall = {
        "mean": with_best(means, standing["mean"].where(competes)),
        "mean rank": with_best(ranks, -standing["rank"], decimals=2),
    }
    # In parts, since a data set may have the name of another column.
    parts = [pd.DataFrame(part, dtype=object) for part in (map(_about, rows), cells, overall)]
    notes = [f"{name}: {MEANINGS[name]}"]
    if unscored := [each for each, texts in cells.items() if not any(texts)]:
        notes.append(f"Means and ranks leave out {', '.join(unscored)}, where no row has {name}.")
    notes += [GAPS_NOTE] * (not all(means))
    notes += ["Rows with an oracle prior or shots are not ranked."] * (not all(competes))
    title, caption = f"{name}, {every[0].scored_on}", f"{MEANINGS[name]} {how_scored(every)}"
    return Section.of(title, pd.concat(parts, axis="columns"), notes, caption=caption)


def _about(row: Row) -> dict[str, str]:
    """The cells that say what a row is."""
    apart = ["refit", "pool=unseen", "pool=mixed"]
    pools = where({data: [run.pool] for data, run in row.results.items()})
    return {
        "method": row.method,
        "pool": pools or row.settings.get("pool", ""),
        "settings": settings_text(row.settings, without=["pool"]),
        "marks": where({data: marks(run, apart) for data, run in row.results.items()}),
    }
