"""Counts of a pool's classes, as a table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from zslray.data.samples import NONE
from zslray.experiment.record import RunRecord

COLUMNS = ("count", "low", "high", "present")


def count_table(classes: Sequence[str], counts: Sequence[Any]) -> pd.DataFrame:
    """`class`, `count`, `low`, `high` and `present`: the commonest class first, and NONE last."""
    table = pd.DataFrame({"class": classes, **dict(zip(COLUMNS, counts, strict=True))})
    table = table.sort_values(["count", "present"], ascending=False)
    none = table["class"] == NONE
    return pd.concat([table[~none], table[none & (table["high"] > 0)]], ignore_index=True)


def stored_counts(record: RunRecord) -> pd.DataFrame | None:
    """Of a finished run's pool, as MLflow shows them."""
    outcome, arrays = record.outcome(), record.arrays()
    if not (outcome and outcome.model_schema and "counts.count" in arrays):
        return None
    counts = [arrays[f"counts.{name}"] for name in COLUMNS]
    return count_table(outcome.counted or outcome.model_schema.classes[-len(counts[0]) :], counts)
