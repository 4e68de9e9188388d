"""The one reader of users' tables.

`sheets` turns a file into cells, `header` finds the table there, and `table` gives its columns as
text or numbers. `layouts` and `summaries` decide its rows, and `roles` what each column is for.
"""

from zslray.data.tables.header import open_table, open_texts
from zslray.data.tables.layouts import turn, widen
from zslray.data.tables.sheets import TableLike
from zslray.data.tables.summaries import drop_summaries
from zslray.data.tables.table import Table

__all__ = ["Table", "TableLike", "drop_summaries", "open_table", "open_texts", "turn", "widen"]
