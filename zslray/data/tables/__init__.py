"""The one reader of users' tables.

`sheets` turns a file into cells, and `table` gives them as columns of text or numbers. `layouts`
finds the header and the way up, and `roles` says what each column is for.
"""

from zslray.data.tables.layouts import drop_summaries, open_table, turn, widen
from zslray.data.tables.sheets import TableLike
from zslray.data.tables.table import Table

__all__ = ["Table", "TableLike", "drop_summaries", "open_table", "turn", "widen"]
