"""Separated text, read in one way whatever its size.

`pyarrow.csv` cuts the cells and reads the numbers, but only after the csv module has taken the
quotes off. On its own it takes the rest of a file for one cell after an unclosed quote, drops the
quotes of `"No" he said`, and refuses short rows and a space before a quote.
"""

import codecs
import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from zslray.data.limits import LIMITS, check_limit
from zslray.errors import InputError
from zslray.readers.tables.textfiles import SAVE_IT, count_lines, reading

GAP = "\x1f"
"""A character that no cell holds. As a file's delimiter, it leaves one column."""
LINES = "\n"
"""The delimiter of a plain list, in which even a quote is text."""
DELIMITERS = "\t;|,"
"""On a tie the comma loses, since it is also a decimal mark."""
BLOCK = 1 << 22
SPACES_AFTER_QUOTE = re.compile(r'"[ \xa0]+(?=[,;|\t\r\n]|$)')

csv.field_size_limit(max(csv.field_size_limit(), LIMITS["characters in a text"]))


class Block(NamedTuple):
    """Whole rows, each on one line and without quotes."""

    numbers: Sequence[int]
    """Of the lines on which the rows start in the file."""
    text: bytes
    delimiter: str


def blocks(path: Path, encoding: str, delimiter: str, start: int = 1) -> Iterator[Block]:
    """The file from the line `start` on."""
    with reading(path):
        texts = _texts(path, encoding, start)
        for text in texts:
            if delimiter == LINES or (delimiter != " " and b'"' not in text):
                numbers = range(start, start := start + count_lines(text))
                yield Block(numbers, text, delimiter.replace(LINES, GAP))
                continue
            lines, rows = deque(text.decode().split("\n")[:-1]), {}
            while lines:
                try:
                    rows[start], taken = _unquoted(_lines(lines, texts), delimiter)
                except csv.Error as error:
                    raise InputError(f"{path}, row {start}: check its quotes ({error}).") from None
                start += taken
            yield Block(list(rows), "\n".join([*rows.values(), ""]).encode(), GAP)


def _texts(path: Path, encoding: str, start: int) -> Iterator[bytes]:
    """Runs of whole lines in UTF-8, each line ending in a line feed."""
    with path.open("rb") as raw:
        stream: Any = raw
        if encoding != "utf-8-sig":
            stream = TextIOWrapper(raw, encoding)
        elif raw.read(3) != codecs.BOM_UTF8:
            raw.seek(0)
        while text := stream.read(BLOCK) + stream.readline():
            text = text if stream is raw else text.encode()
            if b"\0" in text:
                raise InputError(f"{path} holds NULs, so it isn't text. {SAVE_IT}")
            if not text.isascii():
                text.decode()  # Bytes that are no UTF-8 are refused here, with the file's name.
            if b"\r" in text:
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            text = text.replace(GAP.encode(), b" ") + b"\n" * (not text.endswith(b"\n"))
            *above, text = text.split(b"\n", start - 1)
            start -= len(above)
            if text:
                yield text


def _lines(lines: deque[str], texts: Iterator[bytes]) -> Iterator[str]:
    """A quoted cell may run on past its block's end, and then takes in the next."""
    while lines or (text := next(texts, b"")):
        lines += () if lines else text.decode().split("\n")[:-1]
        yield lines.popleft() + "\n"


def _unquoted(lines: Iterator[str], delimiter: str) -> tuple[str, int]:
    """A row's cells, joined by GAP, and the number of lines that it takes."""
    line = next(lines)
    if delimiter == " ":
        line = line.replace("\xa0", " ").lstrip(" ")
    # Cells before the first quote or run of spaces can skip the csv module, which is slow.
    doubts = [line.find('"'), line.find("  ") if delimiter == " " else -1, len(line) - 1]
    plain = line.rfind(delimiter, 0, min(at for at in doubts if at >= 0)) + 1
    # Strict, or an unclosed quote would swallow rows. Spaces after a closing one are fine.
    rest = (SPACES_AFTER_QUOTE.sub(_closing, each) for each in chain([line[plain:]], lines))
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells = GAP.join(next(reader)).replace("\n", " ")
    return line[:plain].replace(delimiter, GAP) + cells, reader.line_num


def rows_of(parts: Iterator[Block]) -> Iterator[tuple[int, list[str]]]:
    for numbers, text, delimiter in parts:
        lines = (line[:-1].decode().split(delimiter) for line in BytesIO(text))
        yield from zip(numbers, lines, strict=True)


def _closing(found: re.Match[str]) -> str:
    """A doubled quote is part of a text, which keeps the spaces after it."""
    return found[0] if found.string[found.start() - 1] == '"' else '"'


def columns_of(
    path: Path, parts: Iterator[Block], most: int, numeric: Sequence[bool], mark: str
) -> tuple[list[int], list[Any]]:
    """The numbers of the rows, of which there are `most` or fewer, and the columns.

    A `numeric` column is held as numbers where it can be.
    """
    numbers: list[int] = []
    held = iter(np.empty((sum(numeric), most)))
    columns = [next(held) if each else np.full(most, None) for each in numeric]
    for block in parts:
        try:
            cells = _cut(block.text, block.delimiter, mark, [c.dtype != object for c in columns])
        except pa.ArrowInvalid:  # A row is short or long, or a word stands among the numbers.
            rows = [row for _, row in rows_of(iter([block]))]
            check_limit(path, "columns", width := max(len(columns), *map(len, rows)))
            check_limit(path, "cells", width * most)
            columns += [np.full(most, None) for _ in range(width - len(columns))]
            even = "".join(GAP.join(row) + GAP * (width - len(row)) + "\n" for row in rows)
            cells = _cut(even.encode(), GAP, mark, [False] * width)
        for at, part in enumerate(cells.columns):
            if part.type == pa.string() and columns[at].dtype != object:
                try:
                    part = _cut("\n".join([*part.to_pylist(), ""]).encode(), GAP, mark, [True])[0]
                except pa.ArrowInvalid:
                    columns[at] = columns[at].astype(object)
            columns[at][len(numbers) : len(numbers) + len(part)] = part.to_numpy()
        numbers += block.numbers
    return numbers, [column[: len(numbers)] for column in columns]


def _cut(text: bytes, delimiter: str, mark: str, numeric: Sequence[bool]) -> pa.Table:
    types = {str(at): pa.float64() if each else pa.string() for at, each in enumerate(numeric)}
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=[*types]),
        pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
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
