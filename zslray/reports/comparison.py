"""The difference between two results, and whether it is more than chance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zslray.data.names import fold
from zslray.errors import InputError
from zslray.experiment.bootstrap import Interval, bootstrap, lined_up, mean_interval
from zslray.experiment.truth import DRAWS, METRICS, scores
from zslray.reports.document import Report, Section
from zslray.reports.marks import legend, marks, where
from zslray.reports.result import MAIN_METRICS, RunResult
from zslray.reports.truth import has_truth

SHOWN_CLASSES = 5
ENDS = ("difference", "low", "high")
CLASS_NOTE = "Accuracy among the unseen classes for an unseen class, and among all for a seen one."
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
    keys = {a.key(name): found for name, found in intervals.items()}
    table = _table((key, a.metrics[key], b.metrics[key], found) for key, found in keys.items())
    classes = pd.DataFrame({"a": _by_class(mine), "b": _by_class(theirs)})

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
    main = Section.of(f"{a.data}, {a.scored_on}", _cells(table), notes + legend([a, b]))
    return _of_two(a, b, table, main, classes, [CLASS_NOTE])


def over_data(names: Sequence[str], pairs: Sequence[tuple[RunResult, RunResult]]) -> Comparison:
    """The mean difference over several data sets, each of which counts alike."""
    parts = [(a.data, comparison(a, b)) for a, b in pairs]
    by_data, classes = (
        pd.concat([getattr(part, key).assign(data=data) for data, part in parts], ignore_index=True)
        for key in ("table", "classes")
    )
    rows, ahead = [], []
    for metric, own in by_data.groupby("metric", sort=False):
        found = mean_interval([Interval(*ends) for ends in own[[*ENDS]].to_numpy()])
        rows.append((metric, own["a"].mean(), own["b"].mean(), found))
        ahead.append(f"{(own['difference'] > 0).sum()} of {len(own)}")
    table, (mine, theirs) = _table(rows), zip(*pairs, strict=True)
    notes = [_about("A", names[0], mine), _about("B", names[1], theirs), OVER_DATA_NOTE]
    means = _cells(table).assign(**{"A is ahead on": ahead})
    each = _cells(by_data[by_data["metric"].isin(map(mine[0].key, MAIN_METRICS))])
    title = f"The mean of {len(pairs)} data sets, {mine[0].scored_on}"
    sections = [
        Section.of(title, means, notes + legend(mine + theirs)),
        Section.of("Each data set", each, ["Each interval is from a paired bootstrap."]),
    ]
    runs = tuple(name for _, part in parts for name in part.runs)
    return Comparison(" against ".join(names), table, runs, sections, _ranked(classes), by_data)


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
    classes = 100 * right.groupby(mine["class"]).mean()
    notes = [f"A is {a.name}, and B is {b.name}.", "The 95% interval is from a paired bootstrap."]
    title = f"Against your labels, on the {len(mine):,} samples that neither learnt from"
    return _of_two(a, b, table, Section.of(title, _cells(table), notes), classes, [])


def _by_class(frames: Sequence[pd.DataFrame]) -> pd.Series:
    """An unseen class is chosen among the unseen ones, and a seen class among all."""
    every = pd.concat(frames)
    right = every["zsl"].where(every["unseen"], every["generalised"]) == every["class"]
    return 100 * right.groupby([every["class"], every["unseen"]]).mean()


def _of_two(
    a: RunResult,
    b: RunResult,
    table: pd.DataFrame,
    main: Section,
    classes: pd.DataFrame,
    class_notes: Sequence[str],
) -> Comparison:
    """The main section is followed by the classes that moved most."""
    classes, sections = _ranked(classes.reset_index()), [main]
    gained, lost = classes[classes["difference"] > 0], classes[classes["difference"] < 0][::-1]
    for title, rows in (("Classes that gained most", gained), ("Classes that lost most", lost)):
        if len(rows):
            sections.append(Section.of(title, _cells(rows.head(SHOWN_CLASSES)), class_notes))
    names = tuple(run.name for side in (a, b) for run in side.each_seed)
    return Comparison(f"{a.name} against {b.name}", table, names, sections, classes)


def _table(rows: Iterable[tuple[str, float, float, Interval]]) -> pd.DataFrame:
    numbers = [(metric, a, b, found.value, found.low, found.high) for metric, a, b, found in rows]
    return pd.DataFrame(numbers, columns=["metric", "a", "b", *ENDS])


def _ranked(classes: pd.DataFrame) -> pd.DataFrame:
    classes["difference"] = classes["a"] - classes["b"]
    return classes.sort_values("difference", ascending=False, kind="stable", ignore_index=True)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """A table of metrics or of classes, as text."""
    cells, signed = table.filter(["data", "metric", "class"]), "{:+.1f}".format
    if "unseen" in table:
        cells["kind"] = np.where(table["unseen"], "unseen", "seen")
    cells[["A", "B"]] = table[["a", "b"]].map("{:.1f}".format)
    cells["A − B"] = table["difference"].map(signed)
    if "low" in table:
        cells["95% interval"] = table["low"].map(signed) + " to " + table["high"].map(signed)
        a_is_higher, is_error = table["low"] > 0, table["metric"].str.contains("error")
        cells["verdict"] = np.where(a_is_higher != is_error, "A is better", "B is better")
        cells.loc[(table["low"] <= 0) & (table["high"] >= 0), "verdict"] = "not separated"
    return cells
