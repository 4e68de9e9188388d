"""Which classes a model gets right, and what it takes the others for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zslray.data.dataset import Indices
from zslray.reports.canvas import BLUE, GREY, ORANGE, ROW_INCHES, canvas, label, name_rows, tidy

LISTED = 20
NAMED_CELLS = 50
MOST_CELLS = 250


def accuracy_table(
    names: Sequence[str], seen_count: int, labels: Indices, zsl: Indices, generalised: Indices
) -> pd.DataFrame:
    """A row for each class that has samples: its accuracy among unseen classes and among all."""
    hits = 100.0 * pd.DataFrame({"zsl": zsl == labels, "generalised": generalised == labels})
    hits.loc[labels < seen_count, "zsl"] = np.nan
    table = hits.groupby(labels).mean()
    table.insert(0, "class", [names[number] for number in table.index])
    table.insert(1, "group", np.where(table.index >= seen_count, "unseen", "seen"))
    table.insert(2, "samples", hits.groupby(labels).size())
    return table.reset_index(drop=True)


def confusion_table(names: Sequence[str], labels: Indices, predicted: Indices) -> pd.DataFrame:
    """The confusion matrix's cells that are not zero; `share` is of the class's samples."""
    (rows, columns), counts = np.unique(np.stack([labels, predicted]), axis=1, return_counts=True)
    table = pd.DataFrame({"class": pd.Index(names)[rows], "predicted": pd.Index(names)[columns]})
    return table.assign(samples=counts, share=counts / np.bincount(labels)[rows])


def accuracy_chart(table: pd.DataFrame) -> Figure:
    """From `accuracy_table`: every class in rank order, and the hardest by name."""
    groups = [group for group in ("unseen", "seen") if (table["group"] == group).any()]
    listed = min(LISTED, table["group"].value_counts().max())
    height = 3.6 + ROW_INCHES * listed
    figure = canvas(7 * len(groups), height, "Accuracy by class", fitted=False)
    figure.subplots_adjust(left=0.33 / len(groups), right=0.96, wspace=0.52)
    figure.subplots_adjust(bottom=0.9 / height, top=1 - 0.7 / height, hspace=0.15)
    panels = figure.subplots(2, len(groups), squeeze=False, height_ratios=[8, listed + 1])
    for group, (profile, hardest) in zip(groups, panels.T, strict=True):
        series = [("generalised", BLUE, "among all classes")]
        if group == "unseen":
            series.insert(0, ("zsl", GREY, "among unseen classes"))
        rows = table[table["group"] == group].sort_values([column for column, *_ in series])
        worst = rows.head(LISTED)
        for place, (column, colour, text) in enumerate(series):
            # The seen panel's one series is in the legend already, if there is an unseen panel.
            legend = text if group == groups[0] else None
            profile.stairs(np.sort(rows[column]), fill=True, color=colour, label=legend)
            width = 0.8 / len(series)
            offset = width * (place + 0.5) - 0.4
            bars = hardest.barh(np.arange(len(worst)) + offset, worst[column], width, color=colour)
            if place == 0:
                hardest.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
        profile.set(xlim=(0, len(rows)), ylim=(0, 100), ylabel="accuracy (%)", xticks=[])
        profile.set_title(f"{len(rows)} {group} classes, hardest first", fontsize=10)
        tidy(profile)
        name_rows(hardest, map(label, worst["class"]))
        hardest.set(xlim=(0, 100), xlabel="accuracy (%)")
        hardest.set_title(f"The {len(worst)} hardest", fontsize=10)
        hardest.grid(axis="x", alpha=0.3)
    figure.legend(loc="lower center", ncols=2, frameon=False)
    return figure


def confusion_chart(table: pd.DataFrame, names: Sequence[str], title: str) -> Figure:
    """From `confusion_table`: the matrix, in the order of `names`, and its largest mistakes."""
    known = pd.Index(names)
    # A user's unseen classes have no samples, and would leave most of the matrix empty.
    rows = known[known.isin(table["class"])]
    columns = known[known.isin(table["class"]) | known.isin(table["predicted"])]
    # Where there are more classes than pixels, each block of cells shows its largest.
    matrix = np.zeros((min(len(rows), MOST_CELLS), min(len(columns), MOST_CELLS)))
    down = rows.get_indexer(table["class"]) * matrix.shape[0] // len(rows)
    across = columns.get_indexer(table["predicted"]) * matrix.shape[1] // len(columns)
    np.maximum.at(matrix, (down, across), 100 * table["share"].to_numpy())

    figure = canvas(14, 8, title, fitted=False)
    cells, bar = map(figure.add_axes, [(0.13, 0.22, 0.43, 0.72), (0.57, 0.4, 0.012, 0.36)])
    image = cells.imshow(matrix, "Blues", vmin=0, vmax=100, aspect="auto", interpolation="nearest")
    image.set_extent((-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5))
    figure.colorbar(image, bar, label="% of the class's samples")
    cells.set(xlabel="predicted class", ylabel="true class")
    for axis, shown, turn in ((cells.xaxis, columns, 90), (cells.yaxis, rows, 0)):
        if len(shown) <= NAMED_CELLS:
            short = [label(name, 24) for name in shown]
            axis.set_ticks(range(len(shown)), short, fontsize=7, rotation=turn)
    _mistakes(figure.add_axes((0.8, 0.07, 0.18, 0.85)), table)
    return figure


def _mistakes(axes: Axes, table: pd.DataFrame) -> None:
    wrong = table[table["class"] != table["predicted"]].nlargest(LISTED, ["share", "samples"])
    if wrong.empty:
        axes.text(0.5, 0.5, "No sample was misclassified.", ha="center")
        axes.set_axis_off()
        return
    axes.barh(range(len(wrong)), 100 * wrong["share"], color=ORANGE)
    pairs = zip(wrong["class"], wrong["predicted"], strict=True)
    name_rows(axes, (f"{label(true)}\n→ {label(predicted)}" for true, predicted in pairs))
    axes.set(ylim=(LISTED - 0.4, -0.6), xlabel="% of the class's samples")
    axes.set_title("The largest mistakes", fontsize=10)
