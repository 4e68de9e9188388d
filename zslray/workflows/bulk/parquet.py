"""Some rows of a Parquet file, and what the whole file says of their names."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from zslray.data.samples.reader import own_ids

ROWS, BYTES = 50_000, 1 << 25
"""The most that is held at once."""


def _index(parquet: pq.ParquetFile) -> Any:
    """The index that pandas saved: a column's name, or a range, which has no column."""
    schema, count = parquet.schema_arrow, parquet.metadata.num_rows
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [str(name), *_] if name in schema.names:
            return name
        case [{"start": start, "stop": stop, "step": step, "name": name}]:
            # Other tools keep this note when they filter the rows.
            if len(rows := pd.RangeIndex(start, stop, step, name=name)) == count:
                return rows
    return pd.RangeIndex(count)


def may_count(parquet: pq.ParquetFile) -> bool:
    """Whether the index ends as one that only counts the rows does. A filtered frame's does not."""
    about, index = parquet.metadata, _index(parquet)
    if not isinstance(index, str):
        return bool(index.equals(pd.RangeIndex(about.num_rows)))
    column = [parquet.schema.column(at).path for at in range(about.num_columns)].index(index)
    last = about.row_group(about.num_row_groups - 1).column(column).statistics
    return bool(last and last.max == about.num_rows - 1)


def unique_ids(parquet: pq.ParquetFile) -> list[str]:
    """Judged by the file's first rows, so that all its parts agree."""
    if not (names := own_ids(parquet.schema_arrow.names)):
        return []
    batches = islice(parquet.iter_batches(ROWS, columns=names), 1)
    first = (batch.to_pandas(integer_object_nulls=True, ignore_metadata=True) for batch in batches)
    return [name for frame in first for name in names if frame[name].astype(str).is_unique]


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
