"""A pool's class shares and counts, against the true ones, and the shares that a method assumed."""

from collections.abc import Iterable, Mapping

import pandas as pd
from matplotlib.figure import Figure

from zslray.experiment.record import Round
from zslray.reports.canvas import BLUE, GREY, ORANGE, ROW_INCHES, canvas, label, name_rows, tidy

LISTED = 25
COUNTED = 60
NAMED_LINES = 10
MOST_LINES = 200


def prior_table(
    prior: Mapping[str, float],
    truth: Mapping[str, float] | None,
    counts: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The columns `class`, `share` and, where the pool has labels, `true_share`.

    Given `counts`, the share is theirs, from `low` to `high`, and the method's own is `assumed`.
    """
    table = pd.DataFrame({"class": list(prior), "share": list(prior.values())})
    if counts is not None:
        found = counts.set_index("class")[["count", "low", "high"]] / counts["count"].sum()
        found = found.reindex(table["class"], fill_value=0).rename(columns={"count": "share"})
        table = found.reset_index().assign(assumed=table["share"])
    if truth is not None:
        table["true_share"] = table["class"].map(truth)
    return table


def prior_history(rounds: Iterable[Round]) -> pd.DataFrame:
    """A row for each class and a column for each round."""
    table = pd.DataFrame({f"round {entry.number}": entry.prior for entry in rounds if entry.prior})
    return table.rename_axis("class").reset_index()


def prior_chart(table: pd.DataFrame) -> Figure:
    """From `prior_table`: every class as a point, and those furthest off by name."""
    height = max(4.5, 1.5 + ROW_INCHES * min(LISTED, len(table)))
    kind = "estimated" if "low" in table else "assumed"
    if "true_share" not in table:
        figure = canvas(7, height, f"{kind.title()} class shares")
        bars, rows = figure.subplots(), table.nlargest(LISTED, "share")
        bars.set_title(f"The {len(rows)} largest of {len(table)} classes", fontsize=10)
    else:
        error = (table["share"] - table["true_share"]).abs()
        title = f"{kind.title()} against true class shares (total variation {error.sum() / 2:.3f})"
        figure = canvas(12, height, title)
        points, bars = figure.subplots(1, 2)
        top = 105 * table[["share", "true_share"]].to_numpy().max()
        points.axline((0, 0), slope=1, color=GREY, zorder=0)
        points.scatter(100 * table["true_share"], 100 * table["share"], 18, BLUE, alpha=0.6)
        points.set(xlim=(0, top), xlabel="true share (%)", ylim=(0, top))
        points.set_ylabel(f"{kind} share (%)")
        points.set_title(f"All {len(table)} classes", fontsize=10)
        tidy(points)
        rows = table.loc[error.nlargest(LISTED).index].sort_values("true_share", ascending=False)
        bars.barh(range(len(rows)), 100 * rows["true_share"], color=GREY, label="true")
        bars.set_title(f"The {len(rows)} furthest off", fontsize=10)
    bars.scatter(100 * rows["share"], range(len(rows)), 22, BLUE, label=kind, zorder=2)
    if "low" in table:
        ends = 100 * rows["low"], 100 * rows["high"]
        bars.hlines(range(len(rows)), *ends, BLUE, lw=1, label="90% interval")
    bars.set_xlim(left=0)
    figure.legend(loc="outside lower right", ncols=3, frameon=False)
    name_rows(bars, map(label, rows["class"]))
    bars.set_xlabel("share of the pool (%)")
    return figure


def history_chart(table: pd.DataFrame) -> Figure:
    """From `prior_history`: a line for each class, and the largest in the end by name."""
    shares = 100 * table.set_index("class")
    rounds = [int(column.removeprefix("round ")) for column in shares]
    shares = shares.nlargest(MOST_LINES, shares.columns[-1])
    figure = canvas(9, 4.8, "The assumed class shares, round by round")
    axes = figure.subplots()
    if len(shares) > NAMED_LINES:
        axes.plot(rounds, shares.iloc[NAMED_LINES:].T, ".-", color=GREY, lw=0.6, ms=3)
    lines = axes.plot(rounds, shares.iloc[:NAMED_LINES].T, ".-")
    axes.set(xlabel="round", ylabel="share of the pool (%)", ylim=(0, None))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    tidy(axes)
    names = [label(name) for name in shares.index[:NAMED_LINES]]
    figure.legend(lines, names, loc="outside right center", fontsize=8, frameon=False)
    return figure


def count_chart(table: pd.DataFrame) -> Figure:
    """From `count_table`: the commonest classes, each with its interval."""
    rows = table.head(COUNTED)
    figure = canvas(8, max(3, 1.6 + ROW_INCHES * len(rows)), "Samples of each class in the pool")
    axes, places = figure.subplots(), range(len(rows))
    axes.hlines(places, rows["low"], rows["high"], GREY, lw=4, label="90% interval")
    axes.scatter(rows["count"], places, 22, BLUE, label="count", zorder=3)
    if "true_count" in rows:
        axes.scatter(rows["true_count"], places, 60, ORANGE, marker="|", label="true", zorder=4)
    name_rows(axes, map(label, rows["class"]))
    chances = axes.secondary_yaxis("right")
    chances.set_ticks(places, [f"{p:.0%}" for p in rows["present"]], fontsize=8)
    chances.set_ylabel("probability of being present")
    unchecked = ", by estimates that no labels have checked" * ("checked" in table)
    axes.set_xlabel(f"samples{unchecked}")
    axes.set_title(f"The {len(rows)} commonest of {len(table)} classes", fontsize=10)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
