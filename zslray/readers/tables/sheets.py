"""Each file format as cells, with no meaning attached."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from zslray.data.limits import check_limit
from zslray.data.names import fold, text_of
from zslray.errors import InputError
from zslray.readers.files import JSON_LINES, PARQUET, RECORDS, SAVE_IT, WORKBOOKS, reading, survey
from zslray.readers.tables import delimited
from zslray.readers.tables.cells import decimal_mark
from zslray.readers.tables.headings import OF_SAMPLES, TEXT
from zslray.readers.tables.records import frame_of, read_document


class Frame(NamedTuple):
    """A DataFrame, and where it comes from."""

    rows: pd.DataFrame
    name: str = "The DataFrame"
    own_index: bool = True
    """If not, an index that only counts from 0 was made up by pandas, and names nothing."""
    home: Path = Path()
    """Where the paths in it start."""
    first: int = 0
    """If it is only a part of a file, that part's first row."""
    unique: Collection[str] | None = None
    """If it is only a part of a file, the columns of ids that repeat none in that file."""


TableLike: TypeAlias = str | Path | pd.DataFrame | Frame
Row = tuple[int, Sequence[Any]]
Body = tuple[Sequence[int], list[NDArray[Any]]]
"""The rows' numbers, and the columns."""

HEAD_ROWS, LARGE_BYTES = 50, 1 << 18
UNREAD = (".xls", ".ods", ".numbers", ".mat", ".npz", ".pkl", ".pickle", ".pt", ".pth", ".h5")
BINARY = (".npy", *WORKBOOKS, *PARQUET, *UNREAD)
NESTED = (Mapping, list, tuple, set, np.ndarray, bytes)
PLAIN = re.compile(r"-?(0|[1-9]\d{0,8})([.,]\d+)?([eE][-+]?\d+)?")
MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class Sheet(NamedTuple):
    name: str
    head: dict[int, list[str]]
    """The first rows that hold anything, by number. A data frame has only its header, as row 0."""
    body: Callable[[int], Body]
    """All from a row on."""
    mark: str = "."
    """The decimal mark, unless a number shows another."""
    encoding: str = ""
    is_list: bool = False
    """Whether these are a plain file's lines."""
    step: int = 1
    """2 where each line ends twice, as Python's csv module leaves it on Windows."""
    nested: Sequence[str] = ()
    """The columns that were left out, since they hold lists."""
    frame: Frame | None = None


def open_sheets(
    table: TableLike, rows_are: str, known: Collection[str], of_texts: bool = False
) -> list[Sheet]:
    """`rows_are` names the limit on a table's length. Columns with `known` headings stay text."""
    if isinstance(table, pd.DataFrame | Frame):
        return [_frame_sheet(table if isinstance(table, Frame) else Frame(table), rows_are, known)]
    if not isinstance(table, str | Path):
        raise InputError(f"A table is a path or a DataFrame, not {type(table).__name__}.")
    file, title = re.split(r"(?i)(?<=\.xls[xm])#|$", str(table), maxsplit=1)
    with reading(file) as path:
        match path.suffix.lower():
            case suffix if suffix in UNREAD:
                raise InputError(f"{path} is in a format that zslray doesn't read. {SAVE_IT}")
            case suffix if suffix in WORKBOOKS:
                sheets = _read_workbook(path, title)
                return [grid(f"{path}#{name}", list(enumerate(rows, 1))) for name, rows in sheets]
            case suffix if suffix in PARQUET:
                _check_size(path, rows_are, (it := pq.read_metadata(path)).num_rows, it.num_columns)
                frame = pq.read_table(path).to_pandas(split_blocks=True, integer_object_nulls=True)
                return [_frame_sheet(Frame(frame, str(path), False, path.parent), rows_are, known)]
            case suffix if suffix in RECORDS:
                if suffix in JSON_LINES:
                    _check_size(path, rows_are, survey(path)[1])
                frame = frame_of(path, data := read_document(path), rows_are, known)
                if suffix in JSON_LINES and None in data:
                    frame = frame.rename(lambda at: at + 1)[[each is not None for each in data]]
                return [_frame_sheet(Frame(frame, str(path), False, path.parent), rows_are, known)]
            case ".npy":
                _check_size(path, rows_are, *(array := np.load(path, mmap_mode="r")).shape[:2])
                return [_array_sheet(str(path), array + 0.0)]
        return [_delimited(path, rows_are, known, of_texts)]


def is_heading(known: Collection[str], cell: str) -> bool:
    return len(cell) < 1000 and (fold(cell) in known or bool(OF_SAMPLES.fullmatch(fold(cell))))


def grid(name: str, rows: list[Row]) -> Sheet:
    return Sheet(name, _head(rows), partial(_body, rows))


def _head(rows: Iterable[Row]) -> dict[int, list[str]]:
    texts = ((number, list(map(text_of, cells))) for number, cells in rows)
    return dict(islice((row for row in texts if any(row[1])), HEAD_ROWS))


def _body(rows: Iterable[Row], start: int) -> Body:
    kept = {number: cells or [""] for number, cells in rows if number >= start}
    return list(kept), [np.fromiter(cells, object) for cells in zip_longest(*kept.values())]


def _array_sheet(name: str, array: NDArray[Any]) -> Sheet:
    head, rows = _head([(1, array[0].tolist())]), range(1, len(array) + 1)
    return Sheet(name, head, lambda start: (rows[start - 1 :], list(array[start - 1 :].T)))


def _check_size(name: object, rows_are: str, rows: int, columns: int = 1) -> None:
    check_limit(name, rows_are, rows - HEAD_ROWS)
    check_limit(name, "columns", columns)
    check_limit(name, "cells", rows * columns)


def _delimited(path: Path, rows_are: str, known: Collection[str], of_texts: bool) -> Sheet:
    encoding, length = survey(path)
    rows = partial(delimited.read_rows, path, encoding)
    written = (line.strip() for _, line in rows(delimited.LINES))
    lines = list(islice(filter(None, written), HEAD_ROWS))
    if of_texts:
        is_csv = path.suffix.lower() in (".csv", ".tsv")
        delimiter = delimited.delimiter_of_texts(lines, partial(is_heading, known), is_csv)
    elif lines and fold(lines[0].strip('"')) in known:
        delimiter = delimited.GAP
    else:
        delimiter = delimited.delimiter_of_numbers(lines)
    head = _head((number, row.split(delimited.GAP)) for number, row in rows(delimiter))
    _check_size(path, rows_are, length, max(map(len, head.values()), default=0))
    usual = "," if delimiter == ";" else "."

    def body(start: int) -> Body:
        last, above = head[max(head)], [head[number] for number in head if number < start]
        named = {at for row in above for at, text in enumerate(row) if fold(text) in known}
        # Numbers take a tenth of the memory of their text.
        large = not of_texts and path.stat().st_size > LARGE_BYTES
        numeric = [
            large and n not in named and bool(PLAIN.fullmatch(c)) for n, c in enumerate(last)
        ]
        mark = next(filter(None, map(decimal_mark, last)), usual)
        return delimited.columns_of(path, rows(delimiter, start), length, numeric, mark)

    with path.open("rb") as raw:
        step = 1 + raw.readline(1 << 24).endswith(b"\r\r\n")
    return Sheet(str(path), head, body, usual, encoding, delimiter == delimited.LINES, step)


def _frame_sheet(given: Frame, rows_are: str, known: Collection[str]) -> Sheet:
    frame, name = given.rows, given.name
    _check_size(name, rows_are, *frame.shape)
    header, body, nested = list[str](), [], []
    for title, column in ((frame.index.name, frame.index.to_series()), *frame.items()):
        heading, kind = text_of(title), column.dtype.kind
        is_plain = isinstance(column.dtype, np.dtype) and kind in "biuf"
        cells = column.to_numpy() if is_plain else column.astype(object).to_numpy(na_value=None)
        kinds = set(map(type, cells)) if header and not is_plain else ()
        if not any(issubclass(kind, NESTED) for kind in kinds):
            header.append(heading)
            body.append(cells)
        elif fold(heading) in known or TEXT.fullmatch(fold(heading)):
            row = next(row for row, cell in enumerate(cells, 1) if isinstance(cell, NESTED))
            raise InputError(
                f"{name}, row {row}, column {heading!r} holds a {type(cells[row - 1]).__name__}. "
                "Give it one text or number."
            )
        else:
            nested.append(heading)
    rows = range(1, len(frame) + 1)
    return Sheet(name, {0: header}, lambda _: (rows, body), nested=nested, frame=given)


def _read_workbook(path: Path, title: str) -> Iterator[tuple[str, list[list[Any]]]]:
    """The sheet with this title, or else each visible one, with its rows."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import range_boundaries

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_limit(path, "bytes of unpacked workbook", size)
    # Outside its read-only mode, openpyxl makes an object for every cell up to the last.
    reader = ExcelReader(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    reader.read()
    files = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    for sheet in reader.wb.worksheets:
        if sheet.title == title if title else sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # The size that a sheet states for itself is often wrong.
            rows = _written_rows(path, sheet.values)
            # The read-only mode doesn't tell of merged cells.
            for cells in MERGED.findall(reader.archive.read(files[sheet.title])):
                _merge(rows, *range_boundaries(cells.decode()))
            yield sheet.title, rows


def _written_rows(path: Path, values: Iterator[tuple[Any, ...]]) -> list[list[Any]]:
    """Without the cells that are only formatted, and the blank rows at the end."""
    rows, width, length = [], 0, 0
    for number, cells in enumerate(values, 1):
        rows.append(row := list(cells) if cells.count(None) < len(cells) else [])
        while row and row[-1] is None:
            row.pop()
        if row:
            check_limit(path, "cells", number * (width := max(width, len(row))))
            length = number if any(map(text_of, row)) else length
    return rows[:length]


def _merge(rows: list[list[Any]], left: int, top: int, right: int, bottom: int) -> None:
    """A merged cell holds for each of its rows, in its first column."""
    value = next(iter(rows[top - 1][left - 1 :]), None) if top <= len(rows) else None
    for row in rows[top - 1 : bottom] if value is not None else ():
        row += [None] * (left - len(row))
        row[left - 1 : right] = [value, *[None] * len(row[left:right])]
