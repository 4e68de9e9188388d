"""Feature rows, from a table or from arrays."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslray.data.classes import Classes
from zslray.data.dataset import UNLABELLED, Dataset, Floats, Indices, chunks
from zslray.data.own import Unseen, arrange, rescaling
from zslray.data.tables import Table, TableLike
from zslray.data.tables.cells import ends_in_summary
from zslray.errors import InputError

ID_HEADINGS = ("sample", "sample id", "id", "file", "filename", "path", "index", "unnamed: 0")

log = logging.getLogger(__name__)


def read_table(samples: TableLike, classes: Classes, unseen: Unseen, label_column: str) -> Dataset:
    """A table with a row for each sample. Rows without a label are the pool."""
    table = Table(samples, "samples", [label_column])
    (label,) = table.require([label_column], "Name the labels' column with --label-column.")
    columns = feature_columns(table, label)
    rows, (names, *ids), features = table.read([label, *id_columns(table)], columns)
    if any(ends_in_summary(texts[-1], features) for texts in (names, *ids)):
        names, features = names[:-1], features[:-1]
    labels = find_labels(classes, names, lambda sample: table.place(rows[sample], label))
    origin = {
        "reader": "table",
        "features": Path(table.name).name,
        "semantics": Path(classes.file).name,
    }
    headings = tuple(table.header[column] for column in columns)
    return standardised(arrange(classes, labels, unseen) | {"origin": origin}, features, headings)


def read_features(
    file: TableLike, columns: Sequence[str] | None, width: int
) -> tuple[list[str], Floats]:
    """Samples' names and raw features. Columns are matched by name, where the model has names."""
    if isinstance(file, str | Path) and Path(file).suffix == ".npy":
        features = read_npy(file)
        return [str(row + 1) for row in range(len(features))], features
    table = Table(file, "samples", [*(columns or ())[:1], *ID_HEADINGS])
    if columns is not None:
        found = table.require(columns)
    elif len(found := feature_columns(table, table.find("label"))) != width:
        raise InputError(f"{table.name} has {len(found)} feature columns; the model takes {width}.")
    rows, texts, features = table.read(
        [at for at in id_columns(table) if at not in found][:1], found
    )
    return texts[0] if texts else [str(row + 1) for row in range(len(rows))], features


def read_npy(file: str | Path) -> Floats:
    """An array of numbers with two dimensions or more, memory-mapped."""
    try:
        array: Floats = np.lib.format.open_memmap(Path(file).expanduser(), mode="c")
    except (OSError, ValueError) as error:
        raise InputError(f"{file} can't be read as a .npy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2:
        raise InputError(f"{file} must hold rows of numbers, not {array.dtype} {array.shape}.")
    return array


def id_columns(table: Table) -> list[int]:
    """The columns that name the samples."""
    return [at for at in (*map(table.find, ID_HEADINGS), table.index) if at is not None]


def feature_columns(table: Table, label: int | None) -> list[int]:
    """All but the label and the samples' names: in a sorted file, a row number tells the class."""
    left_out = {label, *id_columns(table)}
    for column in sorted(set(id_columns(table)).intersection(table.named) - {label}):
        log.info(f"The column {table.header[column]!r} names the samples, and is not a feature.")
    if not (columns := [column for column in table.named if column not in left_out]):
        raise InputError(f"{table.name} has no feature columns.")
    return columns


def find_labels(classes: Classes, names: Sequence[str], place: Callable[[int], str]) -> Indices:
    """Class numbers. `place` says where the sample at a position is, for a message."""
    numbers = {"": UNLABELLED}
    for sample, name in enumerate(names):
        if name not in numbers:
            remedy = " An unlabelled sample's label is left empty."
            numbers[name] = classes.find(name, place(sample), remedy)
    return np.array([numbers[name] for name in names], np.int64)


def standardised(fields: dict[str, Any], raw: Floats, columns: tuple[str, ...] | None) -> Dataset:
    """The data set whose columns have mean 0 and variance 1 over the training split.

    Methods scale each row to length 1, which would leave nothing of a column in small units.
    """
    train = fields["splits"]["train"]
    parts = [train[rows] for rows in chunks((len(train), raw.shape[1]))]
    means = np.sum([raw[part].sum(0, np.float64) for part in parts], 0) / len(train)
    with np.errstate(over="ignore"):
        squares = np.sum([np.square(raw[part] - means).sum(0) for part in parts], 0)
    if not np.isfinite(squares).all():
        column = int(np.isfinite(squares).argmin())
        name = repr(columns[column]) if columns else column + 1
        raise InputError(f"The features' column {name} holds numbers too large to compute with.")
    source = rescaling(fields["source"], "features", means, np.sqrt(squares / len(train)))
    source = source.model_copy(update={"columns": columns})
    pooled = np.empty(raw.shape, np.float32)
    for rows in chunks(raw.shape):
        pooled[rows] = source.prepare(raw[rows])
    return replace(Dataset(**fields, pooled=pooled), source=source)
