"""A part's samples, read by the node that classifies them, a few at a time."""

import os
import platform
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
import pyarrow.parquet as pq
from pyarrow import fs

from zslray.data.dataset import Source
from zslray.data.samples import ImageFile, SampleTable
from zslray.errors import InputError
from zslray.readers.files import is_image
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_documents, read_samples
from zslray.readers.tables.sheets import Frame
from zslray.storage import Folder
from zslray.workflows.bulk.listing import TABULAR, THREADS, Kind, Request, is_parquet
from zslray.workflows.bulk.parquet import frames, unique_ids

FILES = 64
"""The most that are held at once."""


@dataclass(frozen=True)
class PartReader:
    request: Request
    reading: Reading
    source: Source | None = None
    width: int = 0
    kind: Kind = "tables"
    _last: dict[str, SampleTable] = field(default_factory=dict, init=False, repr=False)
    """The list that the last part came from. It can only be read whole."""

    def of(self, kind: Kind, files: pd.DataFrame) -> Self:
        """The reader of these files. Only a table's rows can say whether it lists pictures."""
        if kind == "tables" and self.request.pictures:
            (file,) = self.request.located(files[:1])
            first = next(self._tables(file, 0, FILES if is_parquet(file) else -1, False), None)
            kind = "lists" if first and first.pictures else kind
        return replace(self, kind=kind)

    def parts(self, files: pd.DataFrame) -> pd.DataFrame:
        if self.kind == "lists":
            return self.request.parts(self.kind, files, lambda file: len(self._whole(file)))
        return self.request.parts(self.kind, files)

    def __call__(self, pieces: pd.DataFrame) -> Iterator[SampleTable]:
        """A file that can't be reached is an error. Only its content can make a sample bad."""
        size = 1 if self.kind in TABULAR else FILES
        for start in range(0, len(pieces), size):
            few = pieces[start : start + size]
            files, names = self.request.located(few), list(few["name"])
            _reach(file.path for file in files if file.is_local)
            if self.kind in TABULAR:
                piece = (few[key].item() for key in ("start", "stop", "counts"))
                yield from map(reached, self._tables(files[0], *piece))
            elif self.kind == "pictures":
                with ThreadPoolExecutor(THREADS) as pool:
                    yield SampleTable("", names, pictures=list(pool.map(_picture, files)))
            else:
                with _here(files) as paths:
                    yield replace(read_documents("", paths), names=names)

    def _tables(self, file: Folder, start: int, stop: int, counts: bool) -> Iterator[SampleTable]:
        if stop < 0:
            yield self._whole(file)
        elif is_parquet(file):
            yield from self._frames(file, start, stop, counts)
        else:
            if str(file) not in self._last:
                self._last.clear()
                self._last[str(file)] = self._whole(file)
            yield self._last[str(file)].take(range(start, stop))

    def _whole(self, file: Folder) -> SampleTable:
        with _here([file]) as (path,):
            table = self._read(file, path)
        return self._numbered(file, table, 0) if table.numbered else table

    def _frames(self, file: Folder, start: int, stop: int, counts: bool) -> Iterator[SampleTable]:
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


def reached(samples: SampleTable) -> SampleTable:
    """The samples, unless a picture is at fault only because this node can't open its file."""
    pictures = samples.take(list(samples.faults)).pictures if samples.pictures else ()
    # A list's cell may also be blank, or hold no path at all.
    _reach(file for file in pictures if isinstance(file, Path) and is_image(file))
    return samples


def _reach(paths: Iterable[str | Path]) -> None:
    for path in (path for path in paths if not os.access(path, os.R_OK)):
        raise InputError(
            f"The node {platform.node()} can't open {path}. Every node must see the inputs, and "
            "the pictures that they list, under the same paths. Mend that, and run the same "
            "command again."
        )


def _picture(file: Folder) -> ImageFile:
    if file.is_local:
        return Path(file.path)
    parent, _, name = file.path.rpartition("/")
    return Folder(file.filesystem, parent).read(name)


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
