"""Feature rows, from a table or from arrays."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zslray.data.classes.lists import ClassNames, count_among
from zslray.data.classes.matching import fold
from zslray.data.classes.table import Classes, open_classes, read_classes
from zslray.data.dataset import UNLABELLED, Dataset, Floats, Indices, Prepared, Source
from zslray.data.encoders.text import embed_samples, text_columns
from zslray.data.reading import Reading
from zslray.data.splits import Unseen, arrange, listed_unseen, moments, rescaling
from zslray.data.tables import Table, TableLike, drop_summaries, open_table, turn, widen
from zslray.data.tables.roles import assign_roles, data_columns, holds_text, is_worded
from zslray.errors import InputError

ID_HEADINGS = ("sample", "sample id", "id", "file", "filename", "path", "index", "unnamed: 0")
NO_LABEL = ("", "-1", "NA")
"""As spreadsheets, scikit-learn and R write it, unless a class is named so."""
SLAB_COLUMNS = 8


def read_table(
    samples: TableLike,
    attributes: TableLike,
    unseen: Unseen = None,
    label_column: str = "label",
    text_encoder: str | None = None,
    class_names: ClassNames = None,
    reading: Reading | None = None,
) -> Dataset:
    """A table with a row for each sample. Rows without a label are the pool."""
    reading = reading or Reading()
    described = open_classes(attributes, reading)
    table = open_samples(samples, reading, label_column)
    label, names = read_labels(table, label_column)
    classes = read_classes(described, text_encoder, cited(names, unseen), class_names)
    labels = find_labels(classes, names, lambda sample: table.place(sample, label))
    origin = {
        "reader": "table",
        "features": Path(table.name).name,
        "semantics": Path(classes.file).name,
    }
    fields = arrange(classes, labels, unseen) | {"origin": origin}
    return with_features(fields, table, label, text_encoder)


def with_features(
    fields: dict[str, Any], table: Table, label: str | None, text_encoder: str | None
) -> Dataset:
    """The data set of a table's numbers, of its text, or of both side by side."""
    # A column's role may rest on the labels, so on those of the training split alone.
    labels, train = np.full_like(fields["labels"], UNLABELLED), fields["splits"]["train"]
    labels[train] = fields["labels"][train]
    columns, texts = feature_columns(table, label, labels)
    fields = fields | {"understood": table.reading.finish()}
    if not texts:
        return standardised(fields, table, columns)
    numbers = table.numbers(columns)
    vectors, source = embed_samples(_joined(table, texts), fields["source"], texts, text_encoder)
    fields["source"] = source
    if not columns:
        return Dataset(**fields, pooled=vectors)
    data = standardised(fields, np.hstack([vectors, numbers]))
    source = data.source.model_copy(update={"columns": (*texts, *columns)})
    return replace(data, source=source, pooled=data.prepared)


def open_samples(
    file: TableLike, reading: Reading, label: str = "label", features: Collection[str] = ()
) -> Table:
    """The table with a row for each sample."""
    table = open_table(file, "samples", (label, *ID_HEADINGS), reading, features)
    if not any(map(table.source, wanted := features or [label])):
        first = next(filter(partial(is_worded, table), list(table.columns)[:2]), None)
        if first and count_among(table.texts(first), wanted):
            table = turn(table, first, [fold(label)])
    if key := table.find(*ID_HEADINGS):
        table = widen(table, key, table.find(label))
    drop_summaries(table)
    return table


def read_labels(table: Table, heading: str) -> tuple[str, list[str]]:
    """The labels' column, and each sample's label."""
    table.require([heading], "Name the labels' column with --label-column.")
    names = table.texts(label := str(table.find(heading)))
    rows = [at for at, name in enumerate(names) if name]
    once_each = rows[:1] == [0] and len(rows) == len({names[at] for at in rows})
    if (
        once_each
        and 2 * np.sum(np.diff(rows) > 1) >= len(rows)
        and not table.reading.asks("keep", label)
    ):
        raise InputError(
            f"{table.name}, column {label!r}: each label stands once, above empty cells. If it "
            f"holds for those rows, fill it down. If they are unlabelled, say --keep {label!r}."
        )
    return label, names


def cited(labels: Collection[str], unseen: Unseen) -> set[str]:
    """All that the user calls classes, outside their table."""
    return {*labels, *(name for name, _ in listed_unseen(unseen))}.difference(NO_LABEL)


def read_texts(
    file: TableLike, reading: Reading | None = None, columns: Sequence[str] = ()
) -> tuple[list[str], list[str], list[str]]:
    """Samples' names and texts, and the columns that those come from, which may be given."""
    table = open_samples(file, reading or Reading(), features=columns)
    table.require(columns)
    if not (columns := columns or feature_columns(table, table.find("label"), only_text=True)[1]):
        raise InputError(f"{table.name} has no column of text. Head it 'text'.")
    return _sample_names(table, columns, True), _joined(table, columns), list(columns)


def read_features(file: TableLike, source: Source, width: int) -> tuple[list[str], Floats]:
    """Samples' names and raw features. Columns are matched by name, where the model has names."""
    if isinstance(file, str | Path) and Path(file).suffix.lower() == ".npy":
        features = read_npy(file)
        return [str(row + 1) for row in range(len(features))], features
    columns: Sequence[str] | None = source.columns
    table, texts = open_samples(file, Reading(), features=columns or ()), text_columns(source)
    label = table.find("label")
    plain = [name for name in table.columns if name not in (label, *id_columns(table))]
    if table.bare and len(plain) == width and not texts:
        table.say("features", "there is no header, so they are taken in the model's order")
        columns = plain
    elif columns is not None:
        table.require(columns)
    elif (
        len(columns := plain if len(plain) == width else feature_columns(table, label)[0]) != width
    ):
        raise InputError(
            f"{table.name} has {len(columns)} feature columns; the model takes {width}."
        )
    features = table.numbers(columns[len(texts) :])
    if texts:
        features = np.hstack([embed_samples(_joined(table, texts), source)[0], features])
    return _sample_names(table, columns, bool(texts)), features


def _sample_names(table: Table, columns: Sequence[str], are_texts: bool) -> list[str]:
    """Texts also go by a column such as `ticket_id`."""
    used, named = set(map(table.source, columns)), id_columns(table)
    own = [name for name in table.columns if are_texts and fold(name).endswith(" id")]
    own = [name for name in own if len(set(table.texts(name))) == len(table.rows)]
    named = named if table.find(*ID_HEADINGS) else own + named
    ids = [name for name in named if name not in used]
    return table.texts(ids[0]) if ids else [str(row + 1) for row in range(len(table.rows))]


def _joined(table: Table, columns: Sequence[str]) -> list[str]:
    """Each sample's text, from a subject and a body, say."""
    headings = [str(table.find(name)) for name in columns]
    texts = ["\n".join(cells).strip() for cells in zip(*map(table.texts, headings), strict=True)]
    if "" in texts:
        place = table.place(texts.index(""), headings[0])
        raise InputError(f"{place}: the cell is empty. Give the sample a text, or remove the row.")
    return texts


def read_npy(file: str | Path) -> Floats:
    """An array of numbers with two dimensions or more, memory-mapped."""
    try:
        array: Floats = np.lib.format.open_memmap(Path(file).expanduser(), mode="c")
    except (OSError, ValueError) as error:
        raise InputError(f"{file} can't be read as a .npy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2:
        raise InputError(f"{file} must hold rows of numbers, not {array.dtype} {array.shape}.")
    return array


def id_columns(table: Table) -> list[str]:
    """The columns that name the samples."""
    return [name for name in (*map(table.find, ID_HEADINGS), table.index) if name is not None]


def feature_columns(
    table: Table, label: str | None, labels: Indices | None = None, only_text: bool = False
) -> tuple[tuple[str, ...], list[str]]:
    """The features' names, and the columns of text."""
    ids = (name for name in id_columns(table) if name != table.index)
    given = {name: "name" for name in ids if not table.reading.asks("keep", name)}
    if only_text:
        given = {
            name: "note"
            for name in table.columns
            if not holds_text(table, name) and not table.reading.asks("keep", name)
        } | given
    roles = assign_roles(table, "feature", given | ({label: "label"} if label else {}), labels)
    columns, texts = data_columns(table, roles), [name for name in roles if roles[name] == "text"]
    if not (columns or texts or only_text):
        raise InputError(f"{table.name} has no feature columns. --keep COLUMN reads one as text.")
    return columns, texts


def find_labels(classes: Classes, names: Sequence[str], place: Callable[[int], str]) -> Indices:
    """Class numbers. `place` says where the sample at a position is, for a message."""
    numbers = {name: UNLABELLED for name in NO_LABEL if not name or classes.get(name) is None}
    for sample, name in enumerate(names):
        if name not in numbers:
            remedy = " An unlabelled sample's label is left empty."
            numbers[name] = classes.find(name, place(sample), remedy)
    return np.array([numbers[name] for name in names], np.int64)


def standardised(
    fields: dict[str, Any], raw: Table | Floats, columns: tuple[str, ...] | None = None
) -> Dataset:
    """The data set whose columns have mean 0 and variance 1 over the training split.

    Methods scale each row to length 1, which would leave nothing of a column in small units.
    """
    names, train = columns or (), fields["splits"]["train"]
    width = len(names) if isinstance(raw, Table) else raw.shape[1]
    pooled = np.empty((len(fields["labels"]), width), np.float32)
    means, spreads = np.empty((2, width))
    # A few columns at a time, so that a table is never in memory twice.
    for slab in np.array_split(np.arange(width), max(1, width // SLAB_COLUMNS)):
        at = slice(slab[0], slab[-1] + 1)
        block = np.ascontiguousarray(
            raw.numbers(names[at]) if isinstance(raw, Table) else raw[:, at]
        )
        means[at], spreads[at] = moments(block, train, width)
        if not np.isfinite(spreads[at]).all():
            column = int(slab[np.isfinite(spreads[at]).argmin()])
            name = repr(names[column]) if names else column + 1
            raise InputError(
                f"The features' column {name} holds numbers too large to compute with."
            )
        pooled[:, at] = rescaling(Source(), "features", means[at], spreads[at]).prepare(block)
    source = rescaling(fields["source"], "features", means, spreads)
    fields = fields | {"source": source.model_copy(update={"columns": columns})}
    return Dataset(**fields, pooled=Prepared(pooled))
