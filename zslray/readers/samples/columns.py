"""The columns that say which sample a row is, and what its class is."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from zslray.data.names import NameIndex, fold
from zslray.data.samples import SampleTable
from zslray.errors import InputError
from zslray.readers.tables.headings import IDS, KEY, OWN_ID, TRUE, spaced
from zslray.readers.tables.table import INDEX, Column, Table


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
            pairs = [pair for pair in zip(column.texts, label.texts, strict=True) if pair[0]]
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
