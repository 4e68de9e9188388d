"""Feature rows, from a table or from arrays."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.classes import ClassTable
from zslray.data.dataset import UNLABELLED, Dataset, Floats, Indices, Prepared, Source
from zslray.data.limits import check_limit
from zslray.data.names import count_among, fold
from zslray.data.samples import SampleTable
from zslray.data.splits import moments, rescaling
from zslray.encoders.encode import encode
from zslray.encoders.text import pin_text_encoder, text_columns
from zslray.errors import InputError
from zslray.readers.arranging import arrange, classes_for, find_labels, keep_copies_together
from zslray.readers.reading import Reading
from zslray.readers.samples.columns import id_columns, imported_labels, own_ids, sample_ids
from zslray.readers.tables import Column, Table, TableLike, open_table
from zslray.readers.tables.headings import IDS, KEY, TEXT, spaced
from zslray.readers.tables.layouts import turn, widen, without_summaries
from zslray.readers.tables.parts import read_parts
from zslray.readers.tables.roles import assign_roles, data_columns, role_of
from zslray.readers.tables.sheets import Frame
from zslray.storage import user_path

SLAB_COLUMNS = 16


def read_table(
    samples: TableLike, attributes: TableLike, reading: Reading, label_column: str = "label"
) -> Dataset:
    """A table with a row for each sample. Rows without a label are the pool."""
    given = Frame(samples, own_index=False) if isinstance(samples, pd.DataFrame) else samples
    table = open_samples(given, reading, str(label_column))
    label = imported_labels(table, str(label_column))
    classes = classes_for(attributes, label.texts, reading)
    labels = find_labels(classes, label.texts, label.place)
    files = {"features": Path(table.name).name, "semantics": Path(classes.file).name}
    return dataset_of(table, label, classes, labels, {"reader": "table", **files})


def dataset_of(
    table: Table, label: Column | None, classes: ClassTable, labels: Indices, origin: dict[str, str]
) -> Dataset:
    """The data set of a table's numbers, of its text, or of both side by side."""
    splits, parts = read_parts(table, labels != UNLABELLED, label)
    fields = arrange(classes, labels, table.reading.unseen, parts)
    # A column's role may rest on the labels, so on those of the training split alone.
    trained, train = np.full_like(labels, UNLABELLED), fields["splits"]["train"]
    trained[train] = labels[train]
    named = (column for column in id_columns(table) if not (column.is_index or column.is_kept))
    given = dict.fromkeys(named, "name") | splits | {label: "label"}
    roles = assign_roles(table, "feature", given, trained)
    columns, texts = data_columns(roles), [column for column in roles if roles[column] == "text"]
    if not (columns or texts):
        raise InputError(f"{table.name} has no feature columns. --keep COLUMN reads one as text.")
    slabs = (table.numbers(columns[at]) + 0.0 for at in _slabs(len(columns)))
    keep_copies_together(fields, chain[Iterable[Any]]((text.texts for text in texts), slabs), parts)
    fields |= {"origin": origin, "ids": _ids(table, roles), "understood": table.reading.finish()}
    if not texts:
        return standardised(fields, table, columns)
    numbers = table.numbers(columns) if columns else None
    faults: dict[int, str] = {}
    written = joined(texts, faults)
    if faults:
        raise InputError(f"{faults[min(faults)]}. Give the sample a text, or remove the row.")
    samples = SampleTable(table.name, table.ordinals(), texts=written, numbers=numbers)
    headings = [column.heading for column in texts]
    fields["source"] = pin_text_encoder(fields["source"], headings, table.reading.encoder)
    features = encode(samples, fields["source"]).warn().array()
    if not columns:
        return Dataset(**fields, pooled=features)
    data = standardised(fields, features)
    source = data.source.model_copy(update={"columns": (*headings, *columns)})
    return replace(data, source=source, pooled=data.prepared)


def _ids(table: Table, roles: dict[Column, str]) -> tuple[str, ...] | None:
    """An index that repeats is what joining data frames leaves, and names nothing."""
    naming = [column for column in roles if roles[column] in ("name", "number")]
    others = [c for c in naming if roles[c] == "name" or KEY.fullmatch(spaced(c.heading))]
    ids = sample_ids(table, roles.keys() - naming, [c for c in others if not c.is_index])
    return tuple(ids) if ids and (table.find(*IDS) or len(set(ids)) == len(ids)) else None


def open_samples(
    file: TableLike,
    reading: Reading,
    label: str = "label",
    features: Collection[str] = (),
    every_row: bool = False,
) -> Table:
    """The table with a row for each sample. With `every_row`, a frame loses none of its rows."""
    table = open_table(file, "samples", (label, *IDS), reading, features, keep_empty=every_row)
    if not any(map(table.source, wanted := features or [label])):
        first = next((column for column in table.columns[:2] if column.is_worded), None)
        if first and count_among(first.texts, wanted) and not first.holds_text:
            table = turn(table, first, [fold(label)])
    if (key := table.find(*IDS)) and not any(map(table.source, features)):
        table = widen(key, table.find(label), of_samples=True)
    return table if every_row and table.sheet.frame else without_summaries(table)


def columns_of_model(table: Table, source: Source, width: int) -> Sequence[str]:
    """A model's columns of numbers. They are matched by name, where the model has names."""
    texts = text_columns(source)
    columns = plain = table.besides(table.find("label"), *id_columns(table))
    if table.bare and len(plain) == width and not texts:
        table.say("features", "there is no header, so they are taken in the model's order")
    elif source.columns is not None:
        table.check_learnt(names := source.columns[len(texts) :])
        return names
    if len(columns) != width:
        groups = set(map(table.find, table.reading.by))
        columns = [column for column in columns if not (column in groups or column.is_worded)]
    if len(columns) != width:
        columns = [column for column in columns if role_of(column).name == "data"]
    if len(columns) != width:
        shown = [repr(column.heading) for column in columns]
        shown[4:-4] = ["…"] * bool(shown[8:])
        raise InputError(
            f"{table.name} has {len(columns)} feature columns ({', '.join(shown)}); the model "
            f"takes {width}, by their order."
        )
    for column in sorted(set(plain).difference(columns), key=plain.index):
        column.say("note", "it is no feature")
    return [column.heading for column in columns]


def columns_of_text(table: Table, expected: Sequence[str] = ()) -> list[Column]:
    """Those that --text names, or else a model's own, or else those of the first kind found."""
    if table.bare and len(table.body) == 1:
        return table.columns
    if named := table.reading.text or (expected if any(map(table.find, expected)) else ()):
        return table.require(list(named), "Name the columns of text with --text.")
    if table.bare:
        raise InputError(
            f"{table.name} has no header. Start it with a row that heads the texts 'text', or name "
            "their column with --text: by its heading if it has one, or else by its number."
        )
    if not (texts := _texts_in(table)):
        remedy = "name it with --text" if table.reading.has_options else "add the samples' ids"
        raise InputError(f"{table.name} has no column of text. Head it 'text', or {remedy}.")
    for column in table.columns:
        if column in texts and (column.title == "text" or column.holds_text):
            column.say("text")
        elif column in texts:
            column.say("text", "no other column can be", "--text confirms it")
        elif column.holds_text:
            column.say("note", remedy="--text names the columns to read")
    return texts


def _texts_in(table: Table) -> list[Column]:
    free = table.besides(
        table.find("label"), *id_columns(table), *table.require(own_ids(table.body))
    )
    if not free[1:]:
        return [column for column in free if column.title == "text" or _holds_words(column)]
    likely = [c for c in free if (c.holds_text or c.is_kept) and role_of(c).name == "text"]
    return (
        [column for column in free if column.title == "text" or column in likely]
        or [column for column in free if TEXT.fullmatch(column.title) and column.is_worded]
        or [column for column in free if column.holds_text and not column.holds_dates]
    )


def _holds_words(column: Column) -> bool:
    """Codes such as T-104 say nothing to a model."""
    codes = (re.fullmatch(r"[!-~]*", text) and re.search(r"\d|^$", text) for text in column.texts)
    return column.holds_text or (column.is_worded and not all(codes))


def joined(columns: Sequence[Column], faults: dict[int, str]) -> list[str]:
    """Each sample's text, from a subject and a body, say. An empty one goes into `faults`."""
    texts = ["\n".join(cells).strip() for cells in zip(*(c.texts for c in columns), strict=True)]
    check_limit(columns[0].table.name, "characters in a text", max(map(len, texts)))
    for at in (at for at, text in enumerate(texts) if not text):
        faults[at] = f"{columns[0].place(at)}: the cell is empty"
    return texts


def read_npy(file: str | Path) -> Floats:
    """An array of numbers with two dimensions or more, memory-mapped."""
    try:
        array: Floats = np.lib.format.open_memmap(user_path(file), mode="c")
    except (OSError, ValueError) as error:
        raise InputError(f"{file} can't be read as a .npy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2:
        raise InputError(f"{file} must hold rows of numbers, not {array.dtype} {array.shape}.")
    return array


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
    for at in _slabs(width):
        block = np.ascontiguousarray(
            raw.numbers(names[at]) if isinstance(raw, Table) else raw[:, at]
        )
        means[at], spreads[at] = moments(block, train, width)
        if not np.isfinite(spreads[at]).all():
            column = at.start + int(np.isfinite(spreads[at]).argmin())
            name = repr(names[column]) if names else column + 1
            raise InputError(
                f"The features' column {name} holds numbers too large to compute with."
            )
        pooled[:, at] = rescaling(Source(), "features", means[at], spreads[at]).prepare(block)
    source = rescaling(fields["source"], "features", means, spreads)
    fields = fields | {"source": source.model_copy(update={"columns": columns})}
    return Dataset(**fields, pooled=Prepared(pooled))


def _slabs(width: int) -> list[slice]:
    """A few columns at a time, so that a table is never in memory twice."""
    slabs = np.array_split(np.arange(width), max(1, width // SLAB_COLUMNS))
    return [slice(slab[0], slab[-1] + 1) for slab in slabs if len(slab)]
