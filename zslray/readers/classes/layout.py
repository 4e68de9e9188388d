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
from zslray.readers.tables import Column, Table, TableLike, open_table
from zslray.readers.tables.cells import is_number
from zslray.readers.tables.headings import ATTRIBUTE, NOTE, NUMBER
from zslray.readers.tables.layouts import turn, widen, without_summaries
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
) -> tuple[Table, Column | None]:
    """The table with a row for each class, and the column that names them, if one does."""
    table = without_summaries(table, labels)
    across = count_among(table.body, [label for label in labels if not is_number(label)])
    # In a table with a row for each value, the attributes' names repeat.
    repeating = (c for c in table.columns if attributes and c.is_text and not c.is_distinct)
    data = [column for column in repeating if count_among(column.texts, attributes) > 1]
    if key := key_of(table, labels, data):
        if not any(not ATTRIBUTE.fullmatch(column.title) for column in descriptions_in(key)):
            key = Column(table := widen(key), key.heading)
        down, top = count_among(key.texts, labels), fold(key.texts[0])
        marked = ATTRIBUTE.fullmatch(key.title) or (key.is_index and top in ("id", "class id"))
        headed = marked and not down and len(table.body) > 2
        expected = count_among(key.texts, attributes) > count_among(table.body, attributes)
        if headed or expected or across > max(1, 2 * down):
            table = without_summaries(turn(table, key), labels)
            key = key_of(table, labels)
    elif across > 1:
        key = (table := turn(table)).find("class")
    if key is None and not (listed or table.bare or table.sheet.frame):
        # Nothing else names the classes, so the first column does.
        key = first if (first := table.columns[0]).is_distinct else None
    return table, key


def key_of(table: Table, labels: Collection[str], data: Collection[object] = ()) -> Column | None:
    """The column that is most like the classes' names, apart from those known to be `data`."""
    headed, first, ranks = list(map(table.find, CLASS_HEADINGS)), table.besides()[:1], {}
    for column in (c for c in table.columns if c not in data and c.title not in TEXT_HEADINGS):
        is_headed, is_first = column in headed, column in first
        numbering = bool(NUMBER.fullmatch(column.title))
        lettered = column.is_text and bool(np.isnan(column.filled).any())
        if not (lettered or numbering or is_headed or column.is_index):
            continue
        texts, distinct = column.texts, column.is_distinct
        named = is_headed or (lettered and 2 * count_among(texts, labels) > len(labels))
        prose = (column.is_sentences and not is_first) or NOTE.fullmatch(column.title)
        worded = lettered and (named or not prose) and (is_first or column.is_worded)
        counts = texts == [str(at) for at in range(len(texts))]
        numbers = distinct and (not counts if column.is_index else numbering)
        coded = all(re.search(r"\d", text) for text in texts) or (numbering and not is_headed)
        if named or worded or numbers:
            # The signs of a column of names, the strongest first.
            ranks[column] = (
                named and lettered,
                worded and distinct and not coded,
                is_headed,
                not ATTRIBUTE.fullmatch(column.title),
                worded and distinct,
                worded and is_first,
                numbers,
                not column.is_index,
            )
    return max(ranks, key=ranks.__getitem__, default=None)


def descriptions_in(key: Column) -> list[Column]:
    """The columns of sentences beside the one of names."""
    others = (column for column in key.table.columns if column != key)
    return [column for column in others if column.is_sentences and not NOTE.fullmatch(column.title)]


def classes_of(
    table: Table,
    key: Column | None,
    attributes: Sequence[str] = (),
    described: Sequence[Column] = (),
    repeats: bool = False,
) -> ClassTable:
    """From the columns of names, attributes and descriptions. With no `key`, rows name the classes.

    Without attributes, a class may have several rows: each with a description, or any if `repeats`.
    """
    check_limit(table.name, "attributes", len(attributes))
    names = _checked_names(key, once=bool(attributes)) if key else table.ordinals()
    own = [tuple(c.texts[at] for c in described if c.texts[at]) for at in range(len(names))]
    if attributes:
        vectors = np.ascontiguousarray(table.numbers(attributes))
        return ClassTable(table.name, tuple(names), tuple(attributes), vectors, (), tuple(own))
    pairs = ((name, text) for name, some in zip(names, own, strict=True) for text in some or [""])
    return ClassTable.of(table.name, pairs, repeats)


def _checked_names(key: Column, once: bool) -> list[str]:
    earlier: dict[str, str] = {}
    for at, name in enumerate(key.texts):
        if not name:
            raise InputError(
                f"{key.place(at)}: the cell is empty. Name the class, or remove the row."
            )
        if once and fold(name) in earlier:
            raise InputError(
                f"{key.place(at)}: {name!r} is a duplicate of the class {earlier[fold(name)]!r} "
                "above. Keep one row for each class."
            )
        earlier[fold(name)] = name
    return key.texts
