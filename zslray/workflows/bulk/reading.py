"""A part's samples, read by the node that classifies them, a few at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from pyarrow import fs

from zslray.data.dataset import Source
from zslray.data.samples import SampleTable
from zslray.errors import InputError
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_documents, read_samples
from zslray.readers.tables.sheets import Frame
from zslray.storage import Folder
from zslray.workflows.bulk.listing import THREADS, Kind, Request
from zslray.workflows.bulk.parquet import frames, unique_ids

FILES = 64
"""The most that are held at once."""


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
                piece = (few[key].item() for key in ("start", "stop", "counts"))
                yield from self._tables(files[0], *piece)
            elif self.kind == "pictures":
                with ThreadPoolExecutor(THREADS) as pool:
                    yield SampleTable("", names, pictures=list(pool.map(_picture, files)))
            else:
                with _here(files) as paths:
                    yield replace(read_documents("", paths), names=names)

    def _tables(self, file: Folder, start: int, stop: int, counts: bool) -> Iterator[SampleTable]:
        if stop < 0:
            with _here([file]) as (path,):
                table = self._read(file, path)
                yield self._numbered(file, table, 0) if table.numbered else table
            return
        options: dict[str, Any] = {"pre_buffer": False, "buffer_size": 1 << 20}
        with pq.ParquetFile(file.path, filesystem=file.filesystem, **options) as parquet:
            home = Path(file.path).parent if file.is_local else Path()
            unique = unique_ids(parquet)
            for first, frame in frames(parquet, start, stop):
                frame = frame.reset_index(drop=True) if counts else frame
                table = self._read(file, Frame(frame, str(file), not counts, home, first, unique))
                yield self._numbered(file, table, first) if counts and table.numbered else table

    def _read(self, file: Folder, given: Path | Frame) -> SampleTable:
        try:
            return replace(
                read_samples(given, self.reading, self.source, self.width), title=str(file)
            )
        except InputError as error:
            known = given.name if isinstance(given, Frame) else str(given)
            raise InputError(str(error).replace(known, str(file))) from None

    def _numbered(self, file: Folder, table: SampleTable, first: int) -> SampleTable:
        prefix, rows = "" if self.request.is_one_file else f"{file}:", range(len(table.names))
        return replace(table, names=[f"{prefix}{first + row + 1}" for row in rows])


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
            path = Path(scratch, f"{at}{PurePosixPath(file.path).suffix}")
            fs.copy_files(file.path, str(path), source_filesystem=file.filesystem)
            return path

        yield list(pool.map(fetch, range(len(files)), files))
