"""A table of classes: which way up it is, which column names them, and its ClassTable."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from zslray.data.classes import ClassTable
from zslray.data.limits import check_limit
from zslray.data.names import count_among, fold
from zslray.errors import InputError
from zslray.readers.reading import Reading
from zslray.readers.tables import Table, TableLike, drop_summaries, open_table, turn, widen
from zslray.readers.tables.cells import is_number
from zslray.readers.tables.headings import ATTRIBUTE, NOTE, NUMBER
from zslray.readers.tables.roles import (
    is_sentences,
    is_worded,
)
from zslray.storage import user_path

CLASS_HEADINGS = ("class", "class name", "classname", "classes", "label")
TEXT_HEADINGS = ("description", "descriptions")
AWA_MATRIX = "predicate-matrix-continuous.txt"


def open_classes(file: TableLike, reading: Reading, expected: Collection[str] = ()) -> Table:
    if isinstance(file, str | Path) and (matrix := user_path(file) / AWA_MATRIX).is_file():
        file = matrix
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
    if key is None and not (listed or table.bare or table.frame):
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
            # The signs of a column of names, the strongest first.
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


def descriptions_in(table: Table, key: str) -> list[str]:
    others = (name for name in table.columns if name != key and not NOTE.fullmatch(fold(name)))
    return [name for name in others if is_sentences(table, name)]


def classes_of(
    table: Table,
    key: str | None,
    attributes: Sequence[str] = (),
    described: Sequence[str] = (),
    repeats: bool = False,
) -> ClassTable:
    """From the columns of names, attributes and descriptions. With no `key`, rows name the classes.

    Without attributes, a class may have several rows: each with a description, or any if `repeats`.
    """
    check_limit(table.name, "attributes", len(attributes))
    check_names(table, key, repeats=not attributes)
    names = table.texts(key) if key else table.ordinals()
    texts = [table.texts(heading) for heading in described]
    own = [tuple(column[at] for column in texts if column[at]) for at in range(len(names))]
    if attributes:
        vectors = np.ascontiguousarray(table.numbers(attributes))
        return ClassTable(table.name, tuple(names), tuple(attributes), vectors, (), tuple(own))
    pairs = ((name, text) for name, some in zip(names, own, strict=True) for text in some or [""])
    return ClassTable.of(table.name, pairs, repeats)
