"""Feature rows, from a table or from arrays."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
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
from zslray.readers.samples.columns import id_columns, own_ids, read_labels, sample_ids
from zslray.readers.tables import Table, TableLike, drop_summaries, open_table, turn, widen
from zslray.readers.tables.headings import IDS, KEY, TEXT, spaced
from zslray.readers.tables.parts import read_parts
from zslray.readers.tables.roles import (
    assign_roles,
    data_columns,
    holds_dates,
    holds_text,
    is_feature,
    is_text_of_samples,
    is_worded,
)
from zslray.readers.tables.sheets import Frame
from zslray.storage import user_path

SLAB_COLUMNS = 16


def read_table(
    samples: TableLike, attributes: TableLike, reading: Reading, label_column: str = "label"
) -> Dataset:
    """A table with a row for each sample. Rows without a label are the pool."""
    given = Frame(samples, own_index=False) if isinstance(samples, pd.DataFrame) else samples
    table = open_samples(given, reading, str(label_column))
    label, names = read_labels(table, label_column)
    classes = classes_for(attributes, names, reading)
    labels = find_labels(classes, names, lambda sample: table.place(sample, label))
    files = {"features": Path(table.name).name, "semantics": Path(classes.file).name}
    return dataset_of(table, label, classes, labels, {"reader": "table", **files})


def dataset_of(
    table: Table, label: str | None, classes: ClassTable, labels: Indices, origin: dict[str, str]
) -> Dataset:
    """The data set of a table's numbers, of its text, or of both side by side."""
    splits, parts = read_parts(table, labels != UNLABELLED, label)
    fields = arrange(classes, labels, table.reading.unseen, parts)
    # A column's role may rest on the labels, so on those of the training split alone.
    trained, train = np.full_like(labels, UNLABELLED), fields["splits"]["train"]
    trained[train] = labels[train]
    named = (n for n in id_columns(table) if n != table.index and not table.reading.asks("keep", n))
    given = dict.fromkeys(named, "name") | dict.fromkeys(splits, "split")
    roles = assign_roles(table, "feature", given | ({label: "label"} if label else {}), trained)
    columns, texts = data_columns(table, roles), [name for name in roles if roles[name] == "text"]
    if not (columns or texts):
        raise InputError(f"{table.name} has no feature columns. --keep COLUMN reads one as text.")
    slabs = (table.numbers(columns[at]) + 0.0 for at in _slabs(len(columns)))
    keep_copies_together(fields, chain[Iterable[Any]](map(table.texts, texts), slabs), parts)
    fields |= {"origin": origin, "ids": _ids(table, roles), "understood": table.reading.finish()}
    if not texts:
        return standardised(fields, table, columns)
    numbers = table.numbers(columns) if columns else None
    faults: dict[int, str] = {}
    written = joined(table, texts, faults)
    if faults:
        raise InputError(f"{faults[min(faults)]}. Give the sample a text, or remove the row.")
    samples = SampleTable(table.name, table.ordinals(), texts=written, numbers=numbers)
    fields["source"] = pin_text_encoder(fields["source"], texts, table.reading.encoder)
    features = encode(samples, fields["source"]).warn().array()
    if not columns:
        return Dataset(**fields, pooled=features)
    data = standardised(fields, features)
    source = data.source.model_copy(update={"columns": (*texts, *columns)})
    return replace(data, source=source, pooled=data.prepared)


def _ids(table: Table, roles: dict[str, str]) -> tuple[str, ...] | None:
    """An index that repeats is what joining data frames leaves, and names nothing."""
    naming = [name for name in roles if roles[name] in ("name", "number")]
    others = [n for n in naming if roles[n] == "name" or KEY.fullmatch(spaced(n))]
    ids = sample_ids(table, roles.keys() - naming, [n for n in others if n != table.index])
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
        first = next(filter(partial(is_worded, table), list(table.columns)[:2]), None)
        if first and count_among(table.texts(first), wanted) and not holds_text(table, first):
            table = turn(table, first, [fold(label)])
    if (key := table.find(*IDS)) and not any(map(table.source, features)):
        table = widen(table, key, table.find(label), of_samples=True)
    if not (every_row and table.frame):
        drop_summaries(table)
    return table


def columns_of_model(table: Table, source: Source, width: int) -> Sequence[str]:
    """A model's columns, texts first. They are matched by name, where the model has names."""
    label, texts = table.find("label"), text_columns(source)
    plain = [name for name in table.columns if name not in (label, *id_columns(table))]
    if table.bare and len(plain) == width and not texts:
        table.say("features", "there is no header, so they are taken in the model's order")
        return plain
    if source.columns is not None:
        table.require(source.columns[len(texts) :])
        return source.columns
    groups = set(map(table.find, table.reading.by))
    sieves: tuple[Callable[[str], bool], ...] = (
        lambda name: not (name in groups or is_worded(table, name)),
        partial(is_feature, table),
    )
    columns = plain
    for sieve in sieves:
        columns = columns if len(columns) == width else list(filter(sieve, columns))
    if len(columns) != width:
        shown = list(map(repr, columns))
        shown[4:-4] = ["…"] * bool(shown[8:])
        raise InputError(
            f"{table.name} has {len(columns)} feature columns ({', '.join(shown)}); the model "
            f"takes {width}, by their order."
        )
    for name in (name for name in plain if name not in columns):
        table.say("note", "it is no feature", name)
    return columns


def columns_of_text(table: Table, expected: Sequence[str] = ()) -> list[str]:
    """Those that --text names, or else a model's own, or else those of the first kind found."""
    if table.bare and len(table.columns) == 1:
        return list(table.columns)
    if named := table.reading.text or (expected if any(map(table.find, expected)) else ()):
        table.require(list(named), "Name the columns of text with --text.")
        return list(named)
    if table.bare:
        raise InputError(
            f"{table.name} has no header. Start it with a row that heads the texts 'text', or name "
            "their column with --text: by its heading if it has one, or else by its number."
        )
    if texts := _texts_in(table):
        for name in texts:
            sure = name == table.find("text") or holds_text(table, name)
            why, remedy = ("", "") if sure else ("no other column can be", "--text confirms it")
            table.say("text", why, name, remedy=remedy)
        for name in (n for n in table.columns if n not in texts and holds_text(table, n)):
            table.say("note", column=name, remedy="--text names the columns to read")
        return texts
    remedy = (
        ", or name it with --text" if table.reading.has_options else ", or add the samples' ids"
    )
    raise InputError(f"{table.name} has no column of text. Head it 'text'{remedy}.")


def _texts_in(table: Table) -> list[str]:
    taken = (table.find("label"), *id_columns(table), *own_ids(table.columns))
    if not (free := [name for name in table.columns if name not in taken])[1:]:
        return [n for n in free if n == table.find("text") or _holds_words(table, n)]
    kinds: tuple[Callable[[str], object], ...] = (
        lambda name: name == table.find("text") or is_text_of_samples(table, name),
        lambda name: TEXT.fullmatch(fold(name)) and table.is_text(name) and is_worded(table, name),
        lambda name: holds_text(table, name) and not holds_dates(table, name),
    )
    return next(filter(None, (list(filter(kind, free)) for kind in kinds)), [])


def _holds_words(table: Table, heading: str) -> bool:
    """Codes such as T-104 say nothing to a model."""
    codes = (re.fullmatch(r"[!-~]*", t) and re.search(r"\d|^$", t) for t in table.texts(heading))
    return holds_text(table, heading) or (is_worded(table, heading) and not all(codes))


def joined(table: Table, columns: Sequence[str], faults: dict[int, str]) -> list[str]:
    """Each sample's text, from a subject and a body, say. An empty one goes into `faults`."""
    headings = [str(table.find(name)) for name in columns]
    texts = ["\n".join(cells).strip() for cells in zip(*map(table.texts, headings), strict=True)]
    check_limit(table.name, "characters in a text", max(map(len, texts), default=0))
    faults |= {
        at: f"{table.place(at, headings[0])}: the cell is empty"
        for at, text in enumerate(texts)
        if not text
    }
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
