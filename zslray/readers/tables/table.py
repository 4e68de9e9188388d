"""A table, and its columns as text or as numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zslray.data.dataset import Floats, Indices
from zslray.data.names import NameIndex, fold, text_of
from zslray.errors import InputError, suggest
from zslray.readers.reading import Reading
from zslray.readers.tables import cells, headings
from zslray.readers.tables.sheets import Sheet

INDEX = "(index)"


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a sheet that are below its header, and the columns that hold anything."""

    sheet: Sheet
    reading: Reading
    body: dict[str, NDArray[Any]]
    """By heading, the cells as the sheet has them."""
    kept: Indices
    """The positions in `body` of this table's rows."""
    rows: Indices
    """Their numbers in the file."""
    index: str | None
    """The heading of a data frame's index, which is never data."""
    bare: bool
    """Whether there is no header, so that the headings are 1, 2, 3, …"""

    @property
    def name(self) -> str:
        return self.sheet.name

    @property
    def columns(self) -> list["Column"]:
        return [Column(self, heading) for heading in self.body]

    def besides(self, *columns: "Column | None") -> list["Column"]:
        """The columns other than these and the index."""
        return [each for each in self.columns if not each.is_index and each not in columns]

    def take(self, rows: slice | list[int] | NDArray[np.bool_]) -> Self:
        return replace(self, kept=self.kept[rows], rows=self.rows[rows])

    def say(self, role: str, why: str, row: int | None = None, remedy: str = "") -> None:
        self.reading.say(self.name, role, why, row=row, remedy=remedy)

    def ordinals(self) -> list[str]:
        """Each row's number from 1 below the header, in which empty rows count."""
        first = self.sheet.frame.first if self.sheet.frame else 0
        return list(map(str, (self.kept // self.sheet.step + 1 + first).tolist()))

    def find(self, *names: str) -> "Column | None":
        """The first of these columns that the table has, however it spells the heading."""
        found = (at for at in map(self._headings.find, names) if at is not None)
        return next((Column(self, self._headings.names[at]) for at in found), None)

    def source(self, name: str) -> "Column | None":
        """The column that gives this attribute or feature: `coat` gives `coat=brown`."""
        return self.find(name, *(name[:at] for at, sign in enumerate(name) if sign == "="))

    def require(self, names: Sequence[str], remedy: str = "") -> list["Column"]:
        """The source of each of these names."""
        sources = {name: self.source(name) for name in names}
        found = [column for name in names if (column := sources[name])]
        if missing := [name for name in names if not sources[name]]:
            spare = self.body.keys() - {INDEX, *(column.heading for column in found)}
            more = f", nor {len(missing) - 1} more that are needed" if missing[1:] else ""
            hint = "It has no header." if self.bare else suggest(missing[0], spare) if spare else ""
            raise InputError(
                f"{self.name} has no column {missing[0]!r}{more}. {hint} {remedy}".strip()
            )
        return found

    def check_learnt(self, names: Sequence[str]) -> None:
        """Require all of a model's attributes or features, and warn of words that are none."""
        known, pairs = set(map(fold, names)), zip(names, self.require(names), strict=True)
        for column in dict.fromkeys(column for name, column in pairs if not self.find(name)):
            words = sorted(set(map(cells.word_of, set(column.texts))))
            for word in [w for w in words if fold(f"{column.heading}={w}") not in known][:5]:
                column.say("skipped", f"{word!r} is none of the words that were learnt")

    def numbers(self, names: Sequence[str], faults: dict[int, str] | None = None) -> Floats:
        """[rows, names]. A cell that is no finite number is refused, or else put in `faults`."""
        numbers = np.empty((len(names), len(self.rows)))
        for at, (name, column) in enumerate(zip(names, self.require(names), strict=True)):
            numbers[at] = column.numbers if self.find(name) else column.flags(name)
            for row in np.flatnonzero(~np.isfinite(numbers[at])).tolist():
                if faults is None:
                    remedy = ", or --ignore the column" * self.reading.has_options
                    raise InputError(f"{column.fault(row)}{remedy}.")
                if row not in faults:
                    faults[row] = column.fault(row)
        return numbers.T

    @cached_property
    def mark(self) -> str:
        """The decimal mark. Each column votes, by its first number that shows one."""
        marks = (map(cells.decimal_mark, texts) for texts in self._written())
        votes = Counter(filter(None, (next(filter(None, each), None) for each in marks)))
        return max(".,", key=lambda mark: (votes[mark], mark == self.sheet.mark))

    @cached_property
    def cross(self) -> float:
        """What an x stands for: it is a tick, unless it stands opposite one."""
        marks = (each for each in map(set, self._written()) if each <= {"", *cells.TRUTHS})
        return float(not any(m & cells.CROSSES and m & (cells.TICKS | cells.YES) for m in marks))

    @cached_property
    def never_says_no(self) -> bool:
        flags = [column.filled for column in self.columns if column.is_binary]
        sparse = any(0 < len(each) < len(self.rows) for each in flags)
        return all(map(all, flags)) and (sparse or any(each.has_ticks for each in self.columns))

    @cached_property
    def _headings(self) -> NameIndex:
        return NameIndex(list(self.body))

    def _written(self) -> Iterator[Iterator[str]]:
        for column in (each for each in self.columns if each.is_text):
            yield (cell.strip().casefold() for cell in column.cells if isinstance(cell, str))


@dataclass(frozen=True)
class Column:
    """A view of a table. It keeps no copy of numbers, since those may fill the memory."""

    table: Table
    heading: str

    def place(self, at: int) -> str:
        """Where a cell is, to start a message with."""
        return f"{self.table.name}, row {self.table.rows[at]}, column {self.heading!r}"

    def say(self, role: str, why: str = "", remedy: str = "") -> None:
        self.table.reading.say(self.table.name, role, why, self.heading, remedy=remedy)

    @property
    def title(self) -> str:
        return fold(self.heading)

    @property
    def is_index(self) -> bool:
        return self.heading == self.table.index

    @property
    def is_kept(self) -> bool:
        """Whether --keep names it."""
        return self.table.reading.asks("keep", self.heading)

    @property
    def is_text(self) -> bool:
        """Whether it is held as it was written, as are the numbers of a small file."""
        return bool(self.table.body[self.heading].dtype == object)

    @property
    def cells(self) -> NDArray[Any]:
        whole = self.table.body[self.heading]
        return whole if len(whole) == len(self.table.kept) else whole[self.table.kept]

    @cached_property
    def texts(self) -> list[str]:
        return list(map(text_of, self.cells.tolist()))

    @property
    def words(self) -> list[str]:
        return sorted(set(map(cells.word_of, set(self.texts))) - {""})

    @property
    def blank(self) -> NDArray[np.bool_]:
        return _blank(self.cells)

    @property
    def values(self) -> Floats:
        """Its numbers, with 1 and 0 for yes and no, and NaN for any other cell."""
        return self._parsed if self.is_text else self.cells.astype(np.float64, copy=False)

    @cached_property
    def _parsed(self) -> Floats:
        return cells.numbers_of(self.cells.tolist(), self.table.mark, self.table.cross)

    @property
    def filled(self) -> Floats:
        return self.values[~self.blank]

    @property
    def numbers(self) -> Floats:
        """Its values, with 0 for an empty cell that means no."""
        is_whole = np.isfinite(values := self.values).all()
        return values if is_whole or not self.is_ticked else np.where(self.blank, 0, values)

    def flags(self, name: str) -> Floats:
        """For `coat=brown`: 1 where this column, `coat`, says brown."""
        word = fold(name).removeprefix(self.title).lstrip(" =")
        return np.array([each == word for each in map(cache(cells.word_of), self.texts)], float)

    def fault(self, at: int) -> str:
        text = text_of(self.table.body[self.heading][self.table.kept[at]])
        return f"{self.place(at)}: {cells.fault_of(text, self.table.mark)}"

    @property
    def is_distinct(self) -> bool:
        return len(set(self.texts)) == len(self.texts)

    @property
    def is_binary(self) -> bool:
        return bool(np.isin(self.filled, (0, 1)).all())

    @property
    def has_ticks(self) -> bool:
        marks = set(map(str.casefold, self.texts)) - {""} if self.is_text else set()
        return bool(marks) and marks <= cells.TICKS | cells.CROSSES

    @property
    def is_ticked(self) -> bool:
        """Whether an empty cell means no: here are only ticks, or the table never says no."""
        return (self.has_ticks or self.table.never_says_no) and bool((self.filled == 1).all())

    @property
    def numbers_rows(self) -> bool:
        """Whether it counts up: from 0 or 1, or for long enough to leave no doubt."""
        values = self.values
        enough = len(values) > (2 if values[0] in (0, 1) else 3) and float(values[0]).is_integer()
        return enough and values[1] - values[0] == 1 and bool((np.diff(values) == 1).all())

    @property
    def has_maybes(self) -> bool:
        """Whether it holds yes, no and something else."""
        texts = set(map(str.casefold, self.texts))
        both = bool(texts & cells.YES and texts & cells.NO) and not cells.is_prose(texts)
        return both and bool(np.isnan(self.filled).any())

    @cached_property
    def is_worded(self) -> bool:
        """Whether it holds words, and not numbers or yes and no, some of them faulty."""
        if not self.is_text or np.isfinite(self.values).all():
            return False
        given = [at for at, text in enumerate(self.texts) if text.casefold() not in cells.NOTHING]
        numeric = sum(bool(cells.MEASURE.fullmatch(self.texts[at][:40])) for at in given)
        has_words = bool(np.isnan(self.values[given]).any())
        return has_words and 2 * numeric < len(given) and not self.has_maybes

    @cached_property
    def is_sentences(self) -> bool:
        headed = bool(headings.DESCRIPTION.fullmatch(self.title)) and self.is_worded
        return headed or (self.is_text and cells.is_prose(self.texts))

    @property
    def holds_text(self) -> bool:
        return self.is_worded and bool(headings.TEXT.fullmatch(self.title) or self.is_sentences)

    @property
    def holds_dates(self) -> bool:
        texts = filter(None, map(text_of, self.cells) if self.is_text else ())
        return bool(cells.DATE.fullmatch(next(texts, ""))) and all(map(cells.DATE.fullmatch, texts))


def table_at(
    sheet: Sheet, top: int, header: list[str] | None, reading: Reading, keep_empty: bool = False
) -> Table:
    """The table whose `header` is in the row `top`. With None, that row is data.

    With `keep_empty`, an empty row of a frame or of a single column is a row like any other.
    """
    rows, columns = sheet.body(top + (header is not None))
    if not len(kept := _filled_rows(sheet, columns, len(rows), keep_empty)):
        raise InputError(f"{sheet.name} has a header and no rows.")
    for heading in sheet.nested:
        reading.say(sheet.name, "skipped", "it holds lists", heading)
    names = header or ["" if _blank(c).all() else f"{at}" for at, c in enumerate(columns, 1)]
    # A data frame saves its index under an empty heading.
    index_at, index = 0 if sheet.frame else [*map(bool, names)].index(True) - 1, None
    body: dict[str, NDArray[Any]] = {}
    for at, (heading, column) in enumerate(zip_longest(names, columns)):
        column = np.full(len(rows), None) if column is None else column
        if heading and reading.asks("ignore", heading):
            reading.say(sheet.name, "ignored", "as asked", heading)
        elif heading in body:
            count = names.count(heading)
            raise InputError(f"{sheet.name} has {count} columns named {heading!r}. Rename them.")
        elif heading or not (blank := _blank(column)).all():
            if at == index_at:
                index = heading = heading or INDEX
            elif not heading:
                raise InputError(
                    f"{sheet.name}, row {rows[(row := int(blank.argmin()))]}, column {at + 1}: "
                    f"{text_of(column[row])[:40]!r} is under no heading. Name the column, or put "
                    "quotes round a cell that holds the separator."
                )
            body[heading] = column
    return Table(sheet, reading, body, kept, np.fromiter(rows, int)[kept], index, header is None)


def _filled_rows(sheet: Sheet, columns: list[Any], length: int, keep_empty: bool) -> Indices:
    if keep_empty and sheet.frame:
        return np.arange(length)
    empty = np.ones(length, bool)
    for column in columns[1:] if sheet.frame else columns:
        if empty.any():
            empty &= _blank(column)
    filled = np.flatnonzero(~empty)
    # A table that was copied from Markdown ends in a fence.
    is_fenced = sheet.head[min(sheet.head)][0].startswith("```")
    if is_fenced and len(filled) and text_of(columns[0][filled[-1]]) == "```":
        filled = filled[:-1]
    if keep_empty and len(columns) == sheet.step == 1:
        return np.arange(filled.max(initial=-1) + 1)
    return filled


def _blank(column: NDArray[Any]) -> NDArray[np.bool_]:
    if column.dtype != object:
        return np.asarray(np.isnan(column))
    return np.array([not text_of(cell) for cell in column], bool)
