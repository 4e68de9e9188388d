"""Separated text, read in one way whatever its size.

`pyarrow.csv` cuts the cells and reads the numbers, but only after the csv module has taken the
quotes off. On its own it takes the rest of a file for one cell after an unclosed quote, drops the
quotes of `"No" he said`, and refuses short rows and a space before a quote.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from zslray.data.limits import LIMITS, check_limit
from zslray.errors import InputError
from zslray.readers.files import SAVE_IT, reading

GAP = "\x1f"
"""A character that no cell holds. As a file's delimiter, it leaves one column."""
LINES = "\n"
"""The delimiter of a plain list, in which even a quote is text."""
DELIMITERS = "\t;|,"
"""On a tie the comma loses, since it is also a decimal mark."""
BLOCK = 1 << 22
"""The characters that are cut into cells at once."""
SPACES_AFTER_QUOTE = re.compile(r'"[ \xa0]+(?=[,;|\t\r\n]|$)')

csv.field_size_limit(max(csv.field_size_limit(), LIMITS["characters in a text"]))


def read_rows(
    path: Path, encoding: str, delimiter: str, start: int = 1
) -> Iterator[tuple[int, str]]:
    """From the line `start` on: the line on which each row starts, and its cells joined by GAP."""
    with reading(path), path.open(encoding=encoding) as stream:
        lines = (line.replace(GAP, " ") for line in islice(stream, start - 1, None))
        for line in lines:
            try:
                row, taken = _unquoted(line.removesuffix("\n"), lines, delimiter)
            except csv.Error as error:
                raise InputError(f"{path}, row {start}: check its quotes ({error}).") from None
            if "\0" in row:
                raise InputError(f"{path} holds NULs, so it isn't text. {SAVE_IT}")
            yield start, row
            start += taken


def _unquoted(line: str, later: Iterator[str], delimiter: str) -> tuple[str, int]:
    """A row's cells, and the number of lines that it takes: a quoted cell may run on."""
    if delimiter == " ":
        line = line.replace("\xa0", " ").lstrip(" ")
    # Cells before the first quote or run of spaces can skip the csv module, which is slow.
    doubts = [at for at in (line.find('"'), line.find("  ") if delimiter == " " else -1) if at >= 0]
    if delimiter == LINES or not doubts:
        return line.replace(delimiter, GAP), 1
    plain = line.rfind(delimiter, 0, min(doubts)) + 1
    # Strict, or an unclosed quote would swallow rows. Spaces after a closing one are fine.
    rest = (SPACES_AFTER_QUOTE.sub(_closing, each) for each in chain([f"{line[plain:]}\n"], later))
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells = GAP.join(next(reader)).replace("\n", " ")
    return line[:plain].replace(delimiter, GAP) + cells, reader.line_num


def _closing(found: re.Match[str]) -> str:
    """A doubled quote is part of a text, which keeps the spaces after it."""
    return found[0] if found.string[found.start() - 1] == '"' else '"'


def columns_of(
    path: Path, rows: Iterator[tuple[int, str]], most: int, numeric: Sequence[bool], mark: str
) -> tuple[list[int], list[Any]]:
    """The numbers of the rows, of which there are `most` or fewer, and the columns.

    A `numeric` column is held as numbers where it can be.
    """
    numbers: list[int] = []
    held = iter(np.empty((sum(numeric), most)))
    columns = [next(held) if each else np.full(most, None) for each in numeric]
    for block in _blocks(rows):
        try:
            cells = _cut(block.values(), mark, [column.dtype != object for column in columns])
        except pa.ArrowInvalid:  # A row is short or long, or a word stands among the numbers.
            width = max(len(columns), *(row.count(GAP) + 1 for row in block.values()))
            check_limit(path, "columns", width)
            check_limit(path, "cells", width * most)
            columns += [np.full(most, None) for _ in range(width - len(columns))]
            even = (row + GAP * (width - 1 - row.count(GAP)) for row in block.values())
            cells = _cut(even, mark, [False] * width)
        for at, part in enumerate(cells.columns):
            if part.type == pa.string() and columns[at].dtype != object:
                try:
                    part = _cut(part.to_pylist(), mark, [True])[0]
                except pa.ArrowInvalid:
                    columns[at] = columns[at].astype(object)
            columns[at][len(numbers) : len(numbers) + len(part)] = part.to_numpy()
        numbers += block
    return numbers, [column[: len(numbers)] for column in columns]


def _blocks(rows: Iterator[tuple[int, str]]) -> Iterator[dict[int, str]]:
    for number, row in rows:
        block, size = {number: row}, len(row)
        while size < BLOCK and (later := next(rows, None)):
            block[later[0]] = later[1]
            size += len(later[1]) + 1
        yield block


def _cut(rows: Iterable[str], mark: str, numeric: Sequence[bool]) -> pa.Table:
    text = "\n".join([*rows, ""]).encode()
    types = {str(at): pa.float64() if each else pa.string() for at, each in enumerate(numeric)}
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=[*types]),
        pyarrow.csv.ParseOptions(delimiter=GAP, quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], decimal_point=mark),
    )


def delimiter_of_numbers(lines: list[str]) -> str:
    """The one that splits most lines alike. A space counts half, since names hold spaces too."""
    return max(DELIMITERS + " ", key=lambda each: _regular(lines, each) / (1 + (each == " ")))


def delimiter_of_texts(lines: list[str], is_heading: Callable[[str], bool], is_csv: bool) -> str:
    """The one in the header, since a text may hold any. A plain list has no header."""
    likeliest = sorted(DELIMITERS, key=lambda each: -_regular(lines, each))
    for at, line in enumerate(lines[:10]):
        for each in likeliest:
            cells = next(_split([line], each))
            alike = 2 * _regular(lines[at:], each) > len([*_split(lines[at:], each)]) > 1
            sure = (is_csv and not at) or (alike and all(len(c.split()) < 3 for c in cells))
            # Below a plain file's first line, one heading may be a text's first word.
            if sure and cells[1:] and sum(map(is_heading, cells)) > (at and not is_csv):
                return each
        if not at and is_heading(line.strip('"')) and " " not in line:
            return GAP
    if is_csv:
        return next((each for each in likeliest if _regular(lines[:1], each)), GAP)
    return "\t" if all("\t" in line for line in lines) else LINES


def _regular(lines: list[str], delimiter: str) -> int:
    """How many lines this delimiter splits into equally many cells."""
    widths = Counter(len(row) for row in _split(lines, delimiter) if len(row) > 1)
    return max(widths.values(), default=0)


def _split(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    starts = [line[: LIMITS["characters in a text"] // len(lines)] for line in lines]
    return csv.reader(starts, delimiter=delimiter, skipinitialspace=True)
