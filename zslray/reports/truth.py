"""Runs that were scored against their user's labels, as sections of a report."""

from collections.abc import Mapping, Sequence
from math import floor
from typing import Any

import pandas as pd

from zslray.experiment.truth import METRICS
from zslray.reports.document import Section
from zslray.reports.result import RunResult

CONFUSIONS = 10
NOTE = "In percent, with 95% intervals. They hold if the labelled samples are a random choice."


def has_truth(result: RunResult) -> bool:
    return METRICS[0] in result.metrics


def truth_sections(results: Sequence[RunResult]) -> tuple[list[Section], list[dict[str, Any]]]:
    """The runs' scores, and their numbers. A single run also gets its details."""
    rows, records = [], []
    for run in results:
        tables = run.tables()
        about = {"run": run.name, "method": run.method, "data": run.data}
        row = about | {"samples": f"{len(tables['truth-samples']):,}"}
        for metric, value, low, high in tables["truth-scores"].to_numpy():
            row[metric.removeprefix("truth/")] = _interval(value, low, high)
            numbers = {"metric": metric, "mean": value, "low": low, "high": high}
            records.append(about | {"scored_on": "truth", "seeds": 1} | numbers)
        rows.append(row)
    sections = [Section.of("Against your labels", rows, [NOTE])]
    return sections + (_details(tables) if len(results) == 1 else []), records


def _details(tables: Mapping[str, pd.DataFrame]) -> list[Section]:
    classes = [
        {"class": row["class"], "samples": f"{row['samples']:,}", "given": f"{row['given']:,}"}
        | {k: _interval(row[k], row[f"{k}_low"], row[f"{k}_high"]) for k in ("precision", "recall")}
        for row in tables["truth-classes"].to_dict("records")
    ]
    confusions = [
        {"class": true, "taken for": predicted, "samples": f"{count:,}"}
        for true, predicted, count in tables["truth-confusions"].head(CONFUSIONS).to_numpy()
    ]
    thresholds = [
        {
            "wanted": f"{wanted:g}",
            # Rounded down, so that the printed number keeps the sample that set it.
            "probability from": f"{floor(least * 1e4) / 1e4:.4f}" if kept > 0 else "not reached",
            "kept": f"{kept:.1f}" if kept > 0 else "",
            "precision": _interval(*precision),
        }
        for wanted, least, kept, *precision in tables["truth-thresholds"].to_numpy()
    ]
    chosen = "A threshold is chosen on these labels, so other samples may fall a little short."
    parts: dict[str, tuple[list[dict[str, str]], list[str]]] = {
        "Classes": (classes, []),
        "Commonest confusions": (confusions, []),
        "Thresholds for a precision": (thresholds, [chosen]),
    }
    return [Section.of(title, rows, notes) for title, (rows, notes) in parts.items() if rows]


def _interval(value: float, low: float, high: float) -> str:
    return "" if pd.isna(value) else f"{value:.1f} [{low:.1f}, {high:.1f}]"
