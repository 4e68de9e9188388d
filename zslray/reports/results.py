"""Finished runs as tables of means over seeds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from math import nan
from typing import Any

import pandas as pd

from zslray.experiment.bootstrap import Interval, bootstrap, lined_up
from zslray.experiment.metrics import METRICS
from zslray.reports.charts import ranking_chart
from zslray.reports.document import Report, Section
from zslray.reports.marks import ACCURACY_NOTE, MEANINGS, ORACLE_NOTE, how_scored, legend, marks
from zslray.reports.matrix import chosen_metrics, main_tables, score_column, was_told
from zslray.reports.result import MAIN_METRICS, RunResult, settings_text
from zslray.reports.rows import Row, deciding, differing, over_data, over_seeds
from zslray.reports.truth import has_truth, truth_sections

INTERVAL_NOTE = "In brackets, a 95% interval from a bootstrap over classes, samples and seeds."
INTERVAL_CAPTION = " In brackets, 95% intervals."
UNSCORED_NOTE = "There are no test labels. To score a run: zslray evaluate RUN --truth FILE"

Record = dict[str, Any]


def results_report(
    results: Sequence[RunResult],
    *,
    metrics: str | Sequence[str] | None = None,
    figures: bool = False,
    intervals: bool = False,
) -> Report:
    """The main tables, if there are several data sets, then a table for each data set and split."""
    chosen = chosen_metrics(metrics)
    # A run of `label` has no test split, so its labels are all that there is to show.
    tables = _by_data([run for run in results if run.is_scored or not has_truth(run)])
    sections, records, main_rows = list[Section](), list[Record](), list[Row]()
    for split in sorted({runs[0].scored_on for runs in tables}):
        main, rows = _main_tables([runs for runs in tables if runs[0].scored_on == split], chosen)
        sections, main_rows = sections + main, main_rows + rows
    standings = {id(run): row.standing for row in main_rows for run in row.results.values()}
    for runs in tables:
        section, numbers = _section(runs, chosen, standings, figures, intervals)
        sections, records = [*sections, section], records + numbers
    names = [run.name for runs in tables for row in runs for run in row.each_seed]
    if scored := list(filter(has_truth, results)):
        more, numbers = truth_sections(scored)
        sections, records = sections + more, records + numbers
        names += [result.name for result in scored if result.name not in names]
    return Report("Results", pd.DataFrame(records), tuple(names), sections)


def _by_data(results: Sequence[RunResult]) -> list[list[RunResult]]:
    """The means over seeds, for each data set and split. Its content says which data set it is."""
    names, tables = dict[str, str](), dict[tuple[str, str, str], list[RunResult]]()
    for row in over_seeds(results):
        name = names.setdefault(row.fingerprint, row.data)
        tables.setdefault((name, row.fingerprint, row.scored_on), []).append(row)
    return [tables[key] for key in sorted(tables)]


def _main_tables(
    tables: Sequence[Sequence[RunResult]], metrics: Sequence[str]
) -> tuple[list[Section], list[Row]]:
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
    return main_tables(rows, list(results), metrics, notes), rows


def _section(
    runs: Sequence[RunResult],
    metrics: Sequence[str],
    standings: Mapping[int, Mapping[str, float]],
    with_figures: bool,
    intervals: bool,
) -> tuple[Section, list[Record]]:
    """One data set and split, as text and as a record for each row and metric."""
    first, keys = runs[0], _keys(runs[0], metrics)
    runs = sorted(runs, key=partial(_place, metric=next(iter(keys.values()))))
    columns = {
        column: score_column(runs, key) if column in METRICS else [run.text(key) for run in runs]
        for column, key in keys.items()
    }
    apart = {run.method: differing([r for r in runs if r.method == run.method]) for run in runs}
    lines, records = [], []
    for place, run in enumerate(runs):
        own = {key: deciding(run)[key] for key in apart[run.method] if key in deciding(run)}
        about: Record = {"run": run.name, "method": run.method}
        about |= {"settings": settings_text(own, ["pool"]), "seeds": len(run.each_seed)}
        marked, ends = {"marks": ", ".join(marks(run))}, _intervals(run) if intervals else {}
        cells = {name: _bracketed(texts[place], ends.get(name)) for name, texts in columns.items()}
        lines.append(about | cells | marked)
        where = {"data": run.data, "fingerprint": run.fingerprint, "scored_on": run.scored_on}
        numbers = [
            _numbers(run, key, ends.get(column), standings.get(id(run), {}))
            for column, key in keys.items()
            if key in run.metrics
        ] or [dict.fromkeys(["metric", "mean", "std"])]
        records += [where | about | marked | each for each in numbers]

    notes = [f"{run.study}: {run.verdict}" for run in runs if run.verdict]
    notes += [ACCURACY_NOTE, *[INTERVAL_NOTE] * intervals]
    notes += [f"{name}: {text}" for name, text in MEANINGS.items() if any(columns.get(name, ()))]
    notes += [ORACLE_NOTE] * any("oracle/zsl" in run.metrics for run in runs)
    notes = notes if any(run.is_scored for run in runs) else [UNSCORED_NOTE]
    data = ", ".join(sorted({seed.data for run in runs for seed in run.each_seed}))
    charted = [run for run in runs if run.key("zsl") in run.metrics]
    section = Section.of(
        f"{data} ({first.fingerprint[:12]}), {first.scored_on}",
        lines,
        notes + legend(runs),
        figures=_figures(runs) if with_figures else {},
        chart=partial(ranking_chart, charted) if charted else None,
        caption=f"Results on {data}. {how_scored(runs)}" + INTERVAL_CAPTION * intervals,
        label=f"{data} {first.scored_on}",
        unpublished=["run", "seeds"],
        is_working=all(run.is_trial for run in runs),
    )
    return section, records


def _keys(run: RunResult, chosen: Sequence[str]) -> dict[str, str]:
    """Each column's metric."""
    keys = {name: run.key(name) for name in chosen or METRICS}
    best = {f"{name}, best on test": f"oracle/{name}" for name in MAIN_METRICS if name in keys}
    return keys | ({} if chosen else {"prior/tv": "prior/tv"}) | best


def _place(run: RunResult, metric: str) -> tuple[bool, float]:
    """The best first, but last if told of the unseen classes. Trials keep their search's order."""
    return was_told(run), 0 if run.is_trial else -run.metrics.get(metric, 0)


def _numbers(
    run: RunResult, metric: str, ends: Interval | None, standing: Mapping[str, float]
) -> Record:
    record = {"metric": metric, "mean": run.metrics[metric], "std": run.std.get(metric, nan)}
    record |= {"low": ends.low, "high": ends.high} if ends else {}
    keys = {"mean_over_data": f"mean/{metric}", "mean_rank": f"rank/{metric}"}
    return record | {column: standing[key] for column, key in keys.items() if key in standing}


def _bracketed(text: str, ends: Interval | None) -> str:
    """A bold cell stays so."""
    return type(text)(f"{text} [{ends.low:.1f}, {ends.high:.1f}]") if ends else text


def _intervals(result: RunResult) -> dict[str, Interval]:
    # A trial's folds have different samples, so no one bootstrap.
    if result.over_folds:
        return {}
    frames = [run.predictions() for run in result.each_seed]
    return {} if frames[0].empty else bootstrap(lined_up(frames))


def _figures(rows: Sequence[RunResult]) -> dict[str, Mapping[str, bytes]]:
    """Each row's first seed's. Trials all show their search's."""
    seeds = (row.each_seed[0] for row in rows)
    shown = {str(run.study) if run.is_trial else run.name: run for run in seeds}
    return {name: drawn for name, run in shown.items() if (drawn := run.figures())}
