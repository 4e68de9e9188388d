"""A part's samples, read by the node that classifies them, a few at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from zslray.data.dataset import Source
from zslray.data.reading import Reading
from zslray.data.samples.reader import SampleTable, read_documents, read_samples
from zslray.errors import InputError
from zslray.storage import Folder
from zslray.workflows.bulk.listing import THREADS, Kind, Request

FILES, ROWS, BYTES = 64, 50_000, 1 << 25
"""The most that is held at once."""


@dataclass(frozen=True)
class PartReader:
    request: Request
    kind: Kind
    reading: Reading
    source: Source | None = None
    width: int = 0

    def __call__(self, pieces: pd.DataFrame) -> Iterator[SampleTable]:
        """A file that can't be reached is an error. Only its content can make a sample bad."""
        size = 1 if self.kind == "tables" else FILES
        for start in range(0, len(pieces), size):
            few = pieces[start : start + size]
            inputs, names = self.request.inputs, list(few["name"])
            places = zip(few["input"], few["path"], strict=True)
            files = [Folder(inputs[at].filesystem, path) for at, path in places]
            for file in (file for file in files if file.is_local and not Path(file.path).exists()):
                raise InputError(f"A node can't see {file}. Use a URI or a shared path.")
            if self.kind == "tables":
                yield from self._tables(files[0], few["start"].item(), few["stop"].item())
            elif self.kind == "pictures":
                with ThreadPoolExecutor(THREADS) as pool:
                    yield SampleTable("", names, pictures=list(pool.map(_picture, files)))
            else:
                with _here(files) as paths:
                    yield replace(read_documents("", paths), names=names)

    def _tables(self, file: Folder, start: int, stop: int) -> Iterator[SampleTable]:
        if stop < 0:
            with _here([file]) as (path,):
                yield self._rows(file, path, 0)
            return
        for first, frame in _frames(file, start, stop):
            yield self._rows(file, frame, first)

    def _rows(self, file: Folder, given: Path | pd.DataFrame, first: int) -> SampleTable:
        try:
            table = read_samples(given, self.reading, self.source, self.width)
        except InputError as error:
            known = str(given) if isinstance(given, Path) else "The DataFrame"
            raise InputError(str(error).replace(known, str(file))) from None
        names, prefix = table.names, "" if self.request.is_one_file else f"{file}:"
        if table.numbered:
            names = [f"{prefix}{first + row + 1}" for row in range(len(names))]
        return replace(table, title=str(file), names=names)


def _frames(file: Folder, start: int, stop: int) -> Iterator[tuple[int, pd.DataFrame]]:
    """These rows of a Parquet file, in frames, each with its first row's position."""
    options: dict[str, Any] = {"pre_buffer": False, "buffer_size": 1 << 20}
    with pq.ParquetFile(file.path, filesystem=file.filesystem, **options) as parquet:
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
                yield low, pa.Table.from_batches([batch[low - row : high - row]]).to_pandas()
            if (row := row + len(batch)) >= stop:
                return


def _picture(file: Folder) -> Path | bytes:
    if file.is_local:
        return Path(file.path)
    with file.filesystem.open_input_stream(file.path, compression=None) as stream:
        return bytes(stream.read())


@contextmanager
def _here(files: list[Folder]) -> Iterator[list[Path]]:
    """Paths on this node, to the files or to copies of them."""
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(THREADS) as pool:

        def fetch(at: int, file: Folder) -> Path:
            if file.is_local:
                return Path(file.path)
            copy = Path(scratch, f"{at}{PurePosixPath(file.path).suffix}")
            fs.copy_files(file.path, str(copy), source_filesystem=file.filesystem)
            return copy

        yield list(pool.map(fetch, range(len(files)), files))
