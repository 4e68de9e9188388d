"""A table: its header, and its columns as text or as numbers."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from zslray.data.dataset import Floats
from zslray.data.limits import check_limit
from zslray.data.names import Names, fold
from zslray.data.tables.cells import UNCLEAR, decimal_mark, is_number, number_of, text_of
from zslray.data.tables.sheets import HEAD_ROWS, Row, TableLike, open_sheet
from zslray.errors import InputError, suggest


class Columns(NamedTuple):
    rows: list[int]
    """Each row's number, as an editor or a spreadsheet shows it."""
    texts: list[list[str]]
    """One list for each text column."""
    numbers: Floats
    """[rows, number columns] float64"""


class Table:
    """Title rows, empty rows and empty columns are passed over.

    `rows_are` names the limit on its length. A row that holds one of the `known` column names
    is the header. If `header_optional`, a first row that holds a number is data.
    """

    header: list[str]
    named: list[int]
    """The columns that have a heading."""
    index: int | None
    """The column that holds a data frame's index, which is never a feature or an attribute."""

    def __init__(
        self,
        table: TableLike,
        rows_are: str,
        known: Collection[str] = (),
        *,
        header_optional: bool = False,
    ) -> None:
        self._sheet = open_sheet(table)
        self.name, self._rows_are = self._sheet.name, rows_are
        check_limit(self.name, rows_are, self._sheet.length - HEAD_ROWS)
        head = list(islice(self._filled_rows(), 1 if self._sheet.typed else HEAD_ROWS))
        if not head:
            raise InputError(f"{self.name} is empty.")
        check_limit(self.name, "columns", max(len(cells) for _, cells in head))

        self._find_header(head, {fold(name) for name in known}, header_optional)
        check_limit(self.name, "cells", self._sheet.length * len(self.header))
        for name, count in Counter(self.header[column] for column in self.named).most_common(1):
            if count > 1:
                raise InputError(f"{self.name} has {count} columns named {name!r}. Rename them.")
        self._names = Names(self.header)

    def place(self, row: int, column: int) -> str:
        """Where a cell is, to start a message with."""
        name = self.header[column] if column < len(self.header) else ""
        return f"{self.name}, row {row}, column {repr(name) if name else column + 1}"

    def find(self, *names: str) -> int | None:
        """The first of these columns that the table has."""
        return next((at for name in names if (at := self._names.find(name)) is not None), None)

    def require(self, names: Sequence[str], remedy: str = "") -> list[int]:
        """The columns of these names, in their order."""
        columns = [self.find(name) for name in names]
        if missing := [name for name, at in zip(names, columns, strict=True) if at is None]:
            spare = [self.header[at] for at in set(self.named).difference(columns)]
            more = f", nor {len(missing) - 1} more that are needed" if missing[1:] else ""
            nearest = suggest(missing[0], spare) if spare else ""
            raise InputError(
                f"{self.name} has no column {missing[0]!r}{more}. {nearest} {remedy}".strip()
            )
        return [at for at in columns if at is not None]

    def read(self, texts: Sequence[int], numbers: Sequence[int]) -> Columns:
        """One pass over the rows, which keeps eight bytes for each number."""
        mark = "." if self._sheet.typed else self._decimal_mark(numbers)
        rows: list[int] = []
        words: list[list[str]] = [[] for _ in texts]
        values = array("d")
        for row, cells in self._body():
            rows.append(row)
            check_limit(self.name, self._rows_are, len(rows))
            for column, found in zip(texts, words, strict=True):
                found.append(text_of(cells[column]))
            values.frombytes(self._numbers(row, cells, numbers, mark).tobytes())
        if not rows:
            raise InputError(f"{self.name} has a header and no rows.")
        return Columns(rows, words, np.array(values, copy=False).reshape(len(rows), len(numbers)))

    def holds_text(self, column: int) -> bool:
        """Whether the first row has words in this column."""
        first = [text_of(cells[column]) for _, cells in islice(self._body(), 1)]
        return any(text and not is_number(text) for text in first)

    def _find_header(self, head: list[Row], known: set[str], optional: bool) -> None:
        rows = {row: [text_of(cell) for cell in cells] for row, cells in head}
        filled = {row: [at for at, text in enumerate(rows[row]) if text] for row in rows}
        # A title has one cell, or at least stops short of the table's last column.
        ends = {row: columns[-1] for row, columns in filled.items() if len(columns) > 1}
        wide = [row for row, end in ends.items() if end >= median_low(ends.values())]
        recognised = [row for row in (*wide, *ends) if known.intersection(map(fold, rows[row]))]
        top = next(iter(recognised or wide), head[0][0])
        if not recognised and len(filled[top]) == 2 and filled.get(top - 1) == filled[top][1:]:
            top -= 1  # Two columns, the first without a heading.
        self._header_row, self.header, self.named = top, rows[top], filled[top]
        if self._sheet.typed:
            self.index = self._sheet.index
            return

        # A data frame saves its index under an empty heading.
        before = self.named[0] - 1
        self.index = before if any(before in filled[row] for row in rows if row > top) else None
        numeric = [text for text in self.header if is_number(text)]
        if recognised or self.index is not None:
            return
        if optional and numeric:
            self._header_row -= 1
            self.header = [text and f"{at + 1}" for at, text in enumerate(self.header)]
        elif 2 * len(numeric) >= len(self.named) and not _counts_up(numeric):
            raise InputError(
                f"{self.name}, row {top}: here are values, where a header should name every column."
            )

    def _filled_rows(self) -> Iterator[Row]:
        rows = self._sheet.rows()
        return (row for row in rows if row[0] == 0 or any(map(text_of, row[1])))

    def _body(self) -> Iterator[Row]:
        width = len(self.header)
        unnamed = sorted(set(range(width)) - {*self.named, self.index})
        for row, cells in self._filled_rows():
            if row <= self._header_row:
                continue
            cells += [""] * (width - len(cells))
            for column in (*unnamed, *range(width, len(cells))):
                if stray := text_of(cells[column]):
                    raise InputError(
                        f"{self.place(row, column)}: {stray[:40]!r} is under no heading. Name the "
                        "column, or put quotes round a cell that holds the separator."
                    )
            yield row, cells

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        """The mark of the first number that shows one, which is nearly always in the first row."""
        unclear = None
        for row, cells in self._body() if columns else ():
            for column in columns:
                if isinstance(cell := cells[column], str) and ("." in cell or "," in cell):
                    if mark := decimal_mark(cell.strip()):
                        return mark
                    if unclear is None and UNCLEAR.fullmatch(cell.strip()):
                        unclear = row, column, cell.strip()
        # Programs separate with semicolons where the comma is the decimal mark.
        usual = "," if self._sheet.delimiter == ";" else "."
        if unclear is not None and usual not in unclear[2]:
            raise self._not_a_number(*unclear)
        return usual

    def _numbers(self, row: int, cells: list[Any], columns: Sequence[int], mark: str) -> Floats:
        picked = [cells[column] for column in columns]
        with suppress(TypeError, ValueError):
            plain = picked
            if self._sheet.delimiter is not None:
                # Python would read 1_000 and, among decimal commas, 1.234. Spoil both.
                line = "\0".join(picked).replace("_", "?")
                plain = (line.replace(".", "?").replace(",", ".") if mark == "," else line).split(
                    "\0"
                )
            elif not self._sheet.typed and any(isinstance(cell, str) for cell in picked):
                raise ValueError
            if np.isfinite(values := np.array(plain, np.float64)).all():
                return values
        numbers = [number_of(cell, mark) for cell in picked]
        if None in numbers:
            column = columns[numbers.index(None)]
            raise self._not_a_number(row, column, text_of(cells[column]))
        return np.array(numbers, np.float64)

    def _not_a_number(self, row: int, column: int, text: str) -> InputError:
        if not text:
            fault = "the cell is empty. Fill it in, with 0 if that is meant, or remove the row."
        elif UNCLEAR.fullmatch(text):
            fault = f"{text!r} may be a decimal or thousands. Save it without thousands separators."
        elif is_number(text):
            fault = f"{text!r} has another decimal mark than the rest. Use the same one throughout."
        else:
            fault = f"{text[:40]!r} is not a finite number. Mend it, or remove the row or column."
        return InputError(f"{self.place(row, column)}: {fault}")


def _counts_up(texts: list[str]) -> bool:
    """Whether these are the headings 0, 1, 2, … or 1, 2, 3, …, which unnamed columns get."""
    numbers = [str(number) for number in range(len(texts) + 1)]
    return len(texts) > 2 and texts in (numbers[:-1], numbers[1:])
