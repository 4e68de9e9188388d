"""Scores in columns with the best in bold, and a paper's main table of methods by data sets."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from zslray.errors import unknown
from zslray.experiment.metrics import METRICS
from zslray.reports.document import Bold, Section
from zslray.reports.marks import ACCURACY_NOTE, MEANINGS, how_scored, legend, marks, where
from zslray.reports.result import MAIN_METRICS, RunResult, mean_text, settings_text
from zslray.reports.rows import Row

RANK_NOTE = "Mean rank is a row's place on each data set, averaged; 1 is the best."
GAPS_NOTE = "Only rows with a score on every data set have a mean, and are ranked."


def chosen_metrics(names: str | Sequence[str] | None) -> list[str]:
    """Those that a user asked for, if any."""
    chosen = [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))
    for name in chosen:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
    return chosen


def was_told(run: RunResult) -> bool:
    """Whether it had the unseen classes' labels or true shares, which others had to do without."""
    return not {"oracle prior", "shots"}.isdisjoint(marks(run))


def score_column(runs: Sequence[RunResult | None], metric: str) -> list[str]:
    """One data set's scores, of which the best fair one is in bold."""
    competes = _competing([[run] if run else [] for run in runs])
    return _with_best(_texts(runs, metric), _scores(runs, metric).where(competes))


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
    metric, competes = every[0].key(name), _competing([[*row.results.values()] for row in rows])
    runs = {each: [row.results.get(each) for row in rows] for each in data}
    table = pd.DataFrame({each: _scores(runs[each], metric) for each in data})
    # Data sets differ in difficulty, so a row with a gap has no mean, and takes no other's rank.
    whole = table.dropna(axis="columns", how="all").dropna()
    ranked = whole[competes[whole.index]].rank(ascending=False)
    standing = pd.DataFrame({"mean": whole.mean(axis=1), "rank": ranked.mean(axis=1)}, table.index)
    for row, (_, numbers) in zip(rows, standing.iterrows(), strict=True):
        row.standing.update(numbers.dropna().add_suffix(f"/{metric}"))

    cells = {d: _with_best(_texts(runs[d], metric), table[d].where(competes)) for d in data}
    means, ranks = ([mean_text(key, value) for value in standing[key]] for key in standing)
    overall = {
        "mean": _with_best(means, standing["mean"].where(competes)),
        "mean rank": _with_best(ranks, -standing["rank"], decimals=2),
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


def _competing(rows: Sequence[Sequence[RunResult]]) -> pd.Series:
    """A row that was told about the unseen classes competes only if all were."""
    told = pd.Series([any(map(was_told, runs)) for runs in rows])
    all_told = told[[bool(runs) for runs in rows]].all()
    return ~told | all_told


def _scores(runs: Sequence[RunResult | None], metric: str) -> pd.Series:
    return pd.Series([run and run.metrics.get(metric) for run in runs], dtype=float)


def _texts(runs: Sequence[RunResult | None], metric: str) -> list[str]:
    return [run.text(metric) if run else "" for run in runs]


def _with_best(texts: Sequence[str], values: pd.Series, decimals: int = 1) -> list[str]:
    """The highest value's text in bold, and any that reads the same. One alone beats nothing."""
    printed = values.map(lambda value: round(value, decimals))
    best = (printed == printed.max()) & (printed.count() > 1)
    return [Bold(text) if wins else text for text, wins in zip(texts, best, strict=True)]
