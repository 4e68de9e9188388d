"""Tables as files."""

import re
from io import BytesIO
from pathlib import Path

import pandas as pd

from zslray.errors import InputError
from zslray.readers.tables.cells import FORMULA
from zslray.storage import write_whole

SUFFIXES = (".csv", ".parquet", ".xlsx")
SHEET_ROWS, CELL_LENGTH = 1_048_575, 32_767
"""The most that Excel takes, below a header."""
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which text stays text: an apostrophe goes before what looks like a formula."""
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, safe.iloc[:, position].map(_inert))
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.6g"))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Parquet, a workbook or CSV, as the path's suffix says. It is written whole or not at all."""
    check_fits(path, len(table))
    match path.suffix.lower():
        case ".parquet":
            write_whole(path, table.to_parquet(index=False))
        case ".xlsx":
            write_whole(path, _workbook(table))
        case _:
            write_whole(path, csv_text(table).encode())


def check_fits(path: Path | None, rows: int) -> None:
    if path and path.suffix.lower() == ".xlsx" and rows > SHEET_ROWS:
        raise InputError(
            f"{path} would have {rows:,} rows, and a sheet holds {SHEET_ROWS:,}. "
            "Write a .csv or a .parquet file."
        )


def _workbook(table: pd.DataFrame) -> bytes:
    """Text is typed and formatted as text, so it is no formula or number even once edited."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    texts = (value for row in table.itertuples(index=False) for value in row)
    if any(isinstance(text, str) and len(text) > CELL_LENGTH for text in texts):
        raise InputError(f"A cell holds {CELL_LENGTH:,} characters. Write a .csv or .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("zslray")
    sheet.freeze_panes = "A2"

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append(list(map(cell, table.columns)))
    for row in table.itertuples(index=False):
        sheet.append(list(map(cell, row)))
    book.save(content := BytesIO())
    return content.getvalue()


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
