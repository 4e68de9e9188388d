"""Finding the table in a file, and bringing it to one row for each class or sample."""

import re
from collections.abc import Callable, Collection
from statistics import median_low

import numpy as np

from zslray.data.names import fold
from zslray.data.reading import Finding, Reading
from zslray.data.tables.cells import TRUTHS, is_number
from zslray.data.tables.roles import NOTE, NUMBER, is_worded, numbers_rows
from zslray.data.tables.sheets import Row, Sheet, TableLike, grid, open_sheets
from zslray.data.tables.table import Table
from zslray.errors import InputError

ATTRIBUTE = re.compile(r"(attr(ibute)?|feature|trait|predicate|propert(y|ie)|variable)s?( name)?")
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|avg|mean|mittelwert|moyenne):?")


def open_table(
    source: TableLike,
    rows_are: str,
    headings: Collection[str],
    reading: Reading,
    expected: Collection[str] = (),
    header_optional: bool = False,
) -> Table:
    """The header is the row with one of the `headings` of text, or the `expected` of data."""
    headings = set(map(fold, headings))
    known, sheets = headings.union(map(fold, expected)), open_sheets(source, rows_are, headings)
    sheet = _choose(source, [sheet for sheet in sheets if sheet.head], known, reading)
    if sheet.encoding == "cp1252":
        reading.add(Finding(sheet.name, None, None, "Windows-1252 text", "it isn't Unicode"))
    if 0 in (rows := sheet.head):
        return Table(sheet, 0, rows[0], reading)

    filled = {row: [at for at, text in enumerate(rows[row]) if text] for row in rows}
    # A title has one cell, or at least stops short of the table's last column.
    ends = {row: columns[-1] for row, columns in filled.items() if len(columns) > 1}
    width = median_low(ends.values() or [0])
    wide = [row for row in ends if ends[row] >= width or _is_short(rows, row, width, headings)]
    enough = min(2, max(1, len(expected)))
    met = ((row, known.intersection(map(fold, rows[row]))) for row in (*wide, *ends))
    recognised = next((row for row, names in met if names & headings or len(names) >= enough), None)
    top = recognised or next(iter(wide), min(rows))
    header = [rows[top][at] for at in filled[top]]
    down = known.intersection(fold(rows[row][filled[row][0]]) for row in wide)
    labels_across = down and fold(header[0]) in down and 2 * len(set(header[1:])) < len(header)
    if (len(header) > 3 and labels_across) or len(down) > max(
        1, len(known & set(map(fold, header)))
    ):
        return turn(Table(sheet, wide[0], None, reading))
    if not recognised and len(header) == 2 and filled.get(top - 1) == filled[top][1:]:
        top -= 1  # Two columns, the first without a heading.
    elif not recognised and (numeric := list(filter(is_number, header))):
        indexed = any(filled[top][0] - 1 in filled[row] for row in rows if row > top)
        counting = [str(number) for number in range(len(numeric) + 1)]
        if not indexed and not (numeric[2:] and numeric in (counting[:-1], counting[1:])):
            repeats = numeric == header[1:] and len(set(numeric)) < len(numeric)
            if header_optional or numeric == header or repeats:
                return Table(sheet, top, None, reading)
            if 2 * len(numeric) >= len(header):
                raise InputError(f"{sheet.name}, row {top}: here are values, and no header.")
    if top > min(rows):
        reading.add(Finding(sheet.name, None, top, "header", "the rows above it are dropped"))
    if rows[top][0] == "#" and filled[top][-1] == width + 1:
        return Table(sheet, top, rows[top][1:], reading)  # As np.savetxt writes it.
    return Table(sheet, top, [""] * _is_short(rows, top, width, headings) + rows[top], reading)


def _is_short(rows: dict[int, list[str]], top: int, width: int, known: set[str]) -> bool:
    """Whether this header has no cell for the rows' names, as R writes it."""
    header, below = rows[top][:width], [rows[row] for row in rows if row > top]
    names = [row[0] for row in below]
    if (
        any(rows[top][width:])
        or sum(map(bool, header)) < max(1, width)
        or any(map(is_number, header))
        or not below
    ):
        return False
    fits = all(len(row) > width for row in below) and len(set(names)) == len(names)
    named = all(map(str.isdigit, names)) or fold(header[0]) not in known
    return fits and named and (fold(header[-1]) in known or _is_value(below[0][width]))


def _is_value(text: str) -> bool:
    return is_number(text) or text.casefold() in TRUTHS


def _choose(source: TableLike, sheets: list[Sheet], known: set[str], reading: Reading) -> Sheet:
    """The sheet with the table, among those of notes."""
    tests: tuple[Callable[[str, Collection[list[str]]], bool], ...] = (
        lambda name, rows: any(sum(map(bool, row)) > 1 for row in rows),
        lambda name, rows: not NOTE.fullmatch(fold(name.rpartition("#")[2])),
        lambda name, rows: (
            4 * sum(map(_is_value, cells := [c for r in rows for c in r if c])) > len(cells)
        ),
        lambda name, rows: (
            any(fold(c) in known for row in rows for c in row[1:]) == ("class" not in known)
        ),
        lambda name, rows: any(fold(cell) in known for row in rows for cell in row),
    )
    fitting = sheets
    for test in tests if sheets[1:] else ():
        fitting = [each for each in fitting if test(each.name, each.head.values())] or fitting
    if not fitting:
        raise InputError(
            f"{source} is empty, or has no such sheet."
            if "#" in str(source)
            else f"{source} is empty."
        )
    if fitting[1:]:
        titles = ", ".join(repr(each.name.rpartition("#")[2]) for each in fitting)
        raise InputError(f"{source} has tables on {titles}. Name one: '{fitting[0].name}'")
    for sheet in sheets:
        if sheet is not fitting[0]:
            reading.add(
                Finding(sheet.name, None, None, "not read", "the table is on another sheet")
            )
    return fitting[0]


def turn(table: Table, key: str | None = None, known: Collection[str] = ()) -> Table:
    """Columns become rows, and the `key`, or else the first one, the header."""
    table.say("turned", "each column is read as a row")
    names = [key or next(iter(table.columns))]
    for name in (name for name in table.columns if name != names[0]):
        numbering = name == table.index or bool(NUMBER.fullmatch(fold(name)))
        if (
            numbering
            or NOTE.fullmatch(fold(name))
            or (numbers_rows(table.values(name)) and key and not table.reading.asks("keep", name))
        ):
            table.say(
                "note" if is_worded(table, name) else "number", "of the rows as written", name
            )
        else:
            names.append(name)
    rows = [[*[name][table.bare :], *table.cells(name)] for name in names]
    if not table.bare and fold(rows[0][0]) not in known:
        rows[0][0] = ""
    return _rebuilt(table, "turned", list(enumerate(rows, 1)))


def widen(table: Table, key: str, label: str | None = None) -> Table:
    """A table with a row for each pair of a `key` and an attribute gets a column for each."""
    keys = list(map(fold, table.texts(key)))
    if len(table.columns) > 8 or 3 * len(set(keys)) > 2 * len(keys):
        return table
    others = [name for name in table.columns if name not in (key, table.index)]
    texts = {name: table.texts(name) for name in others if not numbers_rows(table.values(name))}
    pairs = {name: len(set(zip(keys, texts[name], strict=True))) for name in texts}
    fixed = [name for name in texts if pairs[name] == len(set(keys)) and len(set(texts[name])) > 1]
    rest = [name for name in texts if name not in fixed and not NOTE.fullmatch(fold(name))]
    named = [name for name in rest if ATTRIBUTE.fullmatch(fold(name).removesuffix(" id"))]
    worded = [name for name in named or rest if is_worded(table, name) and pairs[name] == len(keys)]
    if label in rest or (what := next(iter(worded or named), None)) is None:
        return table
    values = [table.cells(name) for name in rest if name not in (what, *named)]
    if values[1:]:
        return table
    table.say("attribute's name", "the table has a row for each value", what)
    headings = {fold(name): name for name in texts[what]}
    rows: dict[str, tuple[int, list[str], dict[str, object]]] = {}
    for at, name in enumerate(table.texts(key)):
        cells = [name, *(texts[each][at] for each in fixed)]
        found = rows.setdefault(keys[at], (table.rows[at], cells, {}))[2]
        if (heading := fold(texts[what][at])) in found or not heading:
            raise InputError(f"{table.place(at, what)}: it is empty, or {name!r} has it already.")
        found[heading] = values[0][at] if values else "x"
    body = [(row, [*cells, *map(found.get, headings)]) for row, cells, found in rows.values()]
    return _rebuilt(table, "widened", [(-1, [key, *fixed, *headings.values()]), *body])


def _rebuilt(table: Table, how: str, rows: list[Row]) -> Table:
    sheet = grid(f"{table.name} ({how})", rows)._replace(mark=table.sheet.mark)
    return Table(sheet, top := min(sheet.head), sheet.head[top], table.reading)


def drop_summaries(table: Table, labels: Collection[str] = ()) -> None:
    """Drop the last rows that are, by title and by value, the sum or the mean of those above."""
    titles: list[str] = []
    columns = {name: table.cells(name) for name in table.columns if table.is_text(name)}
    for at in range(len(table.rows) - 1, 0, -1):
        texts = ((fold(str(cells[at])), cells) for cells in columns.values())
        found = [
            text for text, cells in texts if SUMMARY.fullmatch(text) and cells[at] not in cells[:at]
        ]
        if not found or found[0] in map(fold, labels) or table.reading.asks("keep", found[0]):
            break
        titles.append(found[0])
    count = len(table.rows) - len(titles)
    for title in titles:
        data = [each for each in map(table.values, table.columns) if not numbers_rows(each[:count])]
        data = [each for each in data if np.isfinite(each[-1])]
        # Of the rows above it, with or without other summaries.
        summaries = (
            [np.nansum(each[:end]) / divisor for each in data]
            for end in (count, len(table.rows) - 1)
            for divisor in (1, end)
        )
        row = int(table.rows[-1])
        if not data or not any(
            np.allclose([each[-1] for each in data], s, 0.02, 0.01) for s in summaries
        ):
            table.say("kept", f"it is named {title!r}, but isn't the others' sum or mean", row=row)
            return
        table.say("dropped", f"{title!r} sums up the others; --keep {title!r} keeps it", row=row)
        table.keep_rows(slice(-1))
