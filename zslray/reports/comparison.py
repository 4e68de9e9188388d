"""The difference between two results, and whether it is more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from zslray.errors import InputError
from zslray.experiment.bootstrap import bootstrap
from zslray.reports.document import Report, Section
from zslray.reports.result import RunResult
from zslray.reports.results import legend, marks

SHOWN_CLASSES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """A report of A minus B. `table` has a row for each metric."""

    metrics: dict[str, dict[str, float]]
    """Each metric's `difference`, with the `low` and `high` ends of its 95% interval."""
    classes: pd.DataFrame
    """Each class's accuracy under `a` and `b`, and the `difference`; the largest gain first."""


def comparison(a: RunResult, b: RunResult) -> Comparison:
    if a.fingerprint != b.fingerprint:
        raise InputError(
            f"{a.name} and {b.name} were scored on different data: {a.data} "
            f"({a.fingerprint[:12]}) and {b.data} ({b.fingerprint[:12]})."
        )
    if a.scored_on != b.scored_on:
        raise InputError(
            f"{a.name} and {b.name} were scored on different splits: {a.scored_on}; {b.scored_on}."
        )
    mine, theirs = ([run.predictions() for run in side.runs or [side]] for side in (a, b))
    if not all(frame["class"].equals(mine[0]["class"]) for frame in (*mine, *theirs)):
        raise InputError(f"{a.name} and {b.name} were scored on different samples.")
    if mine[0].empty:
        raise InputError(f"{a.data} has no labelled test samples. Train both with --validate.")

    split = "test" if a.scored_on == "test" else "val"
    metrics = {
        f"{split}/{name}": {"difference": found.value, "low": found.low, "high": found.high}
        for name, found in bootstrap(mine, theirs).items()
    }
    rows = [{"metric": k, "a": a.metrics[k], "b": b.metrics[k]} | v for k, v in metrics.items()]
    classes = pd.DataFrame({"a": _by_class(mine), "b": _by_class(theirs)}).reset_index()
    classes["difference"] = classes["a"] - classes["b"]
    classes = classes.sort_values("difference", ascending=False, kind="stable", ignore_index=True)

    used = [mark for side in (a, b) for mark in marks(side.settings, side.refitted)]
    notes = [
        f"{letter} is {side.name}: "
        + ", ".join([_seeds(side), *marks(side.settings, side.refitted)])
        + "."
        for letter, side in zip("AB", (a, b), strict=True)
    ]
    notes.append("The 95% interval is from a paired bootstrap over classes, samples and seeds.")
    if not (a.runs and b.runs):
        notes.append("One seed says nothing of the spread over seeds: train with --seeds 3.")
    sections = [
        Section.of(f"{a.data}, {a.scored_on}", list(map(_line, rows)), notes + legend(used))
    ]
    sections += _class_sections(classes)
    names = tuple(run.name for side in (a, b) for run in side.runs or [side])
    title = f"{a.name} against {b.name}"
    return Comparison(title, pd.DataFrame(rows), names, sections, metrics, classes)


def _seeds(result: RunResult) -> str:
    return f"{len(result.runs)} seeds" if result.runs else "one seed"


def _line(row: dict[str, Any]) -> dict[str, str]:
    low, high = row["low"], row["high"]
    return {
        "metric": str(row["metric"]),
        "A": f"{row['a']:.1f}",
        "B": f"{row['b']:.1f}",
        "A − B": f"{row['difference']:+.1f}",
        "95% interval": f"{low:+.1f} to {high:+.1f}",
        "verdict": "A is better" if low > 0 else "B is better" if high < 0 else "not separated",
    }


def _by_class(frames: Sequence[pd.DataFrame]) -> pd.Series:
    """An unseen class is chosen among the unseen ones, and a seen class among all."""
    every = pd.concat(frames)
    right = every["zsl"].where(every["unseen"], every["generalised"]) == every["class"]
    return 100 * right.groupby([every["class"], every["unseen"]]).mean()


def _class_sections(classes: pd.DataFrame) -> list[Section]:
    note = "Accuracy among the unseen classes for an unseen class, and among all for a seen one."
    moved = {
        "Classes that gained most": classes[classes["difference"] > 0],
        "Classes that lost most": classes[classes["difference"] < 0][::-1],
    }
    return [
        Section.of(
            title,
            [
                {
                    "class": row["class"],
                    "kind": "unseen" if row["unseen"] else "seen",
                    "A": f"{row['a']:.1f}",
                    "B": f"{row['b']:.1f}",
                    "A − B": f"{row['difference']:+.1f}",
                }
                for row in rows.head(SHOWN_CLASSES).to_dict("records")
            ],
            [note],
        )
        for title, rows in moved.items()
        if len(rows)
    ]
