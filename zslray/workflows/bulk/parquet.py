"""Some rows of a Parquet file, and what the whole file says of their names."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from zslray.readers.samples.columns import own_ids

ROWS, BYTES = 50_000, 1 << 25
"""The most that is held at once."""


def _index(parquet: pq.ParquetFile) -> Any:
    """The index that pandas saved: a column's name, or a range, which has no column."""
    schema, count = parquet.schema_arrow, parquet.metadata.num_rows
    for saved in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(saved, dict):
            rows = pd.RangeIndex(saved["start"], saved["stop"], saved["step"], name=saved["name"])
            # Other tools keep this note when they filter the rows.
            return rows if len(rows) == count else pd.RangeIndex(count)
        if saved in schema.names:
            return saved
    return pd.RangeIndex(count)


def counts_rows(parquet: pq.ParquetFile) -> bool:
    """Whether the index only counts from 0, and so names nothing. A filtered frame's does not."""
    if not isinstance(index := _index(parquet), str):
        return index.name is None and bool(index.equals(pd.RangeIndex(len(index))))
    # pandas and Dask give an index without a name one such as __index_level_0__.
    is_whole = pa.types.is_integer(parquet.schema_arrow.field(index).type)
    if not (is_whole and index.startswith("__")):
        return False
    done = 0
    for batch in parquet.iter_batches(columns=[index]):
        if not np.array_equal(batch[index], np.arange(done, done := done + len(batch))):
            return False
    return True


def unique_ids(parquet: pq.ParquetFile) -> list[str]:
    """Judged by the file's first rows, so that all its parts agree."""
    names, index = own_ids(parquet.schema_arrow.names), _index(parquet)
    batches = islice(parquet.iter_batches(ROWS, columns=names), 1 if names else 0)
    first = (batch.to_pandas(integer_object_nulls=True, ignore_metadata=True) for batch in batches)
    unique = [name for frame in first for name in names if frame[name].map(str).is_unique]
    return unique if isinstance(index, str) else [*unique, str(index.name)]


def frames(parquet: pq.ParquetFile, start: int, stop: int) -> Iterator[tuple[int, pd.DataFrame]]:
    """These rows of the file, in frames, each with its first row's position."""
    groups = [parquet.metadata.row_group(at) for at in range(parquet.num_row_groups)]
    edges, index = [0, *accumulate(group.num_rows for group in groups)], _index(parquet)
    wanted = [at for at in range(len(groups)) if edges[at] < stop and edges[at + 1] > start]
    if not wanted:
        return
    widest = max(groups[at].total_byte_size / max(1, groups[at].num_rows) for at in wanted)
    row = edges[wanted[0]]
    for batch in parquet.iter_batches(min(ROWS, 1 + int(BYTES / max(1, widest))), wanted):
        low, high = max(start, row), min(stop, row + len(batch))
        if low < high:
            rows = pa.Table.from_batches([batch[low - row : high - row]])
            frame = rows.to_pandas(integer_object_nulls=True)
            yield low, frame if isinstance(index, str) else frame.set_axis(index[low:high])
        if (row := row + len(batch)) >= stop:
            return
