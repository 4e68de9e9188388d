"""Finding the table in a file: its sheet and its header."""

import re
from collections.abc import Callable, Collection
from functools import partial
from itertools import zip_longest
from statistics import median_low

import numpy as np

from zslray.data.names import fold, text_of
from zslray.errors import InputError
from zslray.readers.reading import Reading
from zslray.readers.tables.cells import TRUTHS, is_number, is_prose
from zslray.readers.tables.headings import NOTE, OWN_ID, TEXT, spaced
from zslray.readers.tables.layouts import turn
from zslray.readers.tables.sheets import Sheet, TableLike, is_heading, open_sheets
from zslray.readers.tables.table import Table, table_at

SURVEY = re.compile(r'\{"ImportId".*|Open-Ended Response')


def open_table(
    source: TableLike,
    rows_are: str,
    headings: Collection[str],
    reading: Reading,
    expected: Collection[str] = (),
    header_optional: bool = False,
    keep_empty: bool = False,
) -> Table:
    """The header is the row with one of the `headings` of text, or the `expected` of data."""
    headings = set(map(fold, headings))
    known = headings.union(map(fold, expected))
    sheet = _choose(source, open_sheets(source, rows_are, headings), known, reading)
    rows = sheet.head
    if sheet.frame:
        return table_at(sheet, 0, rows[0], reading, keep_empty)

    filled = {row: [at for at, text in enumerate(rows[row]) if text] for row in rows}
    # A title has one cell, or at least stops short of the table's last column.
    ends = {row: columns[-1] for row, columns in filled.items() if len(columns) > 1}
    width = median_low(ends.values() or [0])
    wide = [row for row in ends if ends[row] >= width or _is_short(rows, row, width, headings)]
    enough = min(2, max(1, len(expected)))
    # The header is the first row with known headings, or else the first wide one.
    met = ((row, known.intersection(map(fold, rows[row]))) for row in (*wide, *ends))
    recognised = next((row for row, names in met if names & headings or len(names) >= enough), None)
    top = recognised or next(iter(wide), min(rows))
    header = [rows[top][at] for at in filled[top]]
    # Where the known headings run down the first column, the table is on its side.
    firsts = [fold(rows[row][filled[row][0]]) for row in wide]
    down = {name for name in known.intersection(firsts) if firsts.count(name) == 1}
    labels_across = down and fold(header[0]) in down and 2 * len(set(header[1:])) < len(header)
    expected_down = len(down) > max(1, len(known & set(map(fold, header))))
    short = _is_short(rows, top, width, headings)
    prose = any(is_prose(column) for column in zip(*(rows[row] for row in wide), strict=False))
    if not (short or (prose and rows_are == "samples")) and (
        (len(header) > 3 and labels_across) or expected_down
    ):
        return turn(table_at(sheet, wide[0], None, reading))
    bare = False
    if not recognised and len(header) == 2 and filled.get(top - 1) == filled[top][1:]:
        top -= 1  # Two columns, the first without a heading.
    elif not recognised and (numeric := list(filter(is_number, header))):
        # Numbers are headings only if they count the columns, or follow an index.
        indexed = any(filled[top][0] - 1 in filled[row] for row in rows if row > top)
        counting = [str(number) for number in range(len(numeric) + 1)]
        if not indexed and not (numeric[2:] and numeric in (counting[:-1], counting[1:])):
            repeats = numeric == header[1:] and len(set(numeric)) < len(numeric)
            repeats |= any(rows[row][:1] == header[:1] for row in rows if row > top)
            bare = header_optional or numeric == header or repeats
            if not bare and 2 * len(numeric) >= len(header):
                raise InputError(f"{sheet.name}, row {top}: here are values, and no header.")
    if top > min(rows):
        role = "first row" if bare else "header"
        reading.say(sheet.name, role, "the rows above it are dropped", row=top)
    if bare:
        return table_at(sheet, top, None, reading)
    if rows[top][0] == "#" and filled[top][-1] == width + 1:
        return table_at(sheet, top, rows[top][1:], reading)  # As np.savetxt writes it.
    return table_at(sheet, top, [""] * _is_short(rows, top, width, headings) + rows[top], reading)


def open_texts(source: TableLike, reading: Reading, expected: Collection[str] = ()) -> Table:
    """A table of texts or of paths. A row of headings below its header would pass for a sample."""
    table = _open_texts(source, reading, expected)
    if table.bare or len(columns := table.besides()) < 2:
        return table
    repeats = np.flatnonzero(columns[0].cells == columns[0].heading) if columns[0].is_text else ()
    body = {column.heading: column.cells for column in columns}
    for at in (*range(len(table.rows))[:2], *repeats):
        cells = {heading: text_of(body[heading][at]) for heading in body}
        echoes = [heading for heading in cells if _letters(cells[heading]) == _letters(heading)]
        # A survey's export has a row of its questions, and perhaps one of their ids.
        is_survey = any(map(SURVEY.fullmatch, cells.values()))
        if echoes[1:] or is_survey or any(OWN_ID.fullmatch(spaced(name)) for name in echoes):
            raise InputError(
                f"{table.name}, row {table.rows[at]} holds headings, and no sample. Remove every "
                "header row but the first."
            )
    return table


def _letters(text: str) -> str:
    return fold(text).replace(" ", "")


def _open_texts(source: TableLike, reading: Reading, expected: Collection[str]) -> Table:
    """The header is the first row, unless only titles are above."""
    known = {"text", *map(fold, expected)}
    sheet = _choose(source, open_sheets(source, "samples", known, of_texts=True), known, reading)
    rows, heads = sheet.head, partial(is_heading, known)
    top = first = min(rows)
    if sheet.frame:
        return table_at(sheet, 0, rows[0], reading, keep_empty=True)
    if sheet.is_list:
        return table_at(sheet, 1, None, reading, keep_empty=True)
    ends = {row: max(at for at, text in enumerate(rows[row]) if text) for row in rows}
    may_be_title = not any(map(heads, rows[first])) or ends[first] == 0 < max(ends.values())
    if may_be_title and (top := _below_titles(sheet, ends, heads)) != first:
        reading.say(sheet.name, "header", "the rows above it are dropped", row=top)
    header, below = rows[top], [rows[row] for row in rows if row > top]
    if _is_short(rows, top, ends[top] + 1, known) and all(row[0].isdigit() for row in below):
        header = ["", *header]
    if not any(map(heads, header)) and any(map(_is_data, header, zip_longest(*below, header))):
        return table_at(sheet, top, None, reading, keep_empty=True)
    # "Bad review" may be a text, though it reads like a heading.
    if len(header) == 1 and not (
        fold(header[0]) in known or (heads(header[0]) and " " not in header[0])
    ):
        why, remedy = f"{header[0]!r} is no sample", f"--text {header[0]!r} confirms it"
        if not (heads(header[0]) or is_prose([row[0] for row in below])):
            raise InputError(
                f"{sheet.name}, row {top} may be a sample. "
                f"Put 'text' above it, or: {why}; {remedy}."
            )
        reading.say(sheet.name, "header", why, row=top, remedy=remedy)
    return table_at(sheet, top, header, reading, keep_empty=True)


def _below_titles(sheet: Sheet, ends: dict[int, int], heads: Callable[[str], bool]) -> int:
    """The header's row, where the first may be a title. No sample may stand above it."""
    first, *later = list(rows := sheet.head)[:10]
    for at, row in enumerate(later, 1):
        above, known = list(rows)[:at], sum(map(heads, rows[row]))
        if not any(ends.values()) and TEXT.fullmatch(fold(rows[row][0])) and known:
            if row - 1 not in rows or all(re.match("#|sep=|```", rows[n][0]) for n in above):
                return row
            raise InputError(
                f"{sheet.name}: if row {row} is the header, remove the rows above it. "
                "If not, start with a row 'text'."
            )
        is_wider = all(ends[each] < ends[row] for each in above)
        if known >= 2 - is_wider and not is_prose([max(rows[row], key=len)]):
            return row
        if is_wider or ends[row] == ends[first] > 0:
            break
    return first


def _is_data(cell: str, column: tuple[str | None, ...]) -> bool:
    """Whether a column's first cell is like those below. A survey's question is a heading."""
    asks = cell.endswith("?") and 2 * sum(str(each).endswith("?") for each in column) <= len(column)
    is_file = bool(re.search(r"\.[A-Za-z]{3,4}$", cell)) and str(column[0]).endswith(cell[-4:])
    return (
        is_number(cell)
        or is_file
        or (is_prose([cell]) and not asks)
        or cell in set(column[:-1]) - {""}
    )


def _is_short(rows: dict[int, list[str]], top: int, width: int, known: Collection[str]) -> bool:
    """Whether this header has no cell for the rows' names, as R writes it."""
    header, below = rows[top][:width], [rows[row] for row in rows if row > top]
    names = [row[0] for row in below]
    whole = sum(map(bool, header)) >= max(1, width) and not any(rows[top][width:])
    if not (whole and below) or any(map(is_number, header)):
        return False
    fits = all(len(row) > width for row in below) and len(set(names)) == len(names)
    named = all(map(str.isdigit, names)) or fold(header[0]) not in known
    return fits and named and (fold(header[-1]) in known or _is_value(below[0][width]))


def _is_value(text: str) -> bool:
    return is_number(text) or text.casefold() in TRUTHS


def _choose(source: TableLike, sheets: list[Sheet], known: set[str], reading: Reading) -> Sheet:
    """The sheet with the table. Each test in turn narrows the choice, unless no sheet passes it."""
    tests: tuple[Callable[[str, Collection[list[str]]], bool], ...] = (
        lambda name, rows: any(sum(map(bool, row)) > 1 for row in rows),
        lambda name, rows: not NOTE.fullmatch(fold(name.rpartition("#")[2])),
        lambda name, rows: any(len(known.intersection(map(fold, row))) > 1 for row in rows),
        lambda name, rows: (
            4 * sum(map(_is_value, cells := [c for r in rows for c in r if c])) > len(cells)
            and len(cells) > 2 * len(rows)
        ),
        lambda name, rows: (
            any(fold(c) in known for row in rows for c in row[1:]) == ("class" not in known)
        ),
        lambda name, rows: any(fold(cell) in known for row in rows for cell in row),
    )
    fitting = sheets = [sheet for sheet in sheets if sheet.head]
    for test in tests if sheets[1:] else ():
        fitting = [each for each in fitting if test(each.name, each.head.values())] or fitting
    if not fitting:
        raise InputError(f"{source} is empty{', or has no such sheet' * ('#' in str(source))}.")
    if fitting[1:]:
        titles = ", ".join(repr(each.name.rpartition("#")[2]) for each in fitting)
        raise InputError(f"{source} has tables on {titles}. Name one: '{fitting[0].name}'")
    for sheet in (sheet for sheet in sheets if sheet is not fitting[0]):
        reading.say(sheet.name, "not read", "the table is on another sheet")
    if (sheet := fitting[0]).encoding == "cp1252":
        reading.say(sheet.name, "Windows-1252 text", "it isn't Unicode")
    return sheet
