"""A paper's main table: methods by data sets, with each method's mean and mean rank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from zslray.reports.columns import competing, score_column, scores, with_best
from zslray.reports.document import Section
from zslray.reports.marks import ACCURACY_NOTE, MEANINGS, legend, marks
from zslray.reports.result import RunResult, mean_text, settings_text

MAIN_METRICS = ("zsl", "harmonic")
RANK_NOTE = "Mean rank is a row's place on each data set, averaged; 1 is the best."
GAPS_NOTE = "Only rows with a score on every data set have a mean, and are ranked."


@dataclass(frozen=True)
class Row:
    method: str
    settings: Mapping[str, Any]
    """Those that set it apart from the method's other rows."""
    results: dict[str, RunResult]
    """By data set."""
    standing: dict[str, float] = field(default_factory=dict)
    """Its means and mean ranks over the data sets, as `mean/test/zsl` and `rank/test/zsl`."""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.method, settings_text(self.settings)]))


def main_tables(
    rows: Sequence[Row], data: Sequence[str], notes: Sequence[str] = ()
) -> list[Section]:
    """One for each main metric that the rows have. It also fills in the rows' `standing`."""
    runs = [run for row in rows for run in row.results.values()]
    metrics = [name for name in MAIN_METRICS if any(r.key(name) in r.metrics for r in runs)]
    *sections, last = (_table(rows, data, runs[0], name) for name in metrics or MAIN_METRICS[:1])
    counts = sorted({len(run.each_seed) for run in runs})
    seeds = f"Seeds in a cell: {' or '.join(map(str, counts))}."
    shared = [ACCURACY_NOTE, seeds, RANK_NOTE, *notes, *legend(runs, without=["refit"])]
    return [*sections, replace(last, notes=[*last.notes, *shared])]


def _table(rows: Sequence[Row], data: Sequence[str], first: RunResult, name: str) -> Section:
    metric, competes = first.key(name), competing([[*row.results.values()] for row in rows])
    runs = {each: [row.results.get(each) for row in rows] for each in data}
    cells = {each: score_column(runs[each], metric, competes) for each in data}
    table = pd.DataFrame({each: scores(runs[each], metric) for each in data})
    # Data sets differ in difficulty, so a row with a gap has no mean, and takes no other's rank.
    whole = table.dropna(axis="columns", how="all").dropna()
    ranked = whole[pd.Series(competes)[whole.index]].rank(ascending=False)
    standing = pd.DataFrame({"mean": whole.mean(axis=1), "rank": ranked.mean(axis=1)}, table.index)
    for row, (_, numbers) in zip(rows, standing.iterrows(), strict=True):
        row.standing.update(numbers.dropna().add_suffix(f"/{metric}"))
    means = [mean_text(metric, mean) for mean in standing["mean"]]
    ranks = [mean_text("rank", rank) for rank in standing["rank"]]
    # A list, since a data set may have the name of another column.
    columns = [
        *_about(rows),
        *cells.items(),
        ("mean", with_best(means, standing["mean"].where(competes))),
        ("mean rank", with_best(ranks, -standing["rank"], decimals=2)),
    ]
    notes = [f"{name}: {MEANINGS[name]}"]
    if unscored := [each for each, texts in cells.items() if not any(texts)]:
        notes.append(f"Means and ranks leave out {', '.join(unscored)}, where no row has {name}.")
    notes += [GAPS_NOTE] * (not all(means))
    notes += ["Rows with an oracle prior or shots are not ranked."] * (not all(competes))
    headings, texts = zip(*columns, strict=True)
    return Section(f"{name}, {first.scored_on}", headings, list(zip(*texts, strict=True)), notes)


def _about(rows: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """The columns that say what each row is."""
    apart = ["refit", "pool=unseen", "pool=mixed"]
    columns = {
        "method": [row.method for row in rows],
        "pool": [
            where({data: [run.pool] for data, run in row.results.items()})
            or row.settings.get("pool", "")
            for row in rows
        ],
        "settings": [settings_text(row.settings, without=["pool"]) for row in rows],
        "marks": [
            where({data: marks(run, apart) for data, run in row.results.items()}) for row in rows
        ],
    }
    return [(heading, texts) for heading, texts in columns.items() if any(texts)]


def where(facts: Mapping[str, Sequence[str]]) -> str:
    """Each data set's facts as one text, which names the data sets if not all have a fact."""
    places: dict[str, list[str]] = {}
    for data, own in facts.items():
        for fact in own:
            places.setdefault(fact, []).append(data)
    return ", ".join(
        fact if len(names) == len(facts) else f"{fact} ({', '.join(names)})"
        for fact, names in places.items()
    )
