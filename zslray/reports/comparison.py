"""The difference between two results, and whether it is more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.names import fold
from zslray.errors import InputError
from zslray.experiment.bootstrap import Interval, bootstrap, lined_up, mean_interval
from zslray.experiment.truth import DRAWS, METRICS, scores
from zslray.reports.columns import MAIN_METRICS
from zslray.reports.document import Report, Section
from zslray.reports.marks import legend, marks, where
from zslray.reports.result import RunResult
from zslray.reports.truth import has_truth

SHOWN_CLASSES = 5
KINDS: dict[object, str] = {False: "seen", True: "unseen"}
ENDS = ("difference", "low", "high")
OVER_DATA_NOTE = (
    "The 95% interval is for other data sets like these: Student's t over their differences, "
    "and never narrower than their own intervals allow."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """A report of A minus B. `table` has a row for each metric."""

    classes: pd.DataFrame
    """Each class's accuracy under `a` and `b`, and the `difference`; the largest gain first."""
    by_data: pd.DataFrame | None = None
    """If it is over several data sets, each one's own `table`, with the column `data`."""

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """Each metric's `difference`, with the `low` and `high` ends of its 95% interval."""
        return dict(self.table.set_index("metric")[[*ENDS]].to_dict("index"))


def comparison(a: RunResult, b: RunResult) -> Comparison:
    tested = a.is_scored and b.is_scored
    if has_truth(a) and has_truth(b) and not (tested and a.fingerprint == b.fingerprint):
        return _against_truth(a, b)
    if not tested and "names" in (a.method, b.method):
        run = b.name if has_truth(a) else a.name
        raise InputError(f"{run} has no scores yet. Give it yours: zslray evaluate {run} --truth F")
    if a.fingerprint != b.fingerprint:
        raise InputError(
            f"{a.name} and {b.name} were scored on different data: {a.data} "
            f"({a.fingerprint[:12]}) and {b.data} ({b.fingerprint[:12]})."
        )
    if a.scored_on != b.scored_on:
        raise InputError(
            f"{a.name} and {b.name} were scored on different splits: {a.scored_on}; {b.scored_on}."
        )
    sides = [sorted(side.each_seed, key=lambda run: run.seed) for side in (a, b)]
    paired = [run.seed for run in sides[0]] == [run.seed for run in sides[1]]
    frames = lined_up([run.predictions() for side in sides for run in side])
    mine, theirs = frames[: len(sides[0])], frames[len(sides[0]) :]
    if not all(frame["class"].equals(mine[0]["class"]) for frame in frames):
        raise InputError(f"{a.name} and {b.name} were scored on different samples.")
    if mine[0].empty:
        raise InputError(f"{a.data} has no labelled test samples. Train both with --validate.")

    intervals = bootstrap(mine, theirs, paired=paired)
    rows = [
        _row(a.key(k), a.metrics[a.key(k)], b.metrics[a.key(k)], v) for k, v in intervals.items()
    ]
    classes = _ranked(pd.DataFrame({"a": _by_class(mine), "b": _by_class(theirs)}).reset_index())

    notes = [_about("A", a.name, [a]), _about("B", b.name, [b])]
    seeds = "classes, samples and seeds" if paired else "classes and samples. The seeds differ"
    notes.append(f"The 95% interval is from a bootstrap that pairs {seeds}.")
    notes += [
        f"About {found.seeds_needed} seeds a side would separate this difference in {name}."
        for name, found in intervals.items()
        if found.seeds_needed
    ]
    if not (a.runs and b.runs):
        notes.append("One seed says nothing of the spread over seeds: train with --seeds 3.")
    sections = [Section.of(f"{a.data}, {a.scored_on}", map(_line, rows), notes + legend([a, b]))]
    note = "Accuracy among the unseen classes for an unseen class, and among all for a seen one."
    sections += _class_sections(classes, [note])
    names = tuple(run.name for side in (a, b) for run in side.each_seed)
    title = f"{a.name} against {b.name}"
    return Comparison(title, pd.DataFrame(rows), names, sections, classes)


def over_data(names: Sequence[str], pairs: Sequence[tuple[RunResult, RunResult]]) -> Comparison:
    """The mean difference over several data sets, each of which counts alike."""
    parts = [(a.data, comparison(a, b)) for a, b in pairs]
    by_data, classes = (
        pd.concat([getattr(part, key).assign(data=data) for data, part in parts], ignore_index=True)
        for key in ("table", "classes")
    )
    rows, lines = [], []
    for metric, own in by_data.groupby("metric", sort=False):
        found = mean_interval([Interval(*ends) for ends in own[[*ENDS]].to_numpy()])
        rows.append(_row(metric, own["a"].mean(), own["b"].mean(), found))
        ahead = f"{(own['difference'] > 0).sum()} of {len(own)}"
        lines.append(_line(rows[-1]) | {"A is ahead on": ahead})
    mine, theirs = zip(*pairs, strict=True)
    notes = [_about("A", names[0], mine), _about("B", names[1], theirs), OVER_DATA_NOTE]
    notes += legend(mine + theirs)
    main = by_data[by_data["metric"].isin(map(pairs[0][0].key, MAIN_METRICS))]
    each = [{"data": row["data"]} | _line(row) for row in main.to_dict("records")]
    sections = [
        Section.of(f"The mean of {len(pairs)} data sets, {pairs[0][0].scored_on}", lines, notes),
        Section.of("Each data set", each, ["Each interval is from a paired bootstrap."]),
    ]
    runs = tuple(name for _, part in parts for name in part.runs)
    title = " against ".join(names)
    return Comparison(title, pd.DataFrame(rows), runs, sections, _ranked(classes), by_data)


def _row(metric: str, a: float, b: float, found: Interval) -> dict[str, Any]:
    ends = {"difference": found.value, "low": found.low, "high": found.high}
    return {"metric": metric, "a": a, "b": b} | ends


def _about(letter: str, name: str, runs: Sequence[RunResult]) -> str:
    seeds = dict.fromkeys(f"{len(run.runs)} seeds" if run.runs else "one seed" for run in runs)
    marked = where({run.data: [_with_count(mark, run) for mark in marks(run)] for run in runs})
    return f"{letter} is {name}: {', '.join(filter(None, [' or '.join(seeds), marked]))}."


def _with_count(mark: str, run: RunResult) -> str:
    return f"shots={run.settings['shots']}" if mark == "shots" else mark


def _against_truth(a: RunResult, b: RunResult) -> Comparison:
    """On the samples that both were scored on, known by their content."""
    if a.runs or b.runs:
        raise InputError("Labels compare single runs. Name one seed of each, such as NAME-seed0.")
    frames = [side.tables()["truth-samples"] for side in (a, b)]
    for at, frame in enumerate(frames):
        frames[at] = frame.set_index(["digest", frame.groupby("digest").cumcount()])
    mine, theirs = frames[0].align(frames[1], "inner", 0)
    if mine.empty:
        raise InputError(f"{a.name} and {b.name} have no scored sample in common.")
    if (differ := mine["class"].map(fold) != theirs["class"].map(fold)).any():
        raise InputError(
            f"{a.name} and {b.name} were scored against other labels, as for the sample "
            f"{mine['sample'][differ].iloc[0]}. Score both against the same."
        )
    one, other = (scores(frame, DRAWS) for frame in (mine, theirs))
    low, high = np.quantile((one - other)[1:], [0.025, 0.975], axis=0)
    table = pd.DataFrame({"metric": METRICS, "a": one[0], "b": other[0]})
    table = table.assign(difference=one[0] - other[0], low=low, high=high)
    sides = {"a": mine, "b": theirs}
    right = pd.DataFrame({k: frame["class"] == frame["predicted"] for k, frame in sides.items()})
    classes = _ranked((100 * right.groupby(mine["class"]).mean()).reset_index())
    notes = [f"A is {a.name}, and B is {b.name}.", "The 95% interval is from a paired bootstrap."]
    title = f"Against your labels, on the {len(mine):,} samples that neither learnt from"
    sections = [Section.of(title, map(_line, table.to_dict("records")), notes)]
    sections += _class_sections(classes, [])
    title = f"{a.name} against {b.name}"
    return Comparison(title, table, (a.name, b.name), sections, classes)


def _ranked(classes: pd.DataFrame) -> pd.DataFrame:
    classes["difference"] = classes["a"] - classes["b"]
    return classes.sort_values("difference", ascending=False, kind="stable", ignore_index=True)


def _scores(row: dict[str, Any]) -> dict[str, str]:
    return {"A": f"{row['a']:.1f}", "B": f"{row['b']:.1f}", "A − B": f"{row['difference']:+.1f}"}


def _line(row: dict[str, Any]) -> dict[str, str]:
    low, high = row["low"], row["high"]
    better = "BA" if "error" in row["metric"] else "AB"
    winner = better[0] if low > 0 else better[1] if high < 0 else None
    return {
        "metric": str(row["metric"]),
        **_scores(row),
        "95% interval": f"{low:+.1f} to {high:+.1f}",
        "verdict": f"{winner} is better" if winner else "not separated",
    }


def _by_class(frames: Sequence[pd.DataFrame]) -> pd.Series:
    """An unseen class is chosen among the unseen ones, and a seen class among all."""
    every = pd.concat(frames)
    right = every["zsl"].where(every["unseen"], every["generalised"]) == every["class"]
    return 100 * right.groupby([every["class"], every["unseen"]]).mean()


def _class_sections(classes: pd.DataFrame, notes: list[str]) -> list[Section]:
    moved = {
        "Classes that gained most": classes[classes["difference"] > 0],
        "Classes that lost most": classes[classes["difference"] < 0][::-1],
    }
    return [
        Section.of(title, map(_class_line, rows.head(SHOWN_CLASSES).to_dict("records")), notes)
        for title, rows in moved.items()
        if len(rows)
    ]


def _class_line(row: dict[str, Any]) -> dict[str, str]:
    return {"class": row["class"], "kind": KINDS.get(row.get("unseen"), "")} | _scores(row)
