"""Finding the table in a file, and bringing it to one row for each class or sample."""

import re
from collections.abc import Callable, Collection
from copy import copy
from itertools import takewhile
from statistics import median_low

import numpy as np

from zslray.data.benchmark import numbered
from zslray.data.names import fold
from zslray.data.reading import Finding, Reading
from zslray.data.tables.cells import TRUTHS, is_number, text_of
from zslray.data.tables.roles import NOTE, NUMBER, SUMMARY, is_worded, numbers_rows, sums_up
from zslray.data.tables.sheets import Row, Sheet, TableLike, grid, open_sheets
from zslray.data.tables.table import Table
from zslray.errors import InputError

ATTRIBUTE = re.compile(r"(attr(ibute)?|feature|trait|predicate|propert(y|ie)|variable)s?( name)?")


def open_table(
    source: TableLike,
    rows_are: str,
    headings: Collection[str],
    reading: Reading,
    expected: Collection[str] = (),
    header_optional: bool = False,
) -> Table:
    """The header is the row with one of the `headings` of text, or the `expected` of data."""
    headings, lone = set(map(fold, headings)), set(map(fold, expected or ["text"]))
    known, sheets = (
        headings.union(map(fold, expected)),
        open_sheets(source, rows_are, headings, lone),
    )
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
    firsts = [fold(rows[row][filled[row][0]]) for row in wide]
    down = {name for name in known.intersection(firsts) if firsts.count(name) == 1}
    labels_across = down and fold(header[0]) in down and 2 * len(set(header[1:])) < len(header)
    expected_down = len(down) > max(1, len(known & set(map(fold, header))))
    short = _is_short(rows, top, width, headings)
    if not short and ((len(header) > 3 and labels_across) or expected_down):
        return turn(Table(sheet, wide[0], None, reading))
    if not recognised and len(header) == 2 and filled.get(top - 1) == filled[top][1:]:
        top -= 1  # Two columns, the first without a heading.
    elif not recognised and (numeric := list(filter(is_number, header))):
        indexed = any(filled[top][0] - 1 in filled[row] for row in rows if row > top)
        counting = [str(number) for number in range(len(numeric) + 1)]
        if not indexed and not (numeric[2:] and numeric in (counting[:-1], counting[1:])):
            repeats = numeric == header[1:] and len(set(numeric)) < len(numeric)
            repeats |= any(rows[row][:1] == header[:1] for row in rows if row > top)
            if header_optional or numeric == header or repeats:
                if top > min(rows):
                    reading.add(
                        Finding(sheet.name, None, top, "first row", "those above are dropped")
                    )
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
    """Columns become rows. The `key` becomes the header, or in a bare table the first one."""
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
    if not table.bare and key is None:
        rows.insert(0, ["class", *numbered("attribute", len(table.rows))])
    elif not table.bare and fold(rows[0][0]) not in known:
        rows[0][0] = ""
    return _rebuilt(table, "turned", list(enumerate(rows, 1)))


def widen(table: Table, key: str, label: str | None = None) -> Table:
    """A table with a row for each pair of a `key` and an attribute gets a column for each."""
    if len(table.columns) > 8:
        return table
    keys = list(map(fold, table.texts(key)))
    if 3 * len(set(keys)) > 2 * len(keys):
        return table
    others = [name for name in table.columns if name not in (key, table.index)]
    texts = {name: table.texts(name) for name in others if not numbers_rows(table.values(name))}
    pairs = {name: len(set(zip(keys, texts[name], strict=True))) for name in texts}
    fixed = [name for name in texts if pairs[name] == len(set(keys)) and len(set(texts[name])) > 1]
    sparse = [name for name in texts if table.blank(name).mean() > 0.5 and is_worded(table, name)]
    fixed = [name for name in fixed if name not in sparse]
    rest = [name for name in texts if name not in fixed + sparse and not NOTE.fullmatch(fold(name))]
    named = [name for name in rest if ATTRIBUTE.fullmatch(fold(name).removesuffix(" id"))]
    worded = [name for name in named or rest if is_worded(table, name) and pairs[name] == len(keys)]
    if label in rest or (what := next(iter(worded or named), None)) is None:
        return table
    values = [table.cells(name) for name in rest if name not in (what, *named)]
    if values[1:]:
        return table
    table.say("attribute's name", "the table has a row for each value", what)
    for name in (name for name in others if name not in (*fixed, *rest)):
        table.say("note" if name in texts else "number", "of the rows as written", name)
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
    """Drop first and last rows that are, by title and by value, the others' sum or mean."""
    worded = [table.cells(name) for name in table.columns if table.is_text(name)]
    cited, kept = set(map(fold, labels)), np.ones(len(table.rows), bool)

    def title_of(at: int) -> str | None:
        found = (cells for cells in worded if SUMMARY.fullmatch(fold(str(cells[at]))))
        title = next((fold(cells[at]) for cells in found if (cells == cells[at]).sum() == 1), None)
        return None if not title or title in cited or table.reading.asks("keep", title) else title

    titles = {}
    for order in (range(len(kept) - 1, 0, -1), range(len(kept) - 1)):
        for at in takewhile(title_of, order):
            titles[at], kept[at] = title_of(at), False
    if not titles and not all(text_of(cells[-1]) for cells in worded) and _ends_in_sum(table):
        table.say("dropped", "it has no name, and is the others' sum", row=int(table.rows[-1]))
        return table.keep_rows(slice(-1))
    if not titles or not kept.any():
        return
    # Apart, since ticks read as numbers only where no total stands among them.
    (others := copy(table)).keep_rows(kept)
    names = [name for name in table.columns if not numbers_rows(others.values(name))]
    for at, title in titles.items():
        (own := copy(table)).keep_rows(slice(at, at + 1))
        row, filled = int(own.rows[0]), [n for n in names if np.isfinite(own.values(n)[0])]
        summary, plain, whole = (
            np.array(list(map(each.values, filled))).T for each in (own, others, table)
        )
        if filled and (sums_up(summary[0], plain) or (at and sums_up(summary[0], whole[:at]))):
            table.say(
                "dropped", f"{title!r} sums up the others; --keep {title!r} keeps it", row=row
            )
        else:
            table.say("kept", f"it is named {title!r}, but isn't the others' sum or mean", row=row)
            kept[at] = True
    table.keep_rows(kept)


def _ends_in_sum(table: Table) -> bool:
    """With no title, only an exact sum will do: any sample may lie near the mean."""
    proofs = 0
    for name in (name for name in table.columns if name != table.index):
        if text := text_of(table.cells(name)[-1]):
            values = table.values(name) if is_number(text) else np.full(1, np.nan)
            if not np.isclose(values[-1], values[:-1].sum(), 1e-3, 0):
                return False
            proofs += bool(values[-1] and np.count_nonzero(values[:-1]) > 2)
    return proofs > 1
