"""Finished runs as tables of means over seeds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from zslray.experiment.bootstrap import bootstrap, lined_up
from zslray.experiment.metrics import METRICS
from zslray.reports.columns import competing, score_column
from zslray.reports.document import Report, Section
from zslray.reports.marks import ACCURACY_NOTE, MEANINGS, ORACLE_NOTE, legend, marks, was_told
from zslray.reports.matrix import MAIN_METRICS, Row, main_tables
from zslray.reports.result import RunResult, settings_text
from zslray.reports.rows import deciding, differing, over_data, over_seeds
from zslray.reports.truth import has_truth, truth_sections

INTERVAL_NOTE = "In brackets, a 95% interval from a bootstrap over classes, samples and seeds."

Record = dict[str, Any]


def results_report(
    results: Sequence[RunResult], *, figures: bool = False, intervals: bool = False
) -> Report:
    """The main tables, if there are several data sets, then a table for each data set and split."""
    # A run of `label` has no test split, so its labels are all that there is to show.
    tested = [r for r in results if r.is_scored or not has_truth(r)]
    names: dict[str, str] = {}
    tables: dict[tuple[str, str, str], list[RunResult]] = {}
    for row in over_seeds(tested):
        name = names.setdefault(row.fingerprint, row.data)
        tables.setdefault((name, row.fingerprint, row.scored_on), []).append(row)
    ordered = [tables[key] for key in sorted(tables)]
    sections: list[Section] = []
    standings: dict[int, dict[str, float]] = {}
    for split in sorted({rows[0].scored_on for rows in ordered}):
        more, main = _main_tables([rows for rows in ordered if rows[0].scored_on == split])
        sections += more
        standings |= {id(run): row.standing for row in main for run in row.results.values()}
    records: list[Record] = []
    for rows in ordered:
        section, numbers = _section(rows, standings, figures, intervals)
        sections, records = [*sections, section], records + numbers
    runs = [run.name for rows in ordered for row in rows for run in row.each_seed]
    if scored := list(filter(has_truth, results)):
        more, numbers = truth_sections(scored)
        sections, records = sections + more, records + numbers
        runs += [result.name for result in scored if result.name not in runs]
    return Report("Results", pd.DataFrame(records), tuple(runs), sections)


def _main_tables(tables: Sequence[Sequence[RunResult]]) -> tuple[list[Section], list[Row]]:
    """Of one split, if a method has runs on several of its data sets."""
    names = Counter(runs[0].data for runs in tables)
    results = {}
    for runs in tables:
        name, fingerprint = runs[0].data, runs[0].fingerprint
        if scored := [run for run in runs if run.is_scored and not run.is_trial]:
            results[name if names[name] == 1 else f"{name} ({fingerprint[:6]})"] = scored
    rows = over_data(results)
    if len(names) == 1 or not any(len(row.results) > 1 for row in rows):
        return [], []
    notes = [
        f"{row.label} has other settings on each data set: {', '.join(keys)}."
        for row in rows
        if (keys := [key for key in differing([*row.results.values()]) if key != "tuned"])
    ]
    return main_tables(rows, list(results), notes), rows


def _section(
    runs: Sequence[RunResult],
    standings: Mapping[int, Mapping[str, float]],
    with_figures: bool,
    intervals: bool,
) -> tuple[Section, list[Record]]:
    """One data set and split. Rows that were told about the unseen classes go below the others."""
    first = runs[0]
    runs = sorted(runs, key=lambda run: (was_told(run), -run.metrics.get(run.key("zsl"), 0)))
    competes = competing([[run] for run in runs])
    keys = {name: first.key(name) for name in METRICS} | {"prior/tv": "prior/tv"}
    keys |= {f"{name}, best on test": f"oracle/{name}" for name in MAIN_METRICS}
    columns = {
        column: score_column(runs, key, competes if column in METRICS else [False] * len(runs))
        for column, key in keys.items()
    }
    methods = {run.method for run in runs}
    apart = {name: differing([run for run in runs if run.method == name]) for name in methods}

    lines, records = [], []
    figures: dict[str, Mapping[str, bytes]] = {}
    for place, run in enumerate(runs):
        own = {
            key: value for key, value in sorted(deciding(run).items()) if key in apart[run.method]
        }
        about = {"run": run.name, "method": run.method, "settings": settings_text(own, ["pool"])}
        cells = {column: texts[place] for column, texts in columns.items()}
        ends = _intervals(run) if intervals else {}
        for column, (low, high) in ends.items():
            cells[column] = type(cells[column])(f"{cells[column]} [{low:.1f}, {high:.1f}]")
        seeds, marked = len(run.each_seed), {"marks": ", ".join(marks(run))}
        lines.append(about | {"seeds": str(seeds)} | cells | marked)
        where = {"data": run.data, "fingerprint": run.fingerprint, "scored_on": run.scored_on}
        numbers = [
            {"metric": key, "mean": run.metrics[key], "std": run.std.get(key, float("nan"))}
            | dict(zip(("low", "high"), ends.get(column, ()), strict=False))
            | _standing(standings.get(id(run), {}), key)
            for column, key in keys.items()
            if key in run.metrics
        ] or [dict.fromkeys(["metric", "mean", "std"])]
        records += [where | about | {"seeds": seeds} | marked | each for each in numbers]
        if with_figures and (drawn := (seed := run.each_seed[0]).figures()):
            # Trials all show their search's figures.
            figures[str(seed.study) if seed.is_trial else seed.name] = drawn

    notes = [ACCURACY_NOTE, *[INTERVAL_NOTE] * intervals]
    notes += [f"{name}: {text}" for name, text in MEANINGS.items() if any(columns[name])]
    notes += [ORACLE_NOTE] * any("oracle/zsl" in run.metrics for run in runs)
    if not any(record["metric"] for record in records):
        notes = ["There are no test labels. To score a run: zslray evaluate RUN --truth FILE"]
    data = ", ".join(sorted({seed.data for run in runs for seed in run.each_seed}))
    title = f"{data} ({first.fingerprint[:12]}), {first.scored_on}"
    charted = [run for run in runs if run.key("zsl") in run.metrics]
    chart = partial(_chart, charted) if charted else None
    return Section.of(title, lines, notes + legend(runs), figures, chart), records


def _standing(standing: Mapping[str, float], metric: str) -> Record:
    keys = {"mean_over_data": f"mean/{metric}", "mean_rank": f"rank/{metric}"}
    return {column: standing[key] for column, key in keys.items() if key in standing}


def _chart(runs: Sequence[RunResult]) -> bytes:
    # Imported here, since matplotlib takes a second.
    from zslray.reports.ranking import ranking_png

    return ranking_png(runs)


def _intervals(result: RunResult) -> dict[str, tuple[float, float]]:
    # A trial's folds have different samples, so no one bootstrap.
    if result.over_folds:
        return {}
    frames = [run.predictions() for run in result.each_seed]
    found = {} if frames[0].empty else bootstrap(lined_up(frames))
    return {name: (interval.low, interval.high) for name, interval in found.items()}
