"""Pictures of the attention models: where they look, and what a composed sample is made of."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from zslray.data.dataset import Floats
from zslray.methods.schema import Schema
from zslray.reports.canvas import BLUE, NAME_SIZE, ORANGE, ROW_INCHES, canvas, label, name_rows
from zslray.reports.embeddings import Arrays

Pixels = NDArray[np.uint8]
TILE_INCHES = 1.6
LISTED_ATTRIBUTES = 24
DONORS = 10
EXPLAINED = 4
GLOW = LinearSegmentedColormap.from_list(
    "glow", [(0, 0, 0.2, 0.3), (1, 0, 0.2, 0.5), (1, 1, 0, 0.7)]
)


def attention_chart(arrays: Arrays, schema: Schema) -> Figure:
    """A sample a row, an attribute a column (the supplement's figure 2). `maps` is [k, m, r]."""
    present, images = arrays["present"], arrays.get("images")
    rows, columns = present.shape
    title = "Attention for present (blue) and absent (orange) attributes"
    figure = canvas(max(7, 0.6 + TILE_INCHES * columns), 0.5 + (TILE_INCHES + 0.4) * rows, title)
    tiles = figure.subplots(rows, columns, squeeze=False)
    for row, column in np.ndindex(rows, columns):
        colour = BLUE if present[row, column] else ORANGE
        image = None if images is None else images[row]
        name = schema.attributes[arrays["attributes"][row, column]]
        _tile(tiles[row][column], arrays["maps"][row, column], image, name, colour)
    for number, first in zip(arrays["classes"], tiles[:, 0], strict=True):
        first.set_ylabel(_two_lines(schema.classes[number]), fontsize=NAME_SIZE)
    return figure


def composition_chart(arrays: Arrays, schema: Schema) -> Figure:
    """Which of the related samples gave each of the target class's strongest attributes."""
    related, images = [schema.classes[number] for number in arrays["classes"]], arrays.get("images")
    donors, weights, strength = arrays["donors"], arrays["weights"], arrays["strength"]
    given = np.bincount(donors, minlength=len(related))
    strongest = np.argsort(-strength, kind="stable")[:LISTED_ATTRIBUTES]
    strongest = strongest[np.argsort(donors[strongest], kind="stable")]
    # With k = 0 the whole batch gives, so only those who gave most get a column.
    shown = np.sort(np.argsort(-np.bincount(donors[strongest], minlength=len(related)))[:DONORS])
    strongest = strongest[np.isin(donors[strongest], shown)]
    heads, body = 0.9 if images is None else 0.9 + TILE_INCHES, ROW_INCHES * len(strongest) + 0.6
    title = f"A composed sample of {label(schema.classes[arrays['target'].item()])}"
    figure = canvas(max(7, 2.6 + TILE_INCHES * len(shown)), 0.5 + heads + body, title)
    panels = figure.subplots(
        1 if images is None else 2,
        len(shown),
        squeeze=False,
        height_ratios=None if images is None else [TILE_INCHES, body],
    )
    for column, donor in enumerate(shown):
        head, bars = panels[0, column], panels[-1, column]
        facts = f"weight {weights[donor]:.2f}\ngave {given[donor]} of {len(donors)}"
        head.set_title(f"{_two_lines(related[donor])}\n{facts}", fontsize=NAME_SIZE)
        if images is not None:
            head.imshow(images[donor])
            head.set_axis_off()
        mine = np.flatnonzero(donors[strongest] == donor)
        bars.barh(mine, strength[strongest[mine]], color=colormaps["tab10"](column))
        name_rows(bars, (label(schema.attributes[a]) if column == 0 else "" for a in strongest))
        bars.set(xlim=(0, 1.05 * np.abs(strength).max() or 1), xticks=[])
        bars.grid(axis="y", alpha=0.25)
    figure.supxlabel(
        "The class's strongest attributes, each under the sample that gave it; "
        "a bar's length is its strength.",
        fontsize=NAME_SIZE,
    )
    return figure


def explanation_chart(
    sample: str,
    predicted: str,
    attributes: Sequence[str],
    contributions: Floats,
    attention: Floats,
    image: Pixels | None,
) -> Figure:
    """What counted most for and against a class, and where. `attention` is [attributes, r]."""
    figure = canvas(12, 5, f"{label(sample, 44)}: why {label(predicted, 44)}")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[5, 7])[0]
    order = np.argsort(-contributions, kind="stable")
    sides = order[contributions[order] > 0], order[contributions[order] < 0][::-1]

    listed = np.concatenate([sides[0][: 2 * EXPLAINED], sides[1][: 2 * EXPLAINED][::-1]])
    bars, values = left.subplots(), contributions[listed]
    bars.barh(range(len(listed)), values, color=np.where(values > 0, BLUE, ORANGE))
    bars.axvline(0, color="black", linewidth=0.8)
    name_rows(bars, (label(attributes[number]) for number in listed))
    bars.set_xlabel("against  ←  contribution  →  for")

    tiles = right.subplots(2, EXPLAINED)
    for row, side, colour in zip(tiles, sides, (BLUE, ORANGE), strict=True):
        for tile, number in zip(row, side, strict=False):
            _tile(tile, attention[number], image, attributes[number], colour)
        for spare in row[len(side) :]:
            spare.set_axis_off()
    return figure


def _tile(axes: Axes, weights: Floats, image: Pixels | None, name: str, colour: str) -> None:
    """One attribute's weights on the regions: a heat map, over the image if there is one."""
    side = math.isqrt(len(weights))
    grid = weights.reshape(side, side) if side * side == len(weights) else weights[None]
    grid = grid.astype(np.float32) / grid.max()
    if image is None:
        axes.imshow(grid, "magma", vmin=0, vmax=1, extent=(0, 1, 0, 1))
    else:
        axes.imshow(image, extent=(0, 1, 0, 1))
        axes.imshow(grid, GLOW, vmin=0, vmax=1, extent=(0, 1, 0, 1), interpolation="bilinear")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(color=colour, linewidth=2)
    axes.set_title(_two_lines(name), fontsize=NAME_SIZE, color=colour)


def _two_lines(name: str) -> str:
    # Cut before `label` escapes it, so that no line ends inside an escape.
    name = name.replace("_", " ").replace("::", ": ")
    lines = textwrap.wrap(name, 22)
    return "\n".join(map(label, lines if len(lines) <= 2 else [f"{name[:21]}…", name[-22:]]))
