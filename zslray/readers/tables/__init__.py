"""The one reader of users' tables.

`sheets` turns a file into cells, `header` finds the table there, and `table` gives its columns as
text or numbers. `layouts` and `summaries` decide its rows, and `roles` what each column is for.
"""

from zslray.readers.tables.header import open_table, open_texts
from zslray.readers.tables.layouts import turn, widen
from zslray.readers.tables.sheets import TableLike
from zslray.readers.tables.summaries import drop_summaries
from zslray.readers.tables.table import Table

__all__ = ["Table", "TableLike", "drop_summaries", "open_table", "open_texts", "turn", "widen"]
