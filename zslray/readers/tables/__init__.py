"""The one reader of users' tables.

`sheets` turns a file into cells, `header` finds the table there, and `table` gives its columns as
text or numbers. `layouts` decides its rows, and `roles` what each column is for.
"""

from zslray.readers.tables.header import open_table, open_texts
from zslray.readers.tables.sheets import TableLike
from zslray.readers.tables.table import Column, Table

__all__ = ["Column", "Table", "TableLike", "open_table", "open_texts"]
