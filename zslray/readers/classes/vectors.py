"""Classes' vectors from a table: their attributes, or their descriptions' embeddings."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from zslray.data.classes import ClassTable
from zslray.data.dataset import Floats, Source, numbered
from zslray.data.limits import check_limit
from zslray.data.names import count_among, fold, text_of
from zslray.encoders.text import TEXT_ENCODER, embed_texts
from zslray.errors import InputError
from zslray.readers.classes.lists import (
    ClassNames,
    name_classes,
    read_class_names,
    read_numbered,
)
from zslray.readers.reading import Reading
from zslray.readers.tables import Table, TableLike, drop_summaries, open_table, turn, widen
from zslray.readers.tables.cells import is_number
from zslray.readers.tables.headings import ATTRIBUTE, NOTE, NUMBER
from zslray.readers.tables.roles import (
    assign_roles,
    data_columns,
    is_sentences,
    is_worded,
)

CLASS_HEADINGS = ("class", "class name", "classname", "classes", "label")
TEXT_HEADINGS = ("description", "descriptions")
AWA_MATRIX = "predicate-matrix-continuous.txt"


def read_classes(
    attributes: TableLike | Table,
    text_encoder: str | None = None,
    labels: Collection[str] = (),
    class_names: ClassNames = None,
    reading: Reading | None = None,
) -> ClassTable:
    """A table of attributes or of descriptions, a bare matrix, or the AwA text files.

    `labels` are what the samples call their classes, which shows how the table is laid out.
    """
    table = attributes if isinstance(attributes, Table) else open_classes(attributes, reading)
    if is_awa := Path(table.name).match("predicate-matrix*.txt") and table.bare:
        class_names = class_names or Path(table.name).with_name("classes.txt")
    listed = read_class_names(class_names)
    table, key = upright(table, {*labels, *(listed.names if listed else ())}, listed is not None)
    roles = assign_roles(table, "attribute", {} if key is None else {key: "name"})
    names = [] if key is None else table.texts(key)
    source, rows = Source(), list(range(len(table.rows)))
    if columns := data_columns(table, roles):
        check_limit(table.name, "attributes", len(columns))
        check_names(table, key)
        vectors = np.ascontiguousarray(table.numbers(columns))
        if table.bare and listed and len(vectors) != len(listed.names) == len(columns):
            table.say("turned", "it has a column for each of the class names")
            vectors = np.ascontiguousarray(vectors.T)
        columns = numbered("attribute", vectors.shape[1]) if table.bare else columns
    elif described := [heading for heading in roles if roles[heading] == "description"]:
        source = Source(text_encoder=text_encoder or TEXT_ENCODER)
        rows, vectors, source = _embed(table, key, described, source)
        names = [names[row] for row in rows] if names else []
        columns = numbered("text", vectors.shape[1])
    else:
        raise InputError(
            f"{table.name} has {'no attributes' if len(table.columns) > 1 else 'one column'}. "
            "Beside the class names it needs a column for each attribute, or one named "
            "'description'."
        )
    if is_awa:
        # The attributes' names are beside the matrix, and -1 marks a missing rating.
        columns = read_numbered(predicates := Path(table.name).with_name("predicates.txt"))
        if len(columns) != vectors.shape[1]:
            raise InputError(f"{table.name} needs a column for each line of {predicates}.")
        vectors = vectors.clip(min=0)
    others = {
        heading: [texts[row] for row in rows]
        for heading, role in roles.items()
        if role in ("name", "number") and heading != key
        for texts in [
            table.texts(heading) if role == "name" else list(map(text_of, table.values(heading)))
        ]
    }
    if key is None and len(vectors) == len(rows):
        names = next((others[heading] for heading in others if heading != table.index), [])
    named, aliases = name_classes(table.name, len(vectors), names, listed, labels)
    if not aliases and count_among(named, labels) < len(labels):
        aliases = tuple(_aliases(table, others, labels))
    return ClassTable(table.name, named, columns, vectors, aliases, source=source)


def read_new_classes(
    file: TableLike, attributes: Sequence[str], source: Source
) -> tuple[tuple[str, ...], Floats]:
    """Names and raw vectors of classes to add to a model. Columns are matched by name."""
    described = source.text_encoder is not None
    table = open_classes(file, expected=() if described else attributes)
    if described or None in map(table.source, attributes):
        table, key = upright(table, (), False, attributes)
    else:
        drop_summaries(table)
        key = key_of(table, (), set(map(table.source, attributes)))
    if key is None:
        raise InputError(f"{table.name} needs a column 'class', with the new classes' names.")
    names = table.texts(key)
    if not described:
        unnamed = tuple(attributes) == numbered("attribute", len(attributes))
        if unnamed and table.find(attributes[0]) is None:
            # A model of a bare matrix knows its attributes by their order.
            found = data_columns(table, assign_roles(table, "attribute", {key: "name"}))
            attributes = found if len(found) == len(attributes) else attributes
        table.require(attributes)
        check_names(table, key)
        return tuple(names), table.numbers(attributes)
    columns = [name for name in table.columns if name != key and is_sentences(table, name)]
    if not (columns := [name for name in columns if not NOTE.fullmatch(fold(name))]):
        raise InputError(
            f"{table.name} has no column 'description', and this model knows classes by theirs."
        )
    rows, vectors, _ = _embed(table, key, columns, source)
    return tuple(names[row] for row in rows), vectors


def open_classes(
    file: TableLike, reading: Reading | None = None, expected: Collection[str] = ()
) -> Table:
    if isinstance(file, str | Path) and (matrix := Path(file).expanduser() / AWA_MATRIX).is_file():
        file = matrix
    reading = reading or Reading()
    headings = (*CLASS_HEADINGS, *TEXT_HEADINGS, reading.key or "class")
    return open_table(file, "classes", headings, reading, expected)


def upright(
    table: Table, labels: Collection[str], listed: bool, attributes: Collection[str] = ()
) -> tuple[Table, str | None]:
    """The table with a row for each class, and the column that names them, if one does."""
    drop_summaries(table, labels)
    worded = [label for label in labels if not is_number(label)]
    across = count_among(table.columns, worded)
    # In a table with a row for each value, the attributes' names repeat.
    texts = {
        name: table.texts(name) for name in table.columns if attributes and table.is_text(name)
    }
    data = [n for n, t in texts.items() if len(set(t)) < len(t) and count_among(t, attributes) > 1]
    if (key := key_of(table, labels, data)) is not None:
        others = [
            name
            for name in table.columns
            if name != key
            and not NOTE.fullmatch(fold(name))
            and not ATTRIBUTE.fullmatch(fold(name))
        ]
        if not any(is_sentences(table, name) for name in others):
            table = widen(table, key)
        down, top = count_among(table.texts(key), labels), fold(table.texts(key)[0])
        marked = ATTRIBUTE.fullmatch(fold(key)) or (
            key == table.index and top in ("id", "class id")
        )
        headed = marked and not down and len(table.columns) > 2
        expected = count_among(table.texts(key), attributes) > count_among(
            table.columns, attributes
        )
        if headed or expected or across > max(1, 2 * down):
            drop_summaries(table := turn(table, key), labels)
            key = key_of(table, labels)
    elif across > 1:
        table, key = turn(table), "class"
    if key is None and not (listed or table.bare or 0 in table.sheet.head):
        # Nothing else names the classes, so the first column does.
        first = next(iter(table.columns))
        key = first if len(set(table.texts(first))) == len(table.rows) else None
    return table, key


def key_of(table: Table, labels: Collection[str], data: Collection[object] = ()) -> str | None:
    """The column that is most like the classes' names, apart from those known to be `data`."""
    headed, ranks = [table.find(heading) for heading in CLASS_HEADINGS], {}
    first = next((heading for heading in table.columns if heading != table.index), None)
    for heading in table.columns:
        title, is_index = fold(heading), heading == table.index
        numbering = is_index or bool(NUMBER.fullmatch(title))
        lettered = table.is_text(heading) and bool(np.isnan(table.filled(heading)).any())
        if (
            heading in data
            or title in TEXT_HEADINGS
            or not (lettered or numbering or heading in headed)
        ):
            continue
        texts = table.texts(heading)
        distinct = len(set(texts)) == len(texts)
        named = heading in headed or (lettered and 2 * count_among(texts, labels) > len(labels))
        prose = (is_sentences(table, heading) and heading != first) or NOTE.fullmatch(title)
        worded = (
            lettered and (named or not prose) and (heading == first or is_worded(table, heading))
        )
        numbers = (
            numbering and distinct and texts != [str(at) for at in range(len(texts))] * is_index
        )
        coded = all(re.search(r"\d", text) for text in texts) or (
            NUMBER.fullmatch(title) and heading not in headed
        )
        if named or worded or numbers:
            ranks[heading] = (
                named and lettered,
                worded and distinct and not coded,
                heading in headed,
                not ATTRIBUTE.fullmatch(title),
                worded and distinct,
                worded and heading == first,
                numbers,
                not is_index,
            )
    return max(ranks, key=ranks.__getitem__, default=None)


def _aliases(table: Table, others: dict[str, list[str]], labels: Collection[str]) -> list[str]:
    """The column, among those that name or number the classes, that the labels refer to."""
    fits = {heading: count_among(texts, labels) for heading, texts in others.items()}
    if table.index in fits and others[table.index][0] == "0":
        # An index counts from 0 whatever the labels do, so it says nothing.
        del fits[table.index]
    best = [name for name in fits if fits[name] == max(fits.values()) > len(labels) / 2]
    best = [name for name in best if name != table.index] or best
    if rivals := [name for name in best if others[name] != others[best[0]]]:
        raise InputError(
            f"The labels fit both {best[0]!r} and {rivals[0]!r} in {table.name}. --ignore one."
        )
    for heading in best[:1]:
        table.say("label", "the samples name their classes by it", heading)
    return others[best[0]] if best else []


def check_names(table: Table, key: str | None, repeats: bool = False) -> None:
    earlier: dict[str, str] = {}
    for at, name in enumerate(table.texts(key) if key else ()):
        if not name:
            place = table.place(at, str(key))
            raise InputError(f"{place}: the cell is empty. Name the class, or remove the row.")
        if fold(name) in earlier and not repeats:
            raise InputError(
                f"{table.place(at, str(key))}: {name!r} is a duplicate of the class "
                f"{earlier[fold(name)]!r} above. Keep one row for each class."
            )
        earlier[fold(name)] = name


def _embed(
    table: Table, key: str | None, columns: Sequence[str], source: Source
) -> tuple[list[int], Floats, Source]:
    """Each class's first row, and its vector: the mean over its descriptions, at length 1."""
    check_names(table, key, repeats=True)
    names = list(map(fold, table.texts(key))) if key else table.rows.tolist()
    first: dict[object, int] = {}
    owners: list[int] = []
    texts: list[str] = []
    for at, cells in enumerate(zip(*map(table.texts, columns), strict=True)):
        if not any(cells):
            place = table.place(at, columns[0])
            raise InputError(f"{place}: the cell is empty. Describe the class, or remove the row.")
        texts += filter(None, cells)
        owners += [first.setdefault(names[at], at)] * (len(texts) - len(owners))
    vectors, source = embed_texts(texts, source)
    if len(texts) > len(first):
        table.say("descriptions", f"{len(texts)} of them, averaged for {len(first)} classes")
        sums = np.zeros((len(first), vectors.shape[1]), vectors.dtype)
        np.add.at(sums, np.searchsorted(list(first.values()), owners), vectors)
        vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return list(first.values()), vectors, source
