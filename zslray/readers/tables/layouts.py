"""Bringing a table to one row for each class or sample."""

from collections.abc import Collection
from itertools import takewhile

import numpy as np

from zslray.data.dataset import numbered
from zslray.data.names import fold, text_of
from zslray.errors import InputError
from zslray.readers.tables.cells import is_number, sums_up
from zslray.readers.tables.headings import ATTRIBUTE, NOTE, NUMBER, SUMMARY
from zslray.readers.tables.sheets import Row, grid
from zslray.readers.tables.table import Column, Table, table_at


def turn(table: Table, key: Column | None = None, known: Collection[str] = ()) -> Table:
    """Columns become rows. The `key` becomes the header, or in a bare table the first one."""
    table.say("turned", "each column is read as a row")
    columns = [key or table.columns[0]]
    for column in (each for each in table.columns if each != columns[0]):
        counts = key and column.numbers_rows and not column.is_kept
        if counts or column.is_index or any(p.fullmatch(column.title) for p in (NUMBER, NOTE)):
            column.say("note" if column.is_worded else "number", "of the rows as written")
        else:
            columns.append(column)
    rows = [[*[column.heading][table.bare :], *column.cells] for column in columns]
    if not table.bare and key is None:
        rows.insert(0, ["class", *numbered("attribute", len(table.rows))])
    elif not table.bare and fold(rows[0][0]) not in known:
        rows[0][0] = ""
    return _rebuilt(table, "turned", list(enumerate(rows, 1)))


def widen(key: Column, label: Column | None = None, of_samples: bool = False) -> Table:
    """A table with a row for each pair of a `key` and an attribute gets a column for each."""
    if len((table := key.table).body) > 8:
        return table
    keys, others = list(map(fold, key.texts)), table.besides(key)
    if 3 * len(set(keys)) > 2 * len(keys) or (of_samples and any(c.holds_text for c in others)):
        return table
    pairs = {c: len(set(zip(keys, c.texts, strict=True))) for c in others if not c.numbers_rows}
    full = [c for c in pairs if not (c.is_worded and c.blank.mean() > 0.5)]
    # A column that has one value for each key stays as it is.
    fixed = [c for c in full if pairs[c] == len(set(keys)) and len(set(c.texts)) > 1]
    rest = [c for c in full if c not in fixed and not NOTE.fullmatch(c.title)]
    named = [c for c in rest if ATTRIBUTE.fullmatch(c.title.removesuffix(" id"))]
    worded = [c for c in named or rest if c.is_worded and pairs[c] == len(keys)]
    attribute = next(iter(worded or named), None)
    values = [c.cells for c in rest if c not in (attribute, *named)]
    if label in rest or attribute is None or values[1:]:
        return table
    attribute.say("attribute's name", "the table has a row for each value")
    for column in table.besides(key, *fixed, *rest):
        column.say("note" if column in pairs else "number", "of the rows as written")
    headings = {fold(name): name for name in attribute.texts}
    rows: dict[str, tuple[int, list[str], dict[str, object]]] = {}
    for at, name in enumerate(key.texts):
        cells = [column.texts[at] for column in (key, *fixed)]
        found = rows.setdefault(keys[at], (table.rows[at], cells, {}))[2]
        if (heading := fold(attribute.texts[at])) in found or not heading:
            raise InputError(f"{attribute.place(at)}: it is empty, or {name!r} has it already.")
        found[heading] = values[0][at] if values else "x"
    header = [*(column.heading for column in (key, *fixed)), *headings.values()]
    body = [(row, [*cells, *map(found.get, headings)]) for row, cells, found in rows.values()]
    return _rebuilt(table, "widened", [(-1, header), *body])


def _rebuilt(table: Table, how: str, rows: list[Row]) -> Table:
    sheet = grid(f"{table.name} ({how})", rows)._replace(mark=table.sheet.mark)
    return table_at(sheet, top := min(sheet.head), sheet.head[top], table.reading)


def without_summaries(table: Table, labels: Collection[str] = ()) -> Table:
    """Drop first and last rows that are, by title and by value, the others' sum or mean."""
    worded = [column.cells for column in table.columns if column.is_text]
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
        table.say("dropped", "it has no name, and is the others' sum", int(table.rows[-1]))
        return table.take(slice(-1))
    if not titles or not kept.any():
        return table
    # The other rows are read alone, since ticks count as numbers only with no total among them.
    others = table.take(kept)
    names = [column.heading for column in others.columns if not column.numbers_rows]
    for at, title in titles.items():
        own, row = table.take([at]), int(table.rows[at])
        filled = [name for name in names if np.isfinite(Column(own, name).values[0])]
        summary, plain, whole = (
            np.array([Column(each, name).values for name in filled]).T
            for each in (own, others, table)
        )
        if filled and (sums_up(summary[0], plain) or (at and sums_up(summary[0], whole[:at]))):
            table.say("dropped", "it sums up the others", row, f"--keep {title!r} keeps it")
        else:
            table.say("kept", f"it is named {title!r}, but isn't the others' sum or mean", row)
            kept[at] = True
    return table.take(kept)


def _ends_in_sum(table: Table) -> bool:
    """With no title, only an exact sum will do: any sample may lie near the mean."""
    proofs = 0
    for column in table.besides():
        if text := text_of(column.cells[-1]):
            values = column.values if is_number(text) else np.full(1, np.nan)
            if not np.isclose(values[-1], values[:-1].sum(), 1e-3, 0):
                return False
            proofs += bool(values[-1] and np.count_nonzero(values[:-1]) > 2)
    return proofs > 1
