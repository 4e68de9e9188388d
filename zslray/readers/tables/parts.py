"""A user's own split: the column that says which rows are for training, and which are held out."""

import re
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from zslray.errors import InputError
from zslray.readers.tables.headings import DOUBTFUL_FLAG, FLAG, PARTS, SPLIT, spaced
from zslray.readers.tables.roles import is_worded
from zslray.readers.tables.table import Table

MOST_PARTS = 8


def read_parts(
    table: Table, labelled: NDArray[np.bool_], classes: str | None
) -> tuple[list[str], list[str]]:
    """The columns that give a split, and each row's part. Only `labelled` rows need one.

    The column of `classes` gives none, though a class be called train.
    """
    found = {}
    for heading in table.columns:
        if heading not in (table.index, classes) and not table.reading.asks("keep", heading):
            read = _of_flags if FLAG.fullmatch(spaced(heading)) else _of_words
            if parts := read(table, heading, labelled):
                found[heading] = np.where(labelled, parts, "train").tolist()
    first: list[str] = next(iter(found.values()), [])
    if any(parts != first for parts in found.values()):
        both = " and ".join(map(repr, found))
        raise InputError(f"{table.name} has different splits in {both}. --ignore all but one.")
    return list(found), first


def _of_flags(table: Table, heading: str, labelled: NDArray[np.bool_]) -> list[str]:
    values = table.values(heading)
    if (table.filled(heading) == 1).all():
        values = np.nan_to_num(values)
    if set(np.unique(values[labelled & ~table.blank(heading)])) - {0, 1}:
        return _of_words(table, heading, labelled)
    if not ((values[labelled] == 0).any() and (values[labelled] == 1).any()):
        return []
    if DOUBTFUL_FLAG.fullmatch(spaced(heading)):
        raise _unclear(table, heading, "it may mark a part of a split, or mean something else")
    if len(gaps := np.flatnonzero(np.isnan(values) & labelled)):
        raise _unclear(table, heading, f"it is empty in row {table.rows[gaps[0]]}")
    marked = _part_of(re.sub("^(is|in|for)", "", spaced(heading)))
    rest = "test" if marked == "train" else "train"
    return [marked if flag else rest for flag in values == 1]


def _of_words(table: Table, heading: str, labelled: NDArray[np.bool_]) -> list[str]:
    is_headed = bool(SPLIT.fullmatch(spaced(heading)))
    if not (is_headed or is_worded(table, heading)):
        return []
    texts = table.texts(heading)
    if not 1 < len(set(texts)) <= MOST_PARTS:
        return []
    parts = {text: _part_of(text) for text in set(texts)}
    named, written = set(parts.values()) - {""}, sorted(set(compress(texts, labelled)))
    if not (named > {"train"} or (is_headed and len(written) > 1)):
        return []
    # Beside `test` alone, an empty cell is the other part.
    if strange := [text for text in written if not parts[text] and (text or "train" in named)]:
        what = repr(strange[0]) if strange[0] else "an empty cell"
        raise _unclear(table, heading, f"it looks like a split, and {what} names no part of one")
    return [parts[text] or "train" for text in texts]


def _part_of(text: str) -> str:
    """What `Training`, `test_seen` or `PublicTest` stands for. A sentence stands for none."""
    words = re.findall(r"[^\W\d]+", spaced(text))
    named = {PARTS.get(word) for word in (*words, "".join(words))} if len(words) < 4 else set()
    return next((part for part in ("test", "train", "val") if part in named), "")


def _unclear(table: Table, heading: str, why: str) -> InputError:
    return InputError(
        f"{table.name}, column {heading!r}: {why}. For a split, write train or test in each "
        f"labelled row. If it is none, say --ignore {heading!r}, or --keep {heading!r} to use it."
    )
