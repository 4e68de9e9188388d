"""Which suffix means which kind of table."""

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
JSON_LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv", ".json", ".npy", *PARQUET, *WORKBOOKS, *JSON_LINES)
"""A file that is named is read whatever its suffix. These are taken for tables unasked."""
