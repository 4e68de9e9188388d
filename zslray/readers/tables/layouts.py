"""Bringing a table to one row for each class or sample."""

from collections.abc import Collection

from zslray.data.dataset import numbered
from zslray.data.names import fold
from zslray.errors import InputError
from zslray.readers.tables.headings import ATTRIBUTE, NOTE, NUMBER
from zslray.readers.tables.roles import holds_text, is_worded, numbers_rows
from zslray.readers.tables.sheets import Row, grid
from zslray.readers.tables.table import Table


def turn(table: Table, key: str | None = None, known: Collection[str] = ()) -> Table:
    """Columns become rows. The `key` becomes the header, or in a bare table the first one."""
    table.say("turned", "each column is read as a row")
    names = [key or next(iter(table.columns))]
    for name in (name for name in table.columns if name != names[0]):
        numbering = name == table.index or bool(NUMBER.fullmatch(fold(name)))
        counts = key and numbers_rows(table.values(name)) and not table.reading.asks("keep", name)
        if numbering or counts or NOTE.fullmatch(fold(name)):
            role = "note" if is_worded(table, name) else "number"
            table.say(role, "of the rows as written", name)
        else:
            names.append(name)
    rows = [[*[name][table.bare :], *table.cells(name)] for name in names]
    if not table.bare and key is None:
        rows.insert(0, ["class", *numbered("attribute", len(table.rows))])
    elif not table.bare and fold(rows[0][0]) not in known:
        rows[0][0] = ""
    return _rebuilt(table, "turned", list(enumerate(rows, 1)))


def widen(table: Table, key: str, label: str | None = None, of_samples: bool = False) -> Table:
    """A table with a row for each pair of a `key` and an attribute gets a column for each."""
    if len(table.columns) > 8:
        return table
    keys = list(map(fold, table.texts(key)))
    if 3 * len(set(keys)) > 2 * len(keys):
        return table
    others = [name for name in table.columns if name not in (key, table.index)]
    if of_samples and any(holds_text(table, name) for name in others):
        return table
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
