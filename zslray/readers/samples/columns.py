"""A table of samples: the columns of its ids, its labels, a model's features and its texts."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from zslray.data.dataset import Source
from zslray.data.limits import check_limit
from zslray.data.names import NameIndex, count_among, fold, text_of
from zslray.data.samples import SampleTable
from zslray.encoders.text import text_columns
from zslray.errors import InputError
from zslray.readers.reading import Reading
from zslray.readers.tables import Column, Table, TableLike, open_table
from zslray.readers.tables.headings import IDS, KEY, OWN_ID, TEXT, TRUE, spaced
from zslray.readers.tables.layouts import turn, widen, without_summaries
from zslray.readers.tables.roles import role_of
from zslray.readers.tables.table import INDEX


def open_samples(
    file: TableLike,
    reading: Reading,
    label: str = "label",
    features: Collection[str] = (),
    every_row: bool = False,
) -> Table:
    """The table with a row for each sample. With `every_row`, a frame loses none of its rows."""
    table = open_table(file, "samples", (label, *IDS), reading, features, keep_empty=every_row)
    if not any(map(table.source, wanted := features or [label])):
        first = next((column for column in table.columns[:2] if column.is_worded), None)
        if first and count_among(first.texts, wanted) and not first.holds_text:
            table = turn(table, first, [fold(label)])
    if (key := table.find(*IDS)) and not any(map(table.source, features)):
        table = widen(key, table.find(label), of_samples=True)
    return table if every_row and table.sheet.frame else without_summaries(table)


def id_columns(table: Table) -> list[Column]:
    """The columns that name the samples, whatever they hold."""
    return [*filter(None, map(table.find, IDS)), *(c for c in table.columns if c.is_index)]


def own_ids(headings: Iterable[str]) -> list[str]:
    """Headings like `Ticket ID`. Such a column names the samples if it repeats nothing."""
    return [name for name in headings if OWN_ID.fullmatch(spaced(name))]


def sample_ids(table: Table, used: Collection[object], others: Sequence[Column] = ()) -> list[str]:
    """The samples' own ids, if a column that isn't `used` has any, perhaps one of the `others`."""
    own, frame = [*table.require(own_ids(table.body)), *others], table.sheet.frame
    if frame and frame.unique is not None:
        own = [column for column in own if column.title in map(fold, frame.unique)]
    else:
        own = [column for column in own if column.is_distinct]
    columns = id_columns(table) if table.find(*IDS) else own + id_columns(table)
    if (key := next((column for column in columns if column not in used), None)) is None:
        return []
    is_made_up = frame and not frame.own_index and key.heading == INDEX
    if is_made_up and key.texts == list(map(str, range(len(key.texts)))):
        return []
    return with_numbers(table, key.texts)


def with_numbers(table: Table, ids: Sequence[str]) -> list[str]:
    """A row without an id goes by its number."""
    return [own or f"row {number}" for own, number in zip(ids, table.ordinals(), strict=True)]


def find_key(table: Table, at_hand: SampleTable) -> tuple[Column, Sequence[str]] | None:
    """The column by which a table's rows name the samples at hand, and what it calls each one."""
    if key := table.find("sample"):
        return key, at_hand.names
    given = [c for c in table.columns if c.heading != INDEX and c != table.find("label", "class")]
    own = {c: read for heading, read in at_hand.cells.items() if (c := table.find(heading))}
    headed = [*filter(None, map(table.find, IDS)), *table.require(own_ids(table.body))]
    # Measurements may well differ from row to row, and name nothing.
    whole = (column for column in given if column in own and not (column.values % 1 > 0).any())
    for key in (column for column in dict.fromkeys([*headed, *whole]) if column in own):
        if len(set(ids := own[key]())) == len(ids):
            return key, ids
    if key := table.find(*IDS) or next((column for column in headed if column in own), None):
        return key, own[key]() if key in own else at_hand.names
    if at_hand.numbered:
        return None
    likely = (
        column for column in given if column.is_worded or KEY.fullmatch(spaced(column.heading))
    )
    fitting = [column for column in likely if set(at_hand.names).issuperset(column.texts)]
    return next(((key, at_hand.names) for key in (*fitting, *headed)), None)


def true_labels(table: Table, classes: Collection[str]) -> Column:
    """Of examples or of true labels. A run's own `class` may be its guess, beside the truth."""
    if (label := table.find("label", "class")) is None:
        raise InputError(f"{table.name} needs a column headed 'label' with each sample's class.")
    known = NameIndex(list(classes))
    for column in table.besides(label, table.find("rank"), *id_columns(table)):
        if (is_true := TRUE.fullmatch(spaced(column.heading))) or label.title == "class":
            texts = map(text_of, column.cells.tolist())  # A feature's are not worth keeping.
            pairs = [pair for pair in zip(texts, label.texts, strict=True) if pair[0]]
            has_classes = 2 * sum(known.find(text) is not None for text, _ in pairs) > len(pairs)
            if (is_true or has_classes) and any(fold(own) != fold(other) for own, other in pairs):
                both = f"{label.heading!r} or {column.heading!r}"
                raise InputError(
                    f"{table.name} may have its true classes in {both}. Head the column that is "
                    "right 'label', and remove the other."
                )
    return label


def imported_labels(table: Table, heading: str) -> Column:
    """The labels' column of a table that is imported."""
    label = table.find(heading) or table.require([heading], _without_labels(table))[0]
    rows = np.flatnonzero(~label.blank).tolist()
    once_each = rows[:1] == [0] and len(rows) == len({label.texts[at] for at in rows})
    if once_each and 2 * np.sum(np.diff(rows) > 1) >= len(rows) and not label.is_kept:
        name = repr(label.heading)
        raise InputError(
            f"{table.name}, column {name}: each label stands once, above empty cells. If it "
            f"holds for those rows, fill it down. If they are unlabelled, say --keep {name}."
        )
    return label


def _without_labels(table: Table) -> str:
    flags = [column.heading for column in table.columns if column.is_binary]
    remedy = (
        "Name the labels' column with --label-column. If they are in a file of their own, add "
        "them to this table as a column, under a header, or give both to zslray.make_dataset."
    )
    if flags[1:]:
        remedy += (
            f" If {flags[0]!r}, {flags[1]!r} and the like are a column for each class (one-hot), "
            "replace them by one column 'label' with the class's name."
        )
    return remedy


def of_model(table: Table, source: Source, width: int) -> Sequence[str]:
    """A model's columns of numbers. They are matched by name, where the model has names."""
    texts = text_columns(source)
    columns = plain = table.besides(table.find("label"), *id_columns(table))
    if table.bare and len(plain) == width and not texts:
        table.say("features", "there is no header, so they are taken in the model's order")
    elif source.columns is not None:
        table.check_learnt(names := source.columns[len(texts) :])
        return names
    if len(columns) != width:
        groups = set(map(table.find, table.reading.by))
        columns = [column for column in columns if not (column in groups or column.is_worded)]
    if len(columns) != width:
        columns = [column for column in columns if role_of(column).name == "data"]
    if len(columns) != width:
        shown = [repr(column.heading) for column in columns]
        shown[4:-4] = ["…"] * bool(shown[8:])
        raise InputError(
            f"{table.name} has {len(columns)} feature columns ({', '.join(shown)}); the model "
            f"takes {width}, by their order."
        )
    for column in sorted(set(plain).difference(columns), key=plain.index):
        column.say("note", "it is no feature")
    return [column.heading for column in columns]


def of_text(table: Table, expected: Sequence[str] = ()) -> list[Column]:
    """Those that --text names, or else a model's own, or else those of the first kind found."""
    if table.bare and len(table.body) == 1:
        return table.columns
    if named := table.reading.text or (expected if any(map(table.find, expected)) else ()):
        return table.require(list(named), "Name the columns of text with --text.")
    if table.bare:
        raise InputError(
            f"{table.name} has no header. Start it with a row that heads the texts 'text', or name "
            "their column with --text: by its heading if it has one, or else by its number."
        )
    if not (texts := _texts_in(table)):
        remedy = "name it with --text" if table.reading.has_options else "add the samples' ids"
        raise InputError(f"{table.name} has no column of text. Head it 'text', or {remedy}.")
    for column in table.columns:
        if column in texts and (column.title == "text" or column.holds_text):
            column.say("text")
        elif column in texts:
            column.say("text", "no other column can be", "--text confirms it")
        elif column.holds_text:
            column.say("note", remedy="--text names the columns to read")
    return texts


def _texts_in(table: Table) -> list[Column]:
    free = table.besides(
        table.find("label"), *id_columns(table), *table.require(own_ids(table.body))
    )
    if not free[1:]:
        return [column for column in free if column.title == "text" or _holds_words(column)]
    likely = [c for c in free if (c.holds_text or c.is_kept) and role_of(c).name == "text"]
    return (
        [column for column in free if column.title == "text" or column in likely]
        or [column for column in free if TEXT.fullmatch(column.title) and column.is_worded]
        or [column for column in free if column.holds_text and not column.holds_dates]
    )


def _holds_words(column: Column) -> bool:
    """Codes such as T-104 say nothing to a model."""
    codes = (re.fullmatch(r"[!-~]*", text) and re.search(r"\d|^$", text) for text in column.texts)
    return column.holds_text or (column.is_worded and not all(codes))


def joined(columns: Sequence[Column], faults: dict[int, str]) -> list[str]:
    """Each sample's text, from a subject and a body, say. An empty one goes into `faults`."""
    texts = ["\n".join(cells).strip() for cells in zip(*(c.texts for c in columns), strict=True)]
    check_limit(columns[0].table.name, "characters in a text", max(map(len, texts)))
    for at in (at for at, text in enumerate(texts) if not text):
        faults[at] = f"{columns[0].place(at)}: the cell is empty"
    return texts
