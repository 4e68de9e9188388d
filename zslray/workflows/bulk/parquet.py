"""Some rows of a Parquet file, and what the whole file says of their names."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from zslray.errors import InputError
from zslray.readers.files import PARQUET
from zslray.readers.samples.columns import own_ids
from zslray.readers.tables.sheets import Frame
from zslray.storage import Folder

ROWS, BYTES = 50_000, 1 << 25
"""The most that is held at once."""


def is_parquet(file: Folder) -> bool:
    return file.path.lower().endswith(PARQUET)


def measure(file: Folder) -> tuple[int, bool]:
    """The number of rows, and whether the index only counts them."""
    with _open(file) as parquet:
        return parquet.metadata.num_rows, _counts_rows(parquet)


def frames(file: Folder, start: int, stop: int, counts: bool) -> Iterator[Frame]:
    """These rows of the file, a few at a time. An index that only `counts` is dropped."""
    home = Path(file.path).parent if file.is_local else Path()
    with _open(file) as parquet:
        index, unique = _index(parquet), _unique_ids(parquet)
        for first, batch in _batches(parquet, start, stop):
            rows = pa.Table.from_batches([batch]).to_pandas(integer_object_nulls=True)
            if counts:
                rows = rows.reset_index(drop=True)
            elif not isinstance(index, str):
                rows = rows.set_axis(index[first : first + len(rows)])
            yield Frame(rows, str(file), not counts, home, first, unique)


@contextmanager
def _open(file: Folder) -> Iterator[pq.ParquetFile]:
    # Unless it is told otherwise, pyarrow reads whole row groups ahead.
    options: dict[str, Any] = {"pre_buffer": False, "buffer_size": 1 << 20}
    try:
        with pq.ParquetFile(file.path, filesystem=file.filesystem, **options) as parquet:
            yield parquet
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file} can't be read as Parquet: {error}") from None


def _batches(parquet: pq.ParquetFile, start: int, stop: int) -> Iterator[tuple[int, Any]]:
    """Each comes after its first row's position. Only the row groups that hold them are read."""
    groups = [parquet.metadata.row_group(at) for at in range(parquet.num_row_groups)]
    edges = [0, *accumulate(group.num_rows for group in groups)]
    wanted = [at for at in range(len(groups)) if edges[at] < stop and edges[at + 1] > start]
    if not wanted:
        return
    widest = max(groups[at].total_byte_size / max(1, groups[at].num_rows) for at in wanted)
    row = edges[wanted[0]]
    for batch in parquet.iter_batches(min(ROWS, 1 + int(BYTES / max(1, widest))), wanted):
        low, high = max(start, row), min(stop, row + len(batch))
        if low < high:
            yield low, batch[low - row : high - row]
        if (row := row + len(batch)) >= stop:
            return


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


def _counts_rows(parquet: pq.ParquetFile) -> bool:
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


def _unique_ids(parquet: pq.ParquetFile) -> list[str]:
    """Judged by the file's first rows, so that all its parts agree."""
    names, index = own_ids(parquet.schema_arrow.names), _index(parquet)
    batches = islice(parquet.iter_batches(ROWS, columns=names), 1 if names else 0)
    first = (batch.to_pandas(integer_object_nulls=True, ignore_metadata=True) for batch in batches)
    unique = [name for frame in first for name in names if frame[name].map(str).is_unique]
    return unique if isinstance(index, str) else [*unique, str(index.name)]
