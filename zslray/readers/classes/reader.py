"""The one reader of classes: for an import, for a model that is to learn more, and for `label`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.classes import ClassTable
from zslray.data.dataset import Source, numbered
from zslray.data.limits import check_limit
from zslray.data.names import count_among, fold, text_of
from zslray.encoders.text import TEXT_ENCODER, embed_descriptions
from zslray.errors import InputError
from zslray.readers.classes.layout import classes_of, descriptions_in, key_of, open_classes, upright
from zslray.readers.classes.lists import attribute_names, name_classes, read_class_names
from zslray.readers.classes.word_vectors import is_vocabulary, word_vectors
from zslray.readers.classes.wording import worded_classes
from zslray.readers.reading import Reading
from zslray.readers.tables import Column, Table, TableLike
from zslray.readers.tables.cells import finite_rows
from zslray.readers.tables.layouts import without_summaries
from zslray.readers.tables.parts import read_parts
from zslray.readers.tables.records import frame_of
from zslray.readers.tables.roles import assign_roles, data_columns


def read_classes(
    given: Any,
    reading: Reading | None = None,
    labels: Collection[str] = (),
    *,
    worded: bool = False,
    attributes: Sequence[str] | None = None,
    source: Source | None = None,
) -> ClassTable:
    """Classes from a file, a DataFrame, a dict, a list or an array.

    Each gets a raw vector: its attributes, or else the embedding of its descriptions.

    Args:
        labels: What the samples call their classes, which shows how the table is laid out.
        worded: Names alone will do, and descriptions stay words, beside any attributes.
        attributes: A model's own, which are matched by name. By default, all that the table has.
        source: That model's, which says whether it knows classes by their descriptions.
    """
    reading = reading or Reading(has_options=attributes is None)
    if worded:
        return worded_classes(given, reading, attributes)
    if source is not None:
        return _for_model(given, reading, attributes or (), source)
    listed = None if reading.class_names is None else read_class_names(reading.class_names)
    if isinstance(given, Mapping):
        rows = list(given.values())
        if not all(isinstance(row, Mapping) or np.array(row).dtype.kind == "U" for row in rows):
            return _of_array(rows, list(map(text_of, given)), labels, listed)
        given = frame_of("attributes", given, "classes")
    elif isinstance(given, np.ndarray | list | tuple):
        if not all(isinstance(row, str) for row in given):
            return _of_array(given, [], labels, listed)
        given = pd.DataFrame({"description": given})
    if listed and isinstance(given, str | Path) and is_vocabulary(given, len(listed.names)):
        vectors = word_vectors(given, listed.names, reading)
        return replace(_of_array(vectors, list(listed.names), labels, listed), file=str(given))
    return _for_import(open_classes(given, reading), labels, listed)


def _for_import(table: Table, labels: Collection[str], listed: ClassTable | None) -> ClassTable:
    """A table of attributes or of descriptions, a bare matrix, or the AwA text files."""
    if is_awa := Path(table.name).match("predicate-matrix*.txt") and table.bare:
        listed = listed or read_class_names(Path(table.name).with_name("classes.txt"))
    table, key = upright(table, {*labels, *(listed.names if listed else ())}, listed is not None)
    splits, parts = read_parts(table, np.ones(len(table.rows), bool), key)
    roles = assign_roles(table, "attribute", splits | {key: "name"})
    if columns := data_columns(roles):
        classes = classes_of(table, key, columns)
    elif described := [column for column in roles if roles[column] == "description"]:
        source = Source(text_encoder=table.reading.encoder or TEXT_ENCODER)
        classes = _embedded(key, described, source)
    else:
        raise InputError(
            f"{table.name} has {'no attributes' if len(table.body) > 1 else 'one column'}. "
            "Beside the class names it needs a column for each attribute, or one named "
            "'description'."
        )
    vectors, attributes = classes.vectors, classes.attributes
    if table.bare and columns:
        if listed and len(vectors) != len(listed.names) == len(columns):
            table.say("turned", "it has a column for each of the class names")
            vectors = np.ascontiguousarray(vectors.T)
        attributes = numbered("attribute", vectors.shape[1])
    if is_awa:
        # The attributes' names are beside the matrix, and -1 marks a missing rating.
        attributes = attribute_names(Path(table.name).with_name("predicates.txt"), vectors)
        vectors = vectors.clip(min=0)
    # A class may have a row for each of its descriptions.
    rows = np.flatnonzero(~pd.Index(map(fold, key.texts if key else table.ordinals())).duplicated())
    others: dict[Column, list[str]] = {}
    for column in (c for c in roles if roles[c] in ("name", "number") and c != key):
        cells = column.cells if roles[column] == "name" else column.values
        others[column] = list(map(text_of, cells[rows].tolist()))
    names = list(classes.names) if key else []
    if key is None and len(vectors) == len(table.rows):
        names = next((others[column] for column in others if not column.is_index), [])
    named, aliases = name_classes(table.name, len(vectors), names, listed, labels)
    if not aliases and count_among(named, labels) < len(labels):
        aliases = _aliases(others, labels)
    unseen = tuple(at for at, row in enumerate(rows) if parts and parts[row] == "test")
    return ClassTable(table.name, named, attributes, vectors, aliases, (), classes.source, unseen)


def _for_model(
    file: TableLike, reading: Reading, attributes: Sequence[str], source: Source
) -> ClassTable:
    described = source.text_encoder is not None
    table = open_classes(file, reading, () if described else attributes)
    if described or None in map(table.source, attributes):
        table, key = upright(table, (), False, attributes)
    else:
        table = without_summaries(table)
        key = key_of(table, (), set(map(table.source, attributes)))
    if key is None:
        raise InputError(f"{table.name} needs a column 'class', with the new classes' names.")
    if described:
        if not (columns := descriptions_in(key)):
            raise InputError(
                f"{table.name} has no column 'description', and this model knows classes by theirs."
            )
        return _embedded(key, columns, source)
    unnamed = tuple(attributes) == numbered("attribute", len(attributes))
    if unnamed and table.find(attributes[0]) is None:
        # A model of a bare matrix knows its attributes by their order.
        found = data_columns(assign_roles(table, "attribute", {key: "name"}))
        attributes = found if len(found) == len(attributes) else attributes
    table.check_learnt(attributes)
    return classes_of(table, key, attributes)


def _of_array(
    rows: Any, own: list[str], labels: Collection[str], listed: ClassTable | None
) -> ClassTable:
    vectors = finite_rows("attributes", rows, (2,)).astype(np.float64)
    check_limit("attributes", "classes", len(vectors))
    check_limit("attributes", "attributes", vectors.shape[1])
    names, numbers = name_classes("attributes", len(vectors), own, listed, labels)
    columns = numbered("attribute", vectors.shape[1])
    return ClassTable("attributes", names, columns, vectors, numbers)


def _embedded(key: Column | None, columns: Sequence[Column], source: Source) -> ClassTable:
    for at in np.flatnonzero(np.all([column.blank for column in columns], 0)).tolist():
        place = columns[0].place(at)
        raise InputError(f"{place}: the cell is empty. Describe the class, or remove the row.")
    classes = classes_of(table := columns[0].table, key, described=columns)
    if (count := sum(map(len, classes.descriptions))) > len(classes.names):
        table.say("descriptions", f"{count} of them, averaged for {len(classes.names)} classes")
    return embed_descriptions(classes, source)


def _aliases(others: dict[Column, list[str]], labels: Collection[str]) -> tuple[str, ...]:
    """Of the `others` that name or number the classes, the one that the labels refer to."""
    # An index that counts from 0 does so whatever the labels do, so it says nothing.
    telling = [column for column in others if not (column.is_index and others[column][0] == "0")]
    fits = {column: count_among(others[column], labels) for column in telling}
    best = [column for column in fits if fits[column] == max(fits.values()) > len(labels) / 2]
    if not (best := [column for column in best if not column.is_index] or best):
        return ()
    for rival in (column for column in best if others[column] != others[best[0]]):
        both = f"{best[0].heading!r} and {rival.heading!r}"
        raise InputError(f"The labels fit both {both} in {rival.table.name}. --ignore one.")
    best[0].say("label", "the samples name their classes by it")
    return tuple(others[best[0]])
