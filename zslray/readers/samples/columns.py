"""The columns that say which sample a row is, and what its class is."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from zslray.data.names import NameIndex, fold
from zslray.data.samples import SampleTable
from zslray.errors import InputError
from zslray.readers.tables.headings import IDS, KEY, OWN_ID, TRUE, spaced
from zslray.readers.tables.roles import is_worded
from zslray.readers.tables.table import INDEX, Table

PICTURE_IDS = ("sample", "sample id", "id")
"""Without one of these columns, listed pictures go by their paths."""


def id_columns(table: Table) -> list[str]:
    """The columns that name the samples, whatever they hold."""
    return [name for name in (*map(table.find, IDS), table.index) if name is not None]


def own_ids(headings: Iterable[str]) -> list[str]:
    """Headings like `Ticket ID`. Such a column names the samples if it repeats nothing."""
    return [name for name in headings if OWN_ID.fullmatch(spaced(name))]


def sample_ids(table: Table, used: Collection[object], others: Sequence[str] = ()) -> list[str]:
    """The samples' own ids, if a column that isn't `used` has any, perhaps one of the `others`."""
    own, frame = [*own_ids(table.columns), *others], table.frame
    if frame and frame.unique is not None:
        own = [name for name in own if fold(name) in map(fold, frame.unique)]
    else:
        own = [name for name in own if _differ(table.texts(name))]
    headings = id_columns(table) if table.find(*IDS) else own + id_columns(table)
    if (key := next((name for name in headings if name not in used), None)) is None:
        return []
    ids = table.texts(key)
    if frame and not frame.own_index and key == INDEX and ids == list(map(str, range(len(ids)))):
        return []
    return with_numbers(table, ids)


def with_numbers(table: Table, ids: Sequence[str]) -> list[str]:
    """A row without an id goes by its number."""
    return [own or f"row {number}" for own, number in zip(ids, table.ordinals(), strict=True)]


def find_key(table: Table, at_hand: SampleTable) -> tuple[str, Sequence[str]] | None:
    """The column by which a table's rows name the samples at hand, and what it calls each one."""
    if key := table.find("sample"):
        return key, at_hand.names
    given = [name for name in table.columns if name not in (INDEX, table.find("label", "class"))]
    own = {name: read for heading, read in at_hand.cells.items() if (name := table.find(heading))}
    headed = [name for name in (*map(table.find, IDS), *own_ids(given)) if name]
    # Measurements may well differ from row to row, and name nothing.
    whole = (name for name in given if name in own and not (table.values(name) % 1 > 0).any())
    shared = [name for name in dict.fromkeys([*headed, *whole]) if name in own]
    if key := next((name for name in shared if _differ(own[name]())), None):
        return key, own[key]()
    if key := table.find(*IDS) or next((name for name in headed if name in own), None):
        return key, own[key]() if key in own else at_hand.names
    if at_hand.numbered:
        return None
    names = set(at_hand.names)
    likely = (name for name in given if is_worded(table, name) or KEY.fullmatch(spaced(name)))
    fitting = [name for name in likely if names.issuperset(table.texts(name))]
    return next(((key, at_hand.names) for key in (*fitting, *headed)), None)


def find_label_column(table: Table, classes: Collection[str]) -> str:
    """Of examples or of true labels. A run's own `class` may be its guess, beside the truth."""
    if (heading := table.find("label", "class")) is None:
        raise InputError(f"{table.name} needs a column headed 'label' with each sample's class.")
    labels, known = table.texts(heading), NameIndex(list(classes))
    for name in (n for n in table.columns if n not in (heading, "rank", *id_columns(table))):
        if (is_true := TRUE.fullmatch(spaced(name))) or fold(heading) == "class":
            pairs = [pair for pair in zip(table.texts(name), labels, strict=True) if pair[0]]
            has_classes = 2 * sum(known.find(text) is not None for text, _ in pairs) > len(pairs)
            if (is_true or has_classes) and any(fold(own) != fold(label) for own, label in pairs):
                raise InputError(
                    f"{table.name} may have its true classes in {heading!r} or {name!r}. Head the "
                    "column that is right 'label', and remove the other."
                )
    return heading


def read_labels(table: Table, heading: str) -> tuple[str, list[str]]:
    """The labels' column of a table that is imported, and each sample's label."""
    if (label := table.find(heading := str(heading))) is None:
        table.require([heading], _without_labels(table))
    names = table.texts(label := str(label))
    rows = [at for at, name in enumerate(names) if name]
    once_each = rows[:1] == [0] and len(rows) == len({names[at] for at in rows})
    if (
        once_each
        and 2 * np.sum(np.diff(rows) > 1) >= len(rows)
        and not table.reading.asks("keep", label)
    ):
        raise InputError(
            f"{table.name}, column {label!r}: each label stands once, above empty cells. If it "
            f"holds for those rows, fill it down. If they are unlabelled, say --keep {label!r}."
        )
    return label, names


def _without_labels(table: Table) -> str:
    flags = [name for name in table.columns if np.isin(table.filled(name), (0, 1)).all()]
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


def _differ(texts: Sequence[str]) -> bool:
    return len(set(texts)) == len(texts)
