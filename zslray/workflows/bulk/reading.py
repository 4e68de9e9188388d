"""Files cut into parts, and a part's samples, read a few at a time by the node that takes it."""

import math
import os
import platform
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd
from pyarrow import fs

from zslray.data.dataset import Source
from zslray.data.samples import ImageFile, SampleTable
from zslray.errors import InputError
from zslray.readers.files import is_image
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_documents, read_samples
from zslray.storage import Folder
from zslray.workflows.bulk.listing import Inputs, Kind
from zslray.workflows.bulk.parquet import frames, is_parquet, measure

TABULAR = ("tables", "lists")
FILES, TEXTS, ROWS = 256, 4096, 250_000
"""The size of a part. It takes a CPU some seconds, and a killed worker loses no more."""
PARTS = 4096
"""Beyond so many, the parts grow instead. The driver keeps track of each."""
HELD = 64
"""The most files that are read at once."""
THREADS = 16


@dataclass(frozen=True)
class PartReader:
    inputs: Inputs
    reading: Reading
    source: Source | None = None
    width: int = 0
    kind: Kind = "tables"
    _last: dict[str, SampleTable] = field(default_factory=dict, init=False, repr=False)
    """The list that the last part came from. It can only be read whole."""

    def of(self, kind: Kind, files: pd.DataFrame) -> Self:
        """The reader of these files. Only a table's rows can say whether it lists pictures."""
        if kind == "tables" and self.inputs.pictures:
            (file,) = self.inputs.located(files[:1])
            first = next(self._tables(file, 0, HELD if is_parquet(file) else -1, False), None)
            kind = "lists" if first and first.pictures else kind
        return replace(self, kind=kind)

    def parts(self, files: pd.DataFrame) -> pd.DataFrame:
        """A row for each piece of a file: its `part`, and a table's rows `start` to `stop`.

        `counts` says whether a Parquet file's index only counts its rows. A table that is not cut
        stops at -1.
        """
        size = FILES if self.kind != "tables" else TEXTS if self.inputs.texts else ROWS
        found = [(1, False)] * len(files)
        if self.kind in TABULAR:
            with ThreadPoolExecutor(THREADS) as pool:
                found = list(pool.map(self._measure, self.inputs.located(files)))
        rows, counts = np.array(found, np.int64).reshape(-1, 2).T
        files = files.assign(counts=counts > 0, rows=rows).reset_index(drop=True)
        size = max(size, math.ceil(np.where(rows < 0, size, rows).sum() / PARTS))
        pieces = files.loc[files.index.repeat(np.maximum(1, -(-rows // size)))]
        pieces = pieces.assign(start=pieces.groupby(level=0).cumcount() * size)
        pieces["stop"] = np.minimum(pieces["start"] + size, pieces.pop("rows"))
        weights = (pieces["stop"] - pieces["start"]).where(pieces["stop"] >= 0, size)
        pieces["part"] = pd.factorize((weights.cumsum() - weights) // size)[0]
        return pieces.reset_index(drop=True)

    def __call__(self, pieces: pd.DataFrame) -> Iterator[SampleTable]:
        """A file that can't be reached is an error. Only its content can make a sample bad."""
        size = 1 if self.kind in TABULAR else HELD
        for start in range(0, len(pieces), size):
            few = pieces[start : start + size]
            files, names = self.inputs.located(few), list(few["name"])
            _reach(file.path for file in files if file.is_local)
            if self.kind in TABULAR:
                piece = (few[key].item() for key in ("start", "stop", "counts"))
                yield from map(reached, self._tables(files[0], *piece))
            elif self.kind == "pictures":
                with ThreadPoolExecutor(THREADS) as pool:
                    yield SampleTable("", names, pictures=list(pool.map(_picture, files)))
            else:
                with _on_disk(files) as paths:
                    yield replace(read_documents("", paths), names=names)

    def _measure(self, file: Folder) -> tuple[int, bool]:
        if is_parquet(file):
            return measure(file)
        return len(self._whole(file)) if self.kind == "lists" else -1, False

    def _tables(self, file: Folder, start: int, stop: int, counts: bool) -> Iterator[SampleTable]:
        if stop < 0:
            yield self._whole(file)
        elif is_parquet(file):
            for frame in frames(file, start, stop, counts):
                table = read_samples(frame, self.reading, self.source, self.width)
                yield self._named(table, file, frame.first)
        else:
            if str(file) not in self._last:
                self._last.clear()
                self._last[str(file)] = self._whole(file)
            yield self._last[str(file)].take(range(start, stop))

    def _whole(self, file: Folder) -> SampleTable:
        with _on_disk([file]) as (path,):
            try:
                table = read_samples(path, self.reading, self.source, self.width)
            except InputError as error:
                raise InputError(str(error).replace(str(path), str(file))) from None
        return self._named(table, file, 0)

    def _named(self, table: SampleTable, file: Folder, first: int) -> SampleTable:
        """Samples without ids go by their file, if there are several, and their row in it."""
        if table.numbered:
            prefix = "" if self.inputs.is_one_file else f"{file}:"
            table = replace(table, names=[f"{prefix}{first + n + 1}" for n in range(len(table))])
        return replace(table, title=str(file))


def name_part(pieces: pd.DataFrame) -> str:
    """A part by its number, and by where it starts and ends."""
    first, last = pieces.iloc[0], pieces.iloc[-1]
    start = first["name"] + f", row {first['start'] + 1:,}" * bool(first["start"])
    end = last["name"] + f", row {last['stop']:,}" * bool(last["stop"] > 1)
    return f"Part {first['part']} ({start if start == end else f'{start} to {end}'})"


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
    parent = Folder(file.filesystem, file.path.rpartition("/")[0])
    return Path(file.path) if file.is_local else parent.read(file.name)


@contextmanager
def _on_disk(files: list[Folder]) -> Iterator[list[Path]]:
    """Paths on this node, to the files or to copies of them."""
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(THREADS) as pool:

        def fetch(at: int, file: Folder) -> Path:
            if file.is_local:
                return Path(file.path)
            path = Path(scratch, f"{at}{PurePosixPath(file.path).suffix}")
            fs.copy_files(file.path, str(path), source_filesystem=file.filesystem)
            return path

        yield list(pool.map(fetch, range(len(files)), files))
