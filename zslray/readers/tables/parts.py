"""A user's own split: the column that says which rows are for training, and which are held out."""

import re
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from zslray.errors import InputError
from zslray.readers.tables.headings import DOUBTFUL_FLAG, FLAG, PARTS, SPLIT, spaced
from zslray.readers.tables.table import Column, Table

MOST_PARTS = 8


def read_parts(
    table: Table, labelled: NDArray[np.bool_], classes: Column | None
) -> tuple[dict[Column | None, str], list[str]]:
    """The role of the columns that give a split, and each row's part, if it is `labelled`.

    The column of `classes` gives none, though a class be called train.
    """
    found = {}
    for column in (each for each in table.besides(classes) if not each.is_kept):
        read = _of_flags if FLAG.fullmatch(spaced(column.heading)) else _of_words
        if parts := read(column, labelled):
            found[column] = np.where(labelled, parts, "train").tolist()
    first: list[str] = next(iter(found.values()), [])
    if any(parts != first for parts in found.values()):
        both = " and ".join(repr(column.heading) for column in found)
        raise InputError(f"{table.name} has different splits in {both}. --ignore all but one.")
    return dict.fromkeys(found, "split"), first


def _of_flags(column: Column, labelled: NDArray[np.bool_]) -> list[str]:
    title = spaced(column.heading)
    values = np.nan_to_num(column.values) if (column.filled == 1).all() else column.values
    if set(np.unique(values[labelled & ~column.blank])) - {0, 1}:
        return _of_words(column, labelled)
    if not {0, 1} <= set(values[labelled]):
        return []
    if DOUBTFUL_FLAG.fullmatch(title):
        raise _unclear(column, "it may mark a part of a split, or mean something else")
    if len(gaps := np.flatnonzero(np.isnan(values) & labelled)):
        raise _unclear(column, f"it is empty in row {column.table.rows[gaps[0]]}")
    marked = _part_of(re.sub("^(is|in|for)", "", title))
    rest = "test" if marked == "train" else "train"
    return [marked if flag else rest for flag in values == 1]


def _of_words(column: Column, labelled: NDArray[np.bool_]) -> list[str]:
    is_headed = SPLIT.fullmatch(spaced(column.heading))
    if not (is_headed or column.is_worded) or not 1 < len(set(column.texts)) <= MOST_PARTS:
        return []
    parts = {text: _part_of(text) for text in set(column.texts)}
    named, written = set(parts.values()) - {""}, sorted(set(compress(column.texts, labelled)))
    if not (named > {"train"} or (is_headed and len(written) > 1)):
        return []
    # Beside `test` alone, an empty cell is the other part.
    if strange := [text for text in written if not parts[text] and (text or "train" in named)]:
        what = repr(strange[0]) if strange[0] else "an empty cell"
        raise _unclear(column, f"it looks like a split, and {what} names no part of one")
    return [parts[text] or "train" for text in column.texts]


def _part_of(text: str) -> str:
    """What `Training`, `test_seen` or `PublicTest` stands for. A sentence stands for none."""
    words = re.findall(r"[^\W\d]+", spaced(text))
    named = {PARTS.get(word) for word in (*words, "".join(words))} if len(words) < 4 else set()
    return next((part for part in ("test", "train", "val") if part in named), "")


def _unclear(column: Column, why: str) -> InputError:
    name = repr(column.heading)
    return InputError(
        f"{column.table.name}, column {name}: {why}. For a split, write train or test in each "
        f"labelled row. If it is none, say --ignore {name}, or --keep {name} to use it."
    )
