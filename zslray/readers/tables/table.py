"""A table: its header, and its columns as text or as numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslray.data.dataset import Floats
from zslray.data.names import NameIndex, fold, text_of
from zslray.errors import InputError, suggest
from zslray.readers.reading import Reading
from zslray.readers.tables import cells
from zslray.readers.tables.cells import is_number, word_of
from zslray.readers.tables.sheets import Sheet

INDEX = "(index)"


class Table:
    """Title rows, empty rows and empty columns are passed over."""

    def __init__(
        self,
        sheet: Sheet,
        top: int,
        header: list[str] | None,
        reading: Reading,
        keep_empty: bool = False,
    ) -> None:
        """With no `header`, the row `top` is data, and the headings are 1, 2, 3, …

        With `keep_empty`, an empty row of a frame or of a single column is a row like any other.
        """
        self.name, self.sheet, self.reading, self.bare = sheet.name, sheet, reading, header is None
        self.frame, self.say = sheet.frame, partial(reading.say, sheet.name)
        rows, columns = sheet.body(top + (not self.bare))
        header = header or ["" if _blank(c).all() else f"{at}" for at, c in enumerate(columns, 1)]
        empty, is_frame = np.ones(len(rows), bool), sheet.frame is not None
        for column in columns[is_frame:]:
            if empty.any():
                empty &= _blank(column)
        filled = np.flatnonzero(~empty)
        if len(filled) and not is_frame and sheet.head[min(sheet.head)][0].startswith("```"):
            # A table that was copied from Markdown, with its fences.
            filled = filled[: len(filled) - (text_of(columns[0][filled[-1]]) == "```")]
        self._kept = filled
        if keep_empty and is_frame:
            self._kept = np.arange(len(rows))
        elif keep_empty and len(columns) == self.sheet.step == 1:
            self._kept = np.arange(filled.max(initial=-1) + 1)
        self.rows = np.fromiter(rows, int)[self._kept]
        if not len(self.rows):
            raise InputError(f"{self.name} has a header and no rows.")
        for heading in sheet.nested:
            self.say("skipped", "it holds lists", heading)

        self.columns: dict[str, Any] = {}
        # A data frame saves its index under an empty heading. It is never data.
        index = 0 if is_frame else [*map(bool, header)].index(True) - 1
        self.index = None
        for at, (heading, column) in enumerate(zip_longest(header, columns)):
            column = np.full(len(rows), None) if column is None else column
            if heading and reading.asks("ignore", heading):
                self.say("ignored", "as asked", heading)
            elif heading in self.columns:
                count = header.count(heading)
                raise InputError(f"{self.name} has {count} columns named {heading!r}. Rename them.")
            elif heading or not (blank := _blank(column)).all():
                if at == index:
                    self.index = heading = heading or INDEX
                elif not heading:
                    raise InputError(
                        f"{self.name}, row {rows[(row := int(blank.argmin()))]}, column {at + 1}: "
                        f"{text_of(np.asarray(column)[row])[:40]!r} is under no heading. Name the "
                        "column, or put quotes round a cell that holds the separator."
                    )
                self.columns[heading] = column
        self._headings = list(self.columns)
        self._names = NameIndex(self._headings)

    def keep_rows(self, rows: slice | NDArray[np.bool_]) -> None:
        self._kept, self.rows = self._kept[rows], self.rows[rows]

    def ordinals(self) -> list[str]:
        """Each row's number from 1 below the header, in which empty rows count."""
        numbers = self._kept // self.sheet.step + 1 + (self.frame.first if self.frame else 0)
        return list(map(str, numbers.tolist()))

    def place(self, at: int, heading: str) -> str:
        """Where a cell is, to start a message with."""
        return f"{self.name}, row {self.rows[at]}, column {heading!r}"

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, as it spells it."""
        return next(
            (self._headings[at] for at in map(self._names.find, names) if at is not None), None
        )

    def source(self, name: str) -> str | None:
        """The column that gives this attribute or feature: `coat` gives `coat=brown`."""
        return self.find(name, *(name[:at] for at, sign in enumerate(name) if sign == "="))

    def require(self, names: Sequence[str], remedy: str = "") -> None:
        if missing := [name for name in names if self.source(name) is None]:
            spare = set(self.columns).difference(map(self.source, names), [INDEX])
            more = f", nor {len(missing) - 1} more that are needed" if missing[1:] else ""
            hint = "It has no header." if self.bare else suggest(missing[0], spare) if spare else ""
            raise InputError(
                f"{self.name} has no column {missing[0]!r}{more}. {hint} {remedy}".strip()
            )
        known = set(map(fold, names))
        for heading in {str(self.source(name)) for name in names if self.find(name) is None}:
            for word in sorted(
                w for w in set(self.texts(heading)) if fold(f"{heading}={word_of(w)}") not in known
            )[:5]:
                self.say("skipped", f"{word!r} is none of the words that were learnt", heading)

    def cells(self, heading: str) -> NDArray[Any]:
        column = np.asarray(self.columns[heading])
        return column if len(column) == len(self._kept) else column[self._kept]

    def is_text(self, heading: str) -> bool:
        return bool(np.asarray(self.columns[heading][:1]).dtype == object)

    def texts(self, heading: str) -> list[str]:
        return list(map(text_of, self.cells(heading).tolist()))

    def blank(self, heading: str) -> NDArray[np.bool_]:
        return _blank(self.cells(heading))

    def values(self, heading: str) -> Floats:
        """A column's numbers, with 1 and 0 for yes and no, and NaN for any other cell."""
        if (column := self.cells(heading)).dtype != object:
            return column.astype(np.float64, copy=False)
        return cells.numbers_of(column.tolist(), self._mark, self._cross)

    def numbers(self, names: Sequence[str], faults: dict[int, str] | None = None) -> Floats:
        """[rows, names]. A cell that is no finite number is refused, or else put in `faults`."""
        numbers = np.empty((len(names), len(self.rows)))
        for at, name in enumerate(names):
            numbers[at] = self._column(name, heading := str(self.source(name)))
            for row in np.flatnonzero(~np.isfinite(numbers[at])).tolist():
                if faults is None:
                    remedy = ", or --ignore the column" * self.reading.has_options
                    raise InputError(f"{self._fault(row, heading)}{remedy}.")
                if row not in faults:
                    faults[row] = self._fault(row, heading)
        return numbers.T

    def is_ticked(self, heading: str) -> bool:
        """Whether an empty cell means no: here are only ticks, or the table never says no."""
        ticks = self._has_ticks(heading) or self._never_says_no
        return ticks and bool((self.filled(heading) == 1).all())

    def _has_ticks(self, heading: str) -> bool:
        marks = (
            set(map(str.casefold, self.texts(heading))) - {""} if self.is_text(heading) else None
        )
        return bool(marks and marks <= cells.TICKS | cells.CROSSES)

    def filled(self, heading: str) -> Floats:
        return self.values(heading)[~self.blank(heading)]

    def _column(self, name: str, heading: str) -> Floats:
        if self.find(name) is None:
            word = fold(name).removeprefix(fold(heading)).lstrip(" =")
            return np.array(
                [each == word for each in map(cache(word_of), self.texts(heading))], float
            )
        if not np.isfinite(values := self.values(heading)).all() and self.is_ticked(heading):
            values = np.where(self.blank(heading), 0, values)
        return values

    def _fault(self, at: int, heading: str) -> str:
        if not (text := text_of(np.asarray(self.columns[heading])[self._kept[at]])):
            fault = "the cell is empty. Fill it in, with 0 if that is meant, or remove the row"
        elif cells.UNCLEAR.fullmatch(text):
            fault = f"{text!r} may be a decimal or thousands. Save it without thousands separators"
        elif is_number(text) and np.isnan(cells.number_of(text, self._mark)):
            fault = f"{text!r} has another decimal mark than the rest. Use one throughout"
        else:
            fault = f"{text[:40]!r} is not a finite number. Mend it or remove the row"
        return f"{self.place(at, heading)}: {fault}"

    def _written(self) -> Iterator[Iterator[str]]:
        for column in map(self.cells, filter(self.is_text, self.columns)):
            yield (cell.strip().casefold() for cell in column if isinstance(cell, str))

    @cached_property
    def _mark(self) -> str:
        """Each column votes, by its first number that shows a decimal mark."""
        marks = (map(cells.decimal_mark, texts) for texts in self._written())
        votes = Counter(filter(None, (next(filter(None, each), None) for each in marks)))
        return max(
            votes, key=lambda mark: (votes[mark], mark == self.sheet.mark), default=self.sheet.mark
        )

    @cached_property
    def _cross(self) -> float:
        """A cross is a tick, unless it stands opposite one."""
        marks = (each for each in map(set, self._written()) if each <= {"", *cells.TRUTHS})
        return float(not any(m & cells.CROSSES and m & (cells.TICKS | cells.YES) for m in marks))

    @cached_property
    def _never_says_no(self) -> bool:
        flags = [each for each in map(self.filled, self.columns) if np.isin(each, (0, 1)).all()]
        sparse = any(0 < len(each) < len(self.rows) for each in flags)
        return all(map(all, flags)) and (sparse or any(map(self._has_ticks, self.columns)))


def _blank(column: Any) -> NDArray[np.bool_]:
    if (array := np.asarray(column)).dtype != object:
        return np.asarray(np.isnan(array))
    return np.array([not text_of(cell) for cell in array], bool)
