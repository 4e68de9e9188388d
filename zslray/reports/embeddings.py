"""t-SNE pictures of features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from zslray.data.dataset import Floats, Indices
from zslray.methods.schema import Schema
from zslray.reports.canvas import NAME_SIZE, canvas, label

Arrays = Mapping[str, NDArray[Any]]
LEGEND_CLASSES = 20
# tab20 pairs each colour with a pale twin; the strong ones go first.
COLOURS = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])


def generated_chart(arrays: Arrays, schema: Schema) -> Figure:
    """Real [n, d] and generated [m, d] features in one map (the supplement's figure 6)."""
    real, real_labels, labels = arrays["real"], arrays["real_labels"], arrays["labels"]
    points = _tsne(np.concatenate([real, arrays["features"]]))
    classes = np.union1d(real_labels, labels)
    figure = canvas(9.5, 6.5, "Real and generated features of unseen classes (t-SNE)")
    axes = figure.subplots()
    _scatter(axes, points[: len(real)], real_labels, classes, "o")
    _scatter(axes, points[len(real) :], labels, classes, "+")
    kinds = [_key("black", "o", "real, by predicted class"), _key("black", "+", "generated")]
    _legend(figure, kinds, classes, schema.classes)
    return figure


def pretuning_chart(arrays: Arrays, schema: Schema) -> Figure:
    """The same samples before and after pre-tuning (the supplement's figure 3)."""
    classes = np.unique(labels := arrays["labels"])
    kind = "Unseen" if classes[0] >= schema.seen_count else "Seen"
    figure = canvas(13, 5.5, f"{kind} classes before and after pre-tuning (t-SNE)")
    for axes, title in zip(figure.subplots(1, 2), ("before", "after"), strict=True):
        _scatter(axes, _tsne(arrays[title]), labels, classes, "o")
        axes.set_title(title, fontsize=10)
    _legend(figure, [], classes, schema.classes)
    return figure


def _tsne(features: Floats) -> Floats:
    # Imported here: it takes a second, and most runs draw no such map.
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if min(features.shape) < 3 or not np.ptp(features, axis=0).any():
        return np.pad(features, [(0, 0), (0, 1)])[:, :2]
    reduced = PCA(min(30, *features.shape), random_state=0).fit_transform(features)
    perplexity = min(20, (len(features) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=350, angle=0.8, random_state=0)
    return np.asarray(tsne.fit_transform(reduced))


def _scatter(axes: Axes, points: Floats, labels: Indices, classes: Indices, marker: str) -> None:
    colours = COLOURS[np.searchsorted(classes, labels) % len(COLOURS)]
    size, opacity = (18, 0.55) if marker == "o" else (36, 1)
    axes.scatter(points[:, 0], points[:, 1], size, colours, marker=marker, alpha=opacity, lw=0.9)
    axes.set(xticks=[], yticks=[])


def _key(colour: object, marker: str, text: str) -> Line2D:
    return Line2D([], [], color=colour, marker=marker, linestyle="", label=text)  # type: ignore[arg-type]


def _legend(figure: Figure, keys: list[Line2D], classes: Indices, names: Sequence[str]) -> None:
    if len(classes) <= LEGEND_CLASSES:
        keys = keys + [_key(COLOURS[i], "s", label(names[c])) for i, c in enumerate(classes)]
    if keys:
        figure.legend(handles=keys, loc="outside right center", fontsize=NAME_SIZE, frameon=False)
