"""Rows of totals and means, by one rule in every table."""

from collections.abc import Collection
from copy import copy
from itertools import takewhile

import numpy as np

from zslray.data.names import fold, text_of
from zslray.readers.tables.cells import is_number
from zslray.readers.tables.headings import SUMMARY
from zslray.readers.tables.roles import numbers_rows, sums_up
from zslray.readers.tables.table import Table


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
    # The other rows are read alone, since ticks count as numbers only with no total among them.
    (others := copy(table)).keep_rows(kept)
    names = [name for name in table.columns if not numbers_rows(others.values(name))]
    for at, title in titles.items():
        (own := copy(table)).keep_rows(slice(at, at + 1))
        row, filled = int(own.rows[0]), [n for n in names if np.isfinite(own.values(n)[0])]
        summary, plain, whole = (
            np.array(list(map(each.values, filled))).T for each in (own, others, table)
        )
        if filled and (sums_up(summary[0], plain) or (at and sums_up(summary[0], whole[:at]))):
            remedy = f"--keep {title!r} keeps it"
            table.say("dropped", "it sums up the others", row=row, remedy=remedy)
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
