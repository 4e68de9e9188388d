"""An Excel workbook's cells, in time and memory that follow from those that hold anything."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from zslray.data.limits import check_limit
from zslray.data.names import text_of

MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_workbook(path: Path, title: str) -> Iterator[tuple[str, list[list[Any]]]]:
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
            rows = _rows(path, sheet.values)
            # The read-only mode doesn't tell of merged cells.
            for cells in MERGED.findall(reader.archive.read(files[sheet.title])):
                _merge(rows, *range_boundaries(cells.decode()))
            yield sheet.title, rows


def _rows(path: Path, values: Iterator[tuple[Any, ...]]) -> list[list[Any]]:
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
