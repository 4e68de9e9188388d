"""A data set from a table of features or of texts."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.classes import ClassTable
from zslray.data.dataset import UNLABELLED, Dataset, Floats, Indices, Prepared, Source
from zslray.data.samples import SampleTable
from zslray.data.splits import moments, rescaling
from zslray.encoders.encode import encode
from zslray.encoders.text import pin_text_encoder
from zslray.errors import InputError
from zslray.readers.arranging import arrange, classes_for, find_labels, keep_copies_together
from zslray.readers.reading import Reading
from zslray.readers.samples import columns
from zslray.readers.tables import Column, Table, TableLike
from zslray.readers.tables.headings import IDS, KEY, spaced
from zslray.readers.tables.parts import read_parts
from zslray.readers.tables.roles import assign_roles, data_columns
from zslray.readers.tables.sheets import Frame
from zslray.storage import user_path

SLAB_COLUMNS = 16


def read_table(
    samples: TableLike, attributes: TableLike, reading: Reading, label_column: str = "label"
) -> Dataset:
    """A table with a row for each sample. Rows without a label are the pool."""
    given = Frame(samples, own_index=False) if isinstance(samples, pd.DataFrame) else samples
    table = columns.open_samples(given, reading, str(label_column))
    label = columns.imported_labels(table, str(label_column))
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
    named = (c for c in columns.id_columns(table) if not (c.is_index or c.is_kept))
    given = dict.fromkeys(named, "name") | splits | {label: "label"}
    roles = assign_roles(table, "feature", given, trained)
    names, texts = data_columns(roles), [column for column in roles if roles[column] == "text"]
    if not (names or texts):
        raise InputError(f"{table.name} has no feature columns. --keep COLUMN reads one as text.")
    slabs = (table.numbers(names[at]) + 0.0 for at in _slabs(len(names)))
    keep_copies_together(fields, chain[Iterable[Any]]((text.texts for text in texts), slabs), parts)
    fields |= {"origin": origin, "ids": _ids(table, roles), "understood": table.reading.finish()}
    if not texts:
        return standardised(fields, table, names)
    numbers = table.numbers(names) if names else None
    faults: dict[int, str] = {}
    written = columns.joined(texts, faults)
    if faults:
        raise InputError(f"{faults[min(faults)]}. Give the sample a text, or remove the row.")
    samples = SampleTable(table.name, table.ordinals(), texts=written, numbers=numbers)
    headings = [column.heading for column in texts]
    fields["source"] = pin_text_encoder(fields["source"], headings, table.reading.encoder)
    features = encode(samples, fields["source"]).warn().array()
    if not names:
        return Dataset(**fields, pooled=features)
    data = standardised(fields, features)
    source = data.source.model_copy(update={"columns": (*headings, *names)})
    return replace(data, source=source, pooled=data.prepared)


def _ids(table: Table, roles: dict[Column, str]) -> tuple[str, ...] | None:
    """An index that repeats is what joining data frames leaves, and names nothing."""
    naming = [column for column in roles if roles[column] in ("name", "number")]
    others = [c for c in naming if roles[c] == "name" or KEY.fullmatch(spaced(c.heading))]
    ids = columns.sample_ids(table, roles.keys() - naming, [c for c in others if not c.is_index])
    return tuple(ids) if ids and (table.find(*IDS) or len(set(ids)) == len(ids)) else None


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
    fields: dict[str, Any], raw: Table | Floats, names: tuple[str, ...] = ()
) -> Dataset:
    """The data set whose columns have mean 0 and variance 1 over the training split.

    Methods scale each row to length 1, which would leave nothing of a column in small units.
    """
    width = len(names) if isinstance(raw, Table) else raw.shape[1]
    pooled = np.empty((len(fields["labels"]), width), np.float32)
    means, spreads = np.empty((2, width))
    for at in _slabs(width):
        block = raw.numbers(names[at]) if isinstance(raw, Table) else raw[:, at]
        block = np.ascontiguousarray(block)
        means[at], spreads[at] = moments(block, fields["splits"]["train"], width)
        if not np.isfinite(spreads[at]).all():
            column = at.start + int(np.isfinite(spreads[at]).argmin())
            name = repr(names[column]) if names else column + 1
            raise InputError(
                f"The features' column {name} holds numbers too large to compute with."
            )
        pooled[:, at] = rescaling(Source(), "features", means[at], spreads[at]).prepare(block)
    source = rescaling(fields["source"], "features", means, spreads)
    fields = fields | {"source": source.model_copy(update={"columns": names or None})}
    return Dataset(**fields, pooled=Prepared(pooled))


def _slabs(width: int) -> list[slice]:
    """A few columns at a time, so that a table is never in memory twice."""
    slabs = np.array_split(np.arange(width), max(1, width // SLAB_COLUMNS))
    return [slice(slab[0], slab[-1] + 1) for slab in slabs if len(slab)]
