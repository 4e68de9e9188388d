"""Each file format as cells, with no meaning attached."""

import csv
import re
import zipfile
from codecs import EncodedFile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from zslray.data.classes.matching import fold
from zslray.data.limits import check_limit
from zslray.data.tables.cells import decimal_mark, text_of
from zslray.data.tables.records import frame_of, parse_json
from zslray.data.tables.textfiles import read_text, reading, survey
from zslray.errors import InputError

TableLike: TypeAlias = str | Path | pd.DataFrame
Row = tuple[int, Sequence[Any]]
Body = tuple[Sequence[int], list[Any]]
"""The rows' numbers, and the columns, each of them something that `np.asarray` takes."""

HEAD_ROWS, LARGE_BYTES, BLOCK = 50, 1 << 18, 1 << 22
SPACES_AFTER_QUOTE = re.compile(r'"[ \xa0]+(?=[,;|\t\r\n]|$)')
PLAIN = re.compile(r"-?(0|[1-9]\d{0,8})([.,]\d+)?([eE][-+]?\d+)?")


class Sheet(NamedTuple):
    name: str
    head: dict[int, list[str]]
    """The first rows that hold anything, by number. A data frame has only its header, as row 0."""
    body: Callable[[int], Body]
    """All from a row on."""
    mark: str = "."
    """The decimal mark, unless a number shows another."""
    encoding: str = ""


def open_sheets(table: TableLike, rows_are: str, known: set[str], lone: set[str]) -> list[Sheet]:
    """`rows_are` names the limit on a table's length. Columns with `known` headings stay text.

    A text file whose first line is one of the `lone` headings has that column only.
    """
    if isinstance(table, pd.DataFrame):
        return [_frame("The DataFrame", table, rows_are)]
    if not isinstance(table, str | Path):
        raise InputError(f"A table is a path or a DataFrame, not {type(table).__name__}.")
    file, title = re.split(r"(?i)(?<=\.xls[xm])#|$", str(table), maxsplit=1)
    with reading(file) as path:
        match path.suffix.lower():
            case ".xls" | ".ods" | ".numbers" | ".mat" | ".npz":
                raise InputError(f"{path} is in a format that zslray can't read. Save it as CSV.")
            case ".xlsx" | ".xlsm":
                return list(_workbook(path, title))
            case ".parquet" | ".pq":
                _check_size(path, rows_are, (it := pq.read_metadata(path)).num_rows, it.num_columns)
                return [_frame(path, pq.read_table(path).to_pandas(split_blocks=True), rows_are)]
            case ".json" | ".jsonl" | ".ndjson" as suffix:
                data = parse_json(read_text(path), lines=suffix != ".json")
                return [_frame(path, frame_of(data, known), rows_are)]
            case ".npy":
                _check_size(path, rows_are, *(array := np.load(path, mmap_mode="r")).shape[:2])
                head, rows = _head([(1, (array[0] + 0.0).tolist())]), range(1, len(array) + 1)
                return [
                    Sheet(
                        str(path),
                        head,
                        lambda start: (rows[start - 1 :], [*(array[start - 1 :] + 0.0).T]),
                    )
                ]
        return [_delimited(path, rows_are, known, lone)]


def grid(name: str, rows: list[Row]) -> Sheet:
    return Sheet(name, _head(rows), partial(_body, rows))


def _head(rows: Iterable[Row]) -> dict[int, list[str]]:
    texts = ((number, list(map(text_of, cells))) for number, cells in rows)
    return dict(islice((row for row in texts if any(row[1])), HEAD_ROWS))


def _body(rows: Iterable[Row], start: int) -> Body:
    kept = {number: cells or [""] for number, cells in rows if number >= start}
    return list(kept), [np.fromiter(cells, object) for cells in zip_longest(*kept.values())]


def _check_size(name: object, rows_are: str, rows: int, columns: int = 1) -> None:
    check_limit(name, rows_are, rows - HEAD_ROWS)
    check_limit(name, "columns", columns)
    check_limit(name, "cells", rows * columns)


def _delimited(path: Path, rows_are: str, known: set[str], lone: set[str]) -> Sheet:
    encoding, length = survey(path)
    with path.open(encoding=encoding) as stream:
        lines = list(islice(filter(None, map(str.strip, stream)), HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise InputError(f"{path} holds NUL characters, so it isn't text. Save it as CSV UTF-8.")
    # On a tie the comma loses, since it is also a decimal mark.
    delimiter = max("\t;|, ", key=partial(_regular_rows, lines))
    if lines and fold(lines[0].strip('"')) in lone:
        delimiter = "\x1f"
    usual = "," if delimiter == ";" else "."

    def rows() -> Iterator[Row]:
        with reading(path), path.open(encoding=encoding, newline="") as stream:
            # Strict, or an unclosed quote would swallow rows. Spaces after a closing one are fine.
            lines, number = (
                (SPACES_AFTER_QUOTE.sub('"', line) if '"' in line else line for line in stream),
                1,
            )
            if delimiter == " ":
                lines = (line.replace("\xa0", " ") for line in lines)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    yield number, cells
                    number = reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: check its quotes ({error}).") from None

    def body(start: int) -> Body:
        if path.stat().st_size > LARGE_BYTES and not any(' "' in line for line in lines):
            last, above = head[max(head)], [head[number] for number in head if number < start]
            named = {at for row in above for at, text in enumerate(row) if fold(text) in known}
            plain = [at not in named and bool(PLAIN.fullmatch(c)) for at, c in enumerate(last)]
            mark = next(filter(None, map(decimal_mark, last)), usual)
            with suppress(ValueError), path.open("rb") as raw:
                stream: Any = raw if "utf-8" in encoding else EncodedFile(raw, "utf-8", encoding)
                count = length - len(list(islice(stream, start - 1)))
                if columns := _read_regular(stream, count, delimiter, mark, plain):
                    return range(start, length + 1), columns
        return _body(rows(), start)

    head = _head(rows())
    _check_size(path, rows_are, length, max(map(len, head.values()), default=0))
    return Sheet(str(path), head, body, usual, encoding)


def _read_regular(
    stream: IO[bytes], length: int, delimiter: str, mark: str, plain: list[bool]
) -> list[Any]:
    """The fast way, for rows of one width. The `plain` columns are numbers, if they can be."""
    names, done = [str(at) for at in range(len(plain))], 0
    numbers = iter(np.empty((sum(plain), length)))
    columns = [next(numbers) if each else np.empty(length, object) for each in plain]

    def read(block: bytes, kind: pa.DataType) -> pa.Table:
        types = {
            name: kind if each else pa.string() for name, each in zip(names, plain, strict=True)
        }
        return pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(block_size=len(block) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], decimal_point=mark),
        )

    # In blocks of our own, since pyarrow would read the whole file ahead of its parser.
    while block := stream.read(BLOCK) + stream.readline():
        try:
            table = read(block, pa.float64())
        except pa.ArrowInvalid:
            table = read(block, pa.string())
        for at, cells in enumerate(table.columns):
            if plain[at] and cells.type == pa.string():
                with suppress(pa.ArrowInvalid):
                    cells = cells.cast(pa.float64()) if mark == "." else cells
                columns[at] = (
                    columns[at].astype(object) if cells.type == pa.string() else columns[at]
                )
            columns[at][done : done + len(table)] = cells.to_numpy()
        done += len(table)
    return columns if done == length else []


def _regular_rows(lines: list[str], delimiter: str) -> float:
    """How many lines this delimiter splits into equally many cells. Spaces prove half as much."""
    with suppress(csv.Error):
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        most = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return most / 2 if delimiter == " " else most
    return 0


def _workbook(path: Path, title: str) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_limit(path, "bytes of unpacked workbook", size)
        # openpyxl's lean mode can't see merged cells.
        merged = any(b"mergeCell " in archive.read(name) for name in archive.namelist())
    content = BytesIO(path.read_bytes())  # Or the lean mode would leave the file open.
    for sheet in load_workbook(content, read_only=not merged, data_only=True).worksheets:
        if sheet.title == title if title else sheet.sheet_state == "visible":
            if not merged:
                sheet.reset_dimensions()  # The size that a sheet states for itself is often wrong.
            rows = list(map(list, sheet.values))
            for left, top, _, bottom in (
                (each.bounds for each in sheet.merged_cells) if merged else ()
            ):
                for row in rows[top:bottom]:
                    row[left - 1] = rows[top - 1][left - 1]
            yield grid(f"{path}#{sheet.title}", list(enumerate(rows, 1)))


def _frame(name: object, frame: pd.DataFrame, rows_are: str) -> Sheet:
    _check_size(name, rows_are, *frame.shape)
    columns = [frame.index.to_series(), *(column for _, column in frame.items())]
    body = [
        c.to_numpy()
        if isinstance(c.dtype, np.dtype) and c.dtype.kind in "biuf"
        else c.astype(object).to_numpy(na_value=None)
        for c in columns
    ]
    header = [text_of(heading) for heading in (frame.index.name, *frame.columns)]
    return Sheet(str(name), {0: header}, lambda _: (range(1, len(frame) + 1), body))
