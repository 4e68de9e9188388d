"""Tables as files."""

import re
from pathlib import Path

import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number is harmless.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which text stays text: an apostrophe goes before what looks like a formula."""
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, safe.iloc[:, position].map(_inert))
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.6g"))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Parquet or CSV, as the path's suffix says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".parquet":
        table.to_parquet(path, index=False)
    else:
        path.write_text(csv_text(table), encoding="utf-8", newline="")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
