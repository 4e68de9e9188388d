"""Finished runs as a table of means over seeds."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from zslray.experiment.bootstrap import bootstrap, lined_up
from zslray.experiment.spec import METRICS
from zslray.methods.config import Config
from zslray.methods.descriptions import built_in
from zslray.reports.document import Report, Section
from zslray.reports.result import RunResult, mean_text, short
from zslray.reports.truth import has_truth, truth_sections

MARKS = {
    "oracle prior": "The method was given the pool's true class shares.",
    "pool=unseen": "The method was told which samples are unseen, which flatters harmonic.",
    "pool=mixed": "The method learnt from unlabelled samples of seen and unseen classes.",
    "shots": "The method was given labelled samples of unseen classes, which were not scored.",
    "fine-tuned": "The features' backbone was tuned on images of the seen classes.",
    "refit": "Scored from another run's weights, with settings applied after its training.",
}
ACCURACY_NOTE = "Per-class mean top-1 accuracy in percent; mean ± standard deviation over seeds."
MEANINGS = {
    "zsl": "Accuracy on unseen classes, when only those can be chosen.",
    "unseen": "Accuracy on unseen classes, when any class can be chosen.",
    "seen": "Accuracy on seen classes, when any class can be chosen.",
    "harmonic": "The harmonic mean of seen and unseen, which is high only if both are.",
    "ausuc": "The area under the curve of unseen against seen, over every margin between them.",
    "prior/tv": "How far the estimated class shares are from the true ones, from 0 to 1.",
}
ORACLE_NOTE = (
    "Best on test is an oracle figure: each metric's best test score over the scored rounds."
)
INTERVAL_NOTE = "In brackets, a 95% interval from a bootstrap over classes, samples and seeds."
# They change when a run is scored or saved, and never its result.
BOOKKEEPING = ("eval_every", "checkpoint_seconds")


def marks(settings: Mapping[str, Any], refitted: bool) -> list[str]:
    """Those of MARKS that apply to a run."""
    pool = settings["pool"]
    oracle = pool != "none" and settings.get("prior") == "oracle"
    applies = {"oracle prior": oracle, f"pool={pool}": True, "refit": refitted}
    applies["shots"] = str(settings.get("shots", 0)) != "0"
    applies["fine-tuned"] = "tuned" in settings
    return [mark for mark in MARKS if applies.get(mark)]


def was_told(run: RunResult) -> bool:
    """Whether it had the unseen classes' labels or true shares, which others had to do without."""
    return not {"oracle prior", "shots"}.isdisjoint(marks(run.settings, False))


def legend(used: Sequence[str]) -> list[str]:
    return [f"{mark}: {meaning}" for mark, meaning in MARKS.items() if mark in used]


def spread(runs: Sequence[Mapping[str, float]], key: str) -> tuple[float, float]:
    """A metric's mean and sample standard deviation, or NaN unless every run has it."""
    values = pd.Series([metrics.get(key) for metrics in runs], dtype=float)
    return values.mean(skipna=False), values.std(skipna=False)


def rows_of(results: Sequence[RunResult]) -> list[list[RunResult]]:
    """Runs that differ in their seeds alone are one row. Every run is in one."""
    groups = defaultdict[tuple[str, str], list[RunResult]](list)
    for run in results:
        # As text, which is how MLflow keeps them.
        settings = {k: str(v) for k, v in _settings(run).items()}
        about = [run.fingerprint, run.scored_on, run.method, settings, run.refitted]
        groups[json.dumps(about, sort_keys=True), run.group or run.name].append(run)
    rows: dict[str, list[dict[int, RunResult]]] = {}
    for (key, _), runs in groups.items():
        alike, seeds = rows.setdefault(key, []), {run.seed for run in runs}
        free = [row for row in alike if seeds.isdisjoint(row)]
        for run in runs:
            # A seed that was run twice is no second sample of the spread.
            if not (row := next((row for row in free if run.seed not in row), {})):
                alike.append(row)
                free.append(row)
            row[run.seed] = run
    return [[row[seed] for seed in sorted(row)] for alike in rows.values() for row in alike]


def _settings(run: RunResult) -> dict[str, Any]:
    """Those that decide the result. An earlier release's run gets those that were added since."""
    added = (
        built_in()[run.method]["before_added"]
        if run.method in built_in()
        else Config.with_added({})
    )
    return {k: v for k, v in (added | run.settings).items() if k not in BOOKKEEPING}


def results_report(
    results: Sequence[RunResult], *, figures: bool = False, intervals: bool = False
) -> Report:
    """A table for each data fingerprint and split, so only what compares stands together."""
    tables: dict[tuple[str, str, str], list[list[RunResult]]] = {}
    data: dict[str, str] = {}
    scored = list(filter(has_truth, results))
    # A run of `label` has no test split, so its labels are all that there is to show.
    tested = [
        r
        for r in results
        if not has_truth(r) or any("/zsl" in k or "/seen" in k for k in r.metrics)
    ]
    for row in rows_of(tested):
        name = data.setdefault(row[0].fingerprint, row[0].data)
        tables.setdefault((name, row[0].fingerprint, row[0].scored_on), []).append(row)
    sections, records, names = [], [], []
    for key in sorted(tables):
        section, numbers = _section(tables[key], figures, intervals)
        sections.append(section)
        records += numbers
        names += [result.name for group in tables[key] for result in group]
    if scored:
        more, numbers = truth_sections(scored)
        sections, records = sections + more, records + numbers
        names += [result.name for result in scored if result.name not in names]
    return Report("Results", pd.DataFrame(records), tuple(names), sections)


def _section(
    groups: list[list[RunResult]], with_figures: bool, intervals: bool
) -> tuple[Section, list[dict[str, Any]]]:
    """Each group is one row: the same settings under several seeds."""
    first = groups[0][0]
    split = "test" if first.scored_on == "test" else "val"
    columns = {name: f"{split}/{name}" for name in METRICS} | {"prior/tv": "prior/tv"}
    columns |= {f"{name}, best on test": f"oracle/{name}" for name in ("zsl", "harmonic")}

    def place(group: list[RunResult]) -> tuple[bool, float]:
        """Rows that were told about the unseen classes go below the others."""
        score = sum(run.metrics.get(f"{split}/zsl", 0) for run in group) / len(group)
        return was_told(group[0]), -score

    rows, records, used, bars = [], [], [], []
    figures: dict[str, Mapping[str, bytes]] = {}
    for group in sorted(groups, key=place):
        run = group[0]
        used += (marked := marks(run.settings, run.refitted))
        about = {
            "run": _group_name(group),
            "method": run.method,
            "settings": _distinctive(run, [other[0] for other in groups]),
            "seeds": str(len(group)),
        }
        values = {key: spread([r.metrics for r in group], key) for key in columns.values()}
        cells = {column: mean_text(key, *values[key]) for column, key in columns.items()}
        ends = _intervals(group) if intervals else {}
        for column, (low, high) in ends.items():
            cells[column] += f" [{low:.1f}, {high:.1f}]"
        rows.append(about | cells | {"marks": ", ".join(marked)})
        if pd.notna(values[columns["zsl"]][0]):
            beside = [run.method] * (run.method not in about["run"]) + marked
            scores = {name: values[columns[name]] for name in ("zsl", "harmonic")}
            bars.append((about["run"], ", ".join(beside), scores))
        where = {"data": run.data, "fingerprint": run.fingerprint, "scored_on": run.scored_on}
        record = where | about | {"seeds": len(group), "marks": ", ".join(marked)}
        for column, key in columns.items():
            if pd.notna(values[key][0]):
                numbers = dict(zip(("mean", "std"), values[key], strict=True))
                numbers |= dict(zip(("low", "high"), ends.get(column, ()), strict=False))
                records.append(record | {"metric": key} | numbers)
        if not any(pd.notna(mean) for mean, _ in values.values()):
            records.append(record | {"metric": None, "mean": None, "std": None})
        if with_figures and (drawn := run.figures()):
            # Trials all show their search's figures.
            figures[run.study if "history" in drawn and run.study else run.name] = drawn

    notes = [ACCURACY_NOTE, *([INTERVAL_NOTE] if intervals else [])]
    notes += [f"{name}: {text}" for name, text in MEANINGS.items() if any(r[name] for r in rows)]
    notes += [ORACLE_NOTE for record in records if str(record["metric"]).startswith("oracle/")]
    data = ", ".join(sorted({run.data for group in groups for run in group}))
    title = f"{data} ({first.fingerprint[:12]}), {first.scored_on}"

    def chart() -> bytes:
        from zslray.reports.ranking import ranking_png

        return ranking_png(bars)

    if not any(record["metric"] for record in records):
        notes = ["There are no test labels. To score a run: zslray evaluate RUN --truth FILE"]
    section = Section.of(title, rows, notes + legend(used), figures, chart if bars else None)
    fair = [group for group in sorted(groups, key=place) if not place(group)[0]]
    return replace(section, best=best_cells([[r.metrics for r in g] for g in fair], split)), records


def best_cells(rows: Sequence[Sequence[Mapping[str, float]]], split: str) -> set[tuple[int, str]]:
    """By row and metric, the highest means as they are printed. Each row is its seeds' metrics."""
    means = [{name: spread(row, f"{split}/{name}")[0] for name in METRICS} for row in rows]
    table = pd.DataFrame(means, columns=list(METRICS)).round(1)
    best = (table == table.max()) & (table.count() > 1)
    return {(row, name) for name in METRICS for row in best.index[best[name]]}


def _group_name(group: Sequence[RunResult]) -> str:
    names = {run.group or run.name for run in group}
    return group[0].name if len(group) == 1 else ", ".join(sorted(names))


def _intervals(group: Sequence[RunResult]) -> dict[str, tuple[float, float]]:
    # A trial's folds have different samples, so no one bootstrap.
    if "the mean over" in group[0].scored_on:
        return {}
    frames = [run.predictions() for run in group]
    found = {} if frames[0].empty else bootstrap(lined_up(frames))
    return {name: (interval.low, interval.high) for name, interval in found.items()}


def _distinctive(run: RunResult, others: Sequence[RunResult]) -> str:
    """The settings in which a method's rows differ. The pool is among the marks."""
    peers = [_settings(other) for other in others if other.method == run.method]
    return ", ".join(
        f"{name}={short(value)}"
        for name, value in sorted(_settings(run).items())
        if name != "pool" and any(str(peer.get(name)) != str(value) for peer in peers)
    )
