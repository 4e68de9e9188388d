"""The files of some inputs, cut into parts. This runs in a task, since a listing can be long."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pyarrow import ArrowException, fs

from zslray.errors import InputError
from zslray.readers.files import (
    DOCUMENTS,
    PARQUET,
    PICTURES,
    TABLES,
    are_documents,
    walk,
)
from zslray.storage import Folder
from zslray.workflows.bulk import OWN, places
from zslray.workflows.bulk.parquet import counts_rows

Kind = Literal["pictures", "documents", "tables"]

FILES, TEXTS, ROWS = 256, 4096, 250_000
"""The size of a part. It takes a CPU some seconds, and a killed worker loses no more."""
PARTS = 4096
"""Beyond so many, the parts grow instead. The driver keeps track of each."""
THREADS = 16


def locate(location: str | Path) -> Folder:
    """A file or a folder, at a path or a URI."""
    try:
        # A link's own name says what kind of file it is.
        if (path := Path(location).expanduser()).is_symlink() and path.is_file():
            return Folder.at(path.parent) / path.name
        return Folder.at(location)
    except (OSError, ValueError):
        # pyarrow's message repeats the URI, credentials and all.
        raise InputError(
            f"pyarrow can't open the {str(location).partition(':')[0]}:// URI. "
            "It takes one such as s3://bucket/folder?region=eu-west-1."
        ) from None


@dataclass(frozen=True)
class Request:
    """What is to be read."""

    inputs: Sequence[Folder]
    pictures: bool
    texts: bool
    """Whether the model takes them."""
    out: Folder | None = None
    """Never an input, even where it lies within one."""

    @classmethod
    def of(cls, inputs: object, pictures: bool, texts: bool, out: Folder | None = None) -> Self:
        if not (given := places(inputs)):
            raise InputError("Workers read their own samples, so give paths or URIs.")
        request = cls([locate(each) for each in given], pictures, texts, out)
        for place in request.inputs:
            if _info(place).type == fs.FileType.NotFound:
                raise InputError(f"{place} does not exist.")
        return request

    @cached_property
    def is_one_file(self) -> bool:
        return len(self.inputs) == 1 and _info(self.inputs[0]).is_file

    def files(self) -> tuple[Kind, pd.DataFrame, int]:
        """Their kind; their `name`, `input`, `path` and `stamp`; and how many others there are."""
        found = pd.concat(map(self._files_in, range(len(self.inputs))), ignore_index=True)
        found = found.drop_duplicates("name").sort_values("name", ignore_index=True)
        suffixes = found["path"].str.extract(r"(\.[^./]*)$")[0].str.lower()
        # Spark's own files start with an underscore. So do some cameras' pictures, which count.
        data = ~found["below"].str.contains(r"(?:^|/)_")
        pictures = suffixes.isin(PICTURES) & self.pictures
        documents = suffixes.isin(DOCUMENTS) & self.texts & (not self.is_one_file)
        kinds: list[tuple[Kind, pd.Series]] = [
            ("pictures", pictures & (not are_documents(documents.sum(), pictures.sum()))),
            ("tables", suffixes.isin(PARQUET) & data),
            ("documents", documents),
            ("tables", suffixes.isin(TABLES + (".txt",) * (self.texts or self.pictures)) & data),
        ]
        for kind, taken in kinds:
            if taken.any():
                taken |= (kind == "tables") & (found["below"] == "") & ~suffixes.isin(PICTURES)
                for unused in set(range(len(self.inputs))) - {*found["input"][taken]}:
                    if unused in found["input"].array:
                        raise InputError(
                            f"{self.inputs[unused]} holds no {kind}, as the other inputs do."
                        )
                return kind, found[taken].drop(columns="below"), int((~taken & data).sum())
        takes = ["pictures"] * self.pictures + ["documents"] * self.texts + ["tables"]
        named = ", ".join(map(str, self.inputs))
        raise InputError(f"There are no {' or '.join(takes)} in {named}.")

    def _files_in(self, number: int) -> pd.DataFrame:
        place, rows = self.inputs[number], []
        info, scheme = _info(place), str(place).removesuffix(place.path)
        found = [("", f"{info.size}@{info.mtime_ns}")] if info.is_file else list(walk(place))
        paths = [f"{place.path}/{below}".rstrip("/") for below, _ in found]
        # No job's predictions are samples.
        outputs = {path.partition(f"/{OWN}/")[0] for path in paths if f"/{OWN}/" in path}
        left_out = tuple(f"{folder}/" for folder in (self.out, *(scheme + o for o in outputs)))
        for path, (below, stamp) in zip(paths, found, strict=True):
            if stamp and not (name := scheme + path).startswith(left_out):
                rows.append((name, number, path, stamp, below))
        columns = {"name": str, "input": int, "path": str, "stamp": str, "below": str}
        return pd.DataFrame(rows, columns=list(columns)).astype(columns)

    def parts(self, kind: Kind, files: pd.DataFrame) -> pd.DataFrame:
        """A row for each piece of a file: its `part`, and Parquet's rows `start` to `stop`.

        `counts` says whether that file's index only counts its rows.
        """
        size = FILES if kind != "tables" else TEXTS if self.texts else ROWS
        found = [(1, False)] * len(files)
        if kind == "tables":
            with ThreadPoolExecutor(THREADS) as pool:
                found = list(pool.map(self._rows, files["input"], files["path"]))
        rows, counts = np.array(found, np.int64).reshape(-1, 2).T
        files = files.assign(counts=counts > 0)
        # Other tables can't be cut, so each is a part.
        size = max(size, math.ceil(np.where(rows < 0, size, rows).sum() / PARTS))
        cuts = np.maximum(1, -(-rows // size))
        pieces = files.iloc[np.arange(len(files)).repeat(cuts)].reset_index(drop=True)
        pieces["start"] = (np.arange(len(pieces)) - (cuts.cumsum() - cuts).repeat(cuts)) * size
        pieces["stop"] = np.minimum(pieces["start"] + size, rows.repeat(cuts))
        weights = (pieces["stop"] - pieces["start"]).where(pieces["stop"] >= 0, size)
        pieces["part"] = pd.factorize((weights.cumsum() - weights) // size)[0]
        return pieces

    def _rows(self, number: int, path: str) -> tuple[int, bool]:
        if PurePosixPath(path).suffix.lower() not in PARQUET:
            return -1, False
        file = Folder(self.inputs[number].filesystem, path)
        try:
            with pq.ParquetFile(path, filesystem=file.filesystem) as parquet:
                return parquet.metadata.num_rows, counts_rows(parquet)
        except (OSError, ArrowException) as error:
            raise InputError(f"{file} can't be read as Parquet: {error}") from None


def _info(place: Folder) -> fs.FileInfo:
    try:
        return place.filesystem.get_file_info(place.path)
    except OSError as error:
        raise InputError(f"{place} can't be reached: {error}") from None
