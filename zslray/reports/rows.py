"""Which runs belong in one row of a table."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from zslray.methods.config import Config
from zslray.methods.descriptions import built_in
from zslray.reports.marks import marks
from zslray.reports.result import RunResult, mean_result, settings_text

# They change when a run is scored or saved, and never its result.
BOOKKEEPING = ("eval_every", "checkpoint_seconds")


@dataclass(frozen=True)
class Row:
    """A row of a main table."""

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


def over_seeds(results: Sequence[RunResult]) -> list[RunResult]:
    """Runs that differ in their seeds alone give one mean. Every run is in one."""
    groups = defaultdict[tuple[str, str], list[RunResult]](list)
    for run in results:
        # As text, which is how MLflow keeps them.
        settings = {k: str(v) for k, v in deciding(run).items()}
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
    every = ([row[seed] for seed in sorted(row)] for alike in rows.values() for row in alike)
    return [mean_result(", ".join(sorted({r.group or r.name for r in rs})), rs) for rs in every]


def over_data(results: Mapping[str, Sequence[RunResult]]) -> list[Row]:
    """From each data set's means over seeds, the rows of a main table.

    Papers tune a method for each data set. So its runs share a row unless their pools or marks
    differ, or a setting does that also has several values on one data set. Of runs that were
    repeated, the one with the most seeds stands.
    """

    def family(run: RunResult) -> tuple[str, ...]:
        return run.method, *marks(run, without=["refit", "fine-tuned"])

    apart = defaultdict[tuple[str, ...], set[str]](set)
    for runs in results.values():
        for key in set(map(family, runs)):
            apart[key] |= set(differing([run for run in runs if family(run) == key]))
    rows: dict[tuple[str, ...], Row] = {}
    for data, runs in results.items():
        for run in sorted(runs, key=lambda run: -len(run.runs)):
            own = {key: deciding(run).get(key) for key in sorted(apart[family(run)])}
            place = (*family(run), *map(str, own.values()))
            rows.setdefault(place, Row(run.method, own)).results.setdefault(data, run)
    return list(rows.values())


def differing(runs: Sequence[RunResult]) -> list[str]:
    """The settings that these runs of one method do not all share."""
    settings = list(map(deciding, runs))
    keys = sorted({key for own in settings for key in own})
    return [key for key in keys if len({str(own.get(key)) for own in settings}) > 1]


def deciding(run: RunResult) -> dict[str, Any]:
    """The settings that decide the result. An earlier release's run gets those added since."""
    described = built_in().get(run.method)
    added = described["before_added"] if described else Config.with_added({})
    return {k: v for k, v in (added | run.settings).items() if k not in BOOKKEEPING}
