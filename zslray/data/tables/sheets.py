"""Each file format as numbered rows of cells, streamed."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

import pyarrow.parquet as pq

from zslray.data.limits import check_limit
from zslray.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "str | Path | pd.DataFrame"
Row = tuple[int, list[Any]]

HEAD_ROWS = 50
FRAME_CELLS = 1 << 20
SPACES_AFTER_QUOTE = re.compile(r'"[ \xa0]+(?=[,;|\t\r\n]|$)')


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: Callable[[], Iterator[Row]]
    """Starts from the top at each call."""
    length: int
    """About how many rows there are, known before any is parsed."""
    delimiter: str | None = None
    typed: bool = False
    """Whether the first row is sure to be the header, and numbers to be numbers."""
    index: int | None = None
    """The column that holds a data frame's index."""


def open_sheet(table: TableLike) -> Sheet:
    if not isinstance(table, str | Path):
        return _frame(table)
    path = _existing(table)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that zslray can't read. Save it as .xlsx or CSV.")
    readers = {".xlsx": _workbook, ".xlsm": _workbook, ".parquet": _parquet, ".pq": _parquet}
    return readers.get(path.suffix.lower(), _delimited)(path)


def read_text(file: str | Path) -> str:
    with _text(_existing(file)) as stream:
        return stream.read()


def read_lines(file: str | Path) -> Iterator[tuple[int, str]]:
    """The lines that aren't empty, stripped, with their numbers."""
    with _text(_existing(file)) as stream:
        yield from ((number, line) for number, line in enumerate(map(str.strip, stream), 1) if line)


def _existing(file: str | Path) -> Path:
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    return path


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} isn't UTF-8 text. Save it as UTF-8, or as CSV UTF-8.") from None
    except Exception as error:  # The libraries fail in many ways on what is not their format.
        raise InputError(f"{path} can't be read as {kind}: {error}") from None


@contextmanager
def _text(path: Path) -> Iterator[TextIO]:
    with _reading(path, "text"), path.open(encoding="utf-8-sig", newline="") as stream:
        check_limit(path, "bytes of text", path.stat().st_size)
        yield stream


def _delimited(path: Path) -> Sheet:
    with _text(path) as stream:
        head = list(islice(filter(str.strip, stream), HEAD_ROWS))
        if any("\0" in line for line in head):
            raise InputError(f"{path} isn't UTF-8 text. Tables are CSV UTF-8, .xlsx or .parquet.")
        # On a tie the comma loses, since it is also a decimal mark.
        delimiter = max("\t;|,", key=partial(_regular_rows, head))
    with path.open("rb") as raw:
        length = sum(block.count(b"\n") for block in iter(partial(raw.read, 1 << 20), b""))

    def rows() -> Iterator[Row]:
        with _text(path) as stream:
            # Strict, or an unclosed quote would swallow rows. Spaces after a closing one are fine.
            lines = (SPACES_AFTER_QUOTE.sub('"', line) if '"' in line else line for line in stream)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            number = 1
            try:
                for cells in reader:
                    yield number, cells
                    number = reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: check its quotes ({error}).") from None

    return Sheet(str(path), rows, length, delimiter)


def _regular_rows(lines: list[str], delimiter: str) -> int:
    """How many lines this delimiter splits into one and the same number of cells."""
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
    except csv.Error:
        return 0


def _workbook(path: Path) -> Sheet:
    from openpyxl import load_workbook

    with _reading(path, "a workbook"):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(path, "bytes of unpacked workbook", size)
        book = load_workbook(path, read_only=True, data_only=True)
        filled = []
        for sheet in book.worksheets:
            # The size that a sheet states for itself is often wrong.
            sheet.reset_dimensions()
            several = (sum(cell is not None for cell in row) > 1 for row in sheet.values)
            if sheet.sheet_state == "visible" and any(several):
                filled.append(sheet)
    if len(filled) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in filled) or "none"
        raise InputError(f"{path} must have a table on exactly one sheet, and has: {titles}.")

    def rows() -> Iterator[Row]:
        with _reading(path, "a workbook"):
            yield from enumerate(map(list, filled[0].values), 1)

    # Its length is unknown, but its size is checked.
    return Sheet(str(path), rows, 0)


def _parquet(path: Path) -> Sheet:
    with _reading(path, "Parquet"):
        file = pq.ParquetFile(path)
        names = file.schema_arrow.names
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    index = next((at for at, name in enumerate(names) if name in indexes), None)

    def rows() -> Iterator[Row]:
        yield 0, ["" if name == "__index_level_0__" else name for name in names]
        with _reading(path, "Parquet"):
            batches = file.iter_batches(max(1, FRAME_CELLS // max(1, len(names))))
            yield from _frame_rows(batch.to_pandas(ignore_metadata=True) for batch in batches)

    return Sheet(str(path), rows, file.metadata.num_rows, typed=True, index=index)


def _frame(frame: "pd.DataFrame") -> Sheet:
    if not hasattr(frame, "columns"):
        raise InputError(f"A table is a path or a DataFrame, not {type(frame).__name__}.")
    size = max(1, FRAME_CELLS // max(1, frame.shape[1]))

    def rows() -> Iterator[Row]:
        yield 0, [*frame.index.names, *frame.columns]
        starts = range(0, len(frame), size)
        parts = (frame.iloc[start : start + size] for start in starts)
        yield from _frame_rows(part.reset_index(allow_duplicates=True) for part in parts)

    return Sheet("The DataFrame", rows, len(frame), typed=True, index=0)


def _frame_rows(frames: Iterator["pd.DataFrame"]) -> Iterator[Row]:
    # As objects first, or whole-number names would become floats beside the features.
    blocks = (frame.astype(object).to_numpy(na_value=None).tolist() for frame in frames)
    return enumerate((cells for block in blocks for cells in block), 1)
