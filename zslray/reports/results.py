"""Finished runs as a table of means over seeds."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from zslray.experiment.scoring import METRICS
from zslray.reports.document import Report, Section

MARKS = {
    "oracle prior": "The method was given the pool's true class shares.",
    "pool=unseen": "The method was told which samples are unseen, which flatters harmonic.",
    "pool=mixed": "The method learnt from unlabelled samples of seen and unseen classes.",
    "refit": "Scored from another run's weights, with settings applied after its training.",
}
ORACLE_NOTE = (
    "Best on test is an oracle figure: each metric's best test score over the scored rounds."
)
DECIMALS = {"prior/tv": 3, "time/seconds": 0, "memory/peak_gb": 2}
# They change when a run is scored or saved, and never its result.
BOOKKEEPING = ("eval_every", "checkpoint_seconds")


@dataclass(frozen=True)
class Result:
    """What a report needs of one run."""

    id: str
    name: str
    method: str
    data: str
    fingerprint: str
    seed: int
    scored_on: str
    """`test`, or which validation samples."""
    settings: Mapping[str, str]
    metrics: Mapping[str, float]
    refitted: bool


Figures = Callable[[Result], Mapping[str, Mapping[str, bytes]]]
"""Gives the PNG files that go with a result, by their run and then by name."""


def marks(settings: Mapping[str, Any], refitted: bool) -> list[str]:
    """Those of MARKS that apply to a run."""
    pool = settings["pool"]
    oracle = pool != "none" and settings.get("prior") == "oracle"
    applies = {"oracle prior": oracle, f"pool={pool}": True, "refit": refitted}
    return [mark for mark in MARKS if applies.get(mark)]


def legend(used: Sequence[str]) -> list[str]:
    return [f"{mark}: {meaning}" for mark, meaning in MARKS.items() if mark in used]


def spread(runs: Sequence[Mapping[str, float]], key: str) -> tuple[float, float]:
    """A metric's mean and sample standard deviation, or NaN unless every run has it."""
    values = pd.Series([metrics.get(key) for metrics in runs], dtype=float)
    return values.mean(skipna=False), values.std(skipna=False)


def mean_text(metric: str, mean: float, deviation: float | None = None) -> str:
    shown = [value for value in (mean, deviation) if pd.notna(value)]
    return " ± ".join(f"{value:.{DECIMALS.get(metric, 1)}f}" for value in shown)


def results_report(results: Sequence[Result], figures_of: Figures | None = None) -> Report:
    """A table for each data fingerprint and split, so only what compares stands together."""
    tables: dict[tuple[str, str, str], dict[str, dict[int, Result]]] = {}
    data: dict[str, str] = {}
    for result in results:
        settings = {k: v for k, v in result.settings.items() if k not in BOOKKEEPING}
        row = json.dumps([result.method, settings, result.refitted], sort_keys=True)
        name = data.setdefault(result.fingerprint, result.data)
        rows = tables.setdefault((name, result.fingerprint, result.scored_on), {})
        # A seed that was run twice is one sample of the spread, not two.
        rows.setdefault(row, {}).setdefault(result.seed, result)
    sections, records, names = [], [], []
    for key in sorted(tables):
        groups = [[seeds[s] for s in sorted(seeds)] for seeds in tables[key].values()]
        section, numbers = _section(groups, figures_of)
        sections.append(section)
        records += numbers
        names += [result.name for group in groups for result in group]
    return Report("Results", pd.DataFrame(records), tuple(names), sections)


def _section(
    groups: list[list[Result]], figures_of: Figures | None
) -> tuple[Section, list[dict[str, Any]]]:
    """Each group is one row: the same settings under several seeds."""
    first = groups[0][0]
    split = "test" if first.scored_on == "test" else "val"
    columns = {name: f"{split}/{name}" for name in METRICS} | {"prior/tv": "prior/tv"}
    columns |= {f"{name}, best on test": f"oracle/{name}" for name in ("zsl", "harmonic")}

    def place(group: list[Result]) -> tuple[bool, float]:
        """Rows with an oracle prior go below the others, so they never top a table."""
        score = sum(run.metrics.get(f"{split}/zsl", 0) for run in group) / len(group)
        return "oracle prior" in marks(group[0].settings, False), -score

    rows, records, used = [], [], []
    figures: dict[str, Mapping[str, bytes]] = {}
    for group in sorted(groups, key=place):
        run = group[0]
        used += (marked := marks(run.settings, run.refitted))
        about = {
            "run": run.name + (f" and {len(group) - 1} more" if len(group) > 1 else ""),
            "method": run.method,
            "settings": _distinctive(run, [other[0] for other in groups]),
            "seeds": str(len(group)),
        }
        values = {key: spread([r.metrics for r in group], key) for key in columns.values()}
        cells = {column: mean_text(key, *values[key]) for column, key in columns.items()}
        rows.append(about | cells | {"marks": ", ".join(marked)})
        where = {"data": run.data, "fingerprint": run.fingerprint, "scored_on": run.scored_on}
        record = where | about | {"seeds": len(group), "marks": ", ".join(marked)}
        records += [
            record | {"metric": key, "mean": mean, "std": deviation}
            for key, (mean, deviation) in values.items()
            if pd.notna(mean)
        ]
        figures |= figures_of(run) if figures_of else {}

    notes = ["Per-class mean top-1 accuracy in percent; mean ± standard deviation over seeds."]
    notes += [ORACLE_NOTE for record in records if str(record["metric"]).startswith("oracle/")]
    data = ", ".join(sorted({run.data for group in groups for run in group}))
    title = f"{data} ({first.fingerprint[:12]}), {first.scored_on}"
    return Section.of(title, rows, notes + legend(used), figures), records


def _distinctive(run: Result, others: Sequence[Result]) -> str:
    """The settings in which a method's rows differ. The pool is among the marks."""
    peers = [other.settings for other in others if other.method == run.method]
    return ", ".join(
        f"{name}={value}"
        for name, value in sorted(run.settings.items())
        if name not in ("pool", *BOOKKEEPING) and any(peer.get(name) != value for peer in peers)
    )
