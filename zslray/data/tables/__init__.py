"""The one reader of users' tables: CSV, xlsx, Parquet and DataFrames, as people save them."""

from zslray.data.tables.sheets import TableLike, read_lines, read_text
from zslray.data.tables.table import Table

__all__ = ["Table", "TableLike", "read_lines", "read_text"]
