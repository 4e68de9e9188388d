"""The files of some inputs, cut into parts. This runs in a task, since a listing can be long."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pyarrow import ArrowException, fs

from zslray.errors import InputError
from zslray.readers.files import DOCUMENTS, PARQUET, PICTURES, TABLES, are_documents, walk
from zslray.storage import Folder, user_path
from zslray.workflows.bulk import MARKERS, OWN, places
from zslray.workflows.bulk.parquet import counts_rows

Kind = Literal["pictures", "documents", "tables", "lists"]
"""Lists are tables of pictures' paths."""
TABULAR = ("tables", "lists")
NOTES = r"(?i)(?:^|/)(?:readme|licen[cs]e)\.\w+$"

FILES, TEXTS, ROWS = 256, 4096, 250_000
"""The size of a part. It takes a CPU some seconds, and a killed worker loses no more."""
PARTS = 4096
"""Beyond so many, the parts grow instead. The driver keeps track of each."""
THREADS = 16


def locate(location: str | Path) -> Folder:
    """A file or a folder, at a path or a URI."""
    # A link's own name says what kind of file it is.
    if os.path.islink(path := user_path(location)) and path.is_file():  # noqa: PTH114
        return Folder.at(path.parent) / path.name
    try:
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
        given = places(inputs)
        if not given or (isinstance(inputs, list | tuple) and len(given) < len(inputs)):
            raise InputError("Workers read their own samples, so give paths or URIs.")
        request = cls([locate(each) for each in given], pictures, texts, out)
        for place in request.inputs:
            if _info(place).type == fs.FileType.NotFound:
                raise InputError(f"{place} does not exist.")
        return request

    @cached_property
    def is_one_file(self) -> bool:
        return len(self.inputs) == 1 and _info(self.inputs[0]).is_file

    def files(self) -> tuple[Kind, pd.DataFrame, pd.Series]:
        """Their kind; their `name`, `input`, `path` and `stamp`; and the names of the others."""
        found = pd.concat(map(self._files_in, range(len(self.inputs))), ignore_index=True)
        found = found.drop_duplicates("name").sort_values("name", ignore_index=True)
        found = found[~found["below"].str.contains(MARKERS)]
        kind, taken = self._samples_among(found)
        if not taken.any():
            takes = ["pictures"] * self.pictures + ["documents"] * self.texts + ["tables"]
            named = ", ".join(map(str, self.inputs))
            raise InputError(f"There are no {' or '.join(takes)} in {named}.")
        for unused in {*found["input"]} - {*found["input"][taken]}:
            raise InputError(f"{self.inputs[unused]} holds no {kind}, as the other inputs do.")
        for broken in found["name"][taken & (found["stamp"] == "")]:
            raise InputError(f"{broken} is a link that leads nowhere. Mend or remove it.")
        return kind, found[taken].drop(columns="below"), found["name"][~taken]

    def _samples_among(self, found: pd.DataFrame) -> tuple[Kind, pd.Series]:
        """A table holds many samples, so it is left out only where it can't be the samples."""
        suffixes = found["path"].str.extract(r"(\.[^./]*)$")[0].str.lower()
        named, notes = found["below"] == "", found["below"].str.contains(NOTES)
        tables, pictures = suffixes.isin(TABLES), suffixes.isin(PICTURES) & self.pictures
        documents = suffixes.isin(DOCUMENTS) & self.texts & (not self.is_one_file)
        of_pictures = pictures.any() and not are_documents(documents.sum(), pictures.sum())
        kind: Kind = "pictures" if of_pictures else "documents"
        files = pictures if of_pictures else documents
        if not (count := (files & ~named & ~notes if tables.any() else files).sum()):
            lists = (suffixes == ".txt") & self.pictures & ~notes
            return "tables", tables | lists | (named & ~suffixes.isin(PICTURES))
        # Each picture or document may come with a JSON file, and all of them with an index.
        rivals = tables & (suffixes != ".json")
        if rivals.sum() >= count or (not of_pictures and suffixes.isin(PARQUET).any()):
            table, file = (found["name"][each].iloc[0] for each in (rivals, files & ~notes))
            raise InputError(
                f"The inputs hold tables, such as {table}, and {kind}, such as {file}. "
                "Name only the files or folders that hold the samples."
            )
        return kind, files

    def _files_in(self, number: int) -> pd.DataFrame:
        place, rows = self.inputs[number], []
        info, scheme = _info(place), str(place).removesuffix(place.path)
        found = [("", f"{info.size}@{info.mtime_ns}")] if info.is_file else list(walk(place))
        paths = [f"{place.path}/{below}".rstrip("/") for below, _ in found]
        # No job's predictions are samples.
        outputs = {path.partition(f"/{OWN}/")[0] for path in paths if f"/{OWN}/" in path}
        left_out = tuple(f"{folder}/" for folder in (self.out, *(scheme + o for o in outputs)))
        for path, (below, stamp) in zip(paths, found, strict=True):
            if not (name := scheme + path).startswith(left_out):
                rows.append((name, number, path, stamp or "", below))
        columns = {"name": str, "input": int, "path": str, "stamp": str, "below": str}
        return pd.DataFrame(rows, columns=list(columns)).astype(columns)

    def parts(
        self, kind: Kind, files: pd.DataFrame, length: Callable[[Folder], int] = lambda _: -1
    ) -> pd.DataFrame:
        """A row for each piece of a file: its `part`, and a table's rows `start` to `stop`.

        `counts` says whether a Parquet file's index only counts its rows. Another table has the
        rows that `length` says, or else is not cut, and stops at -1.
        """
        size = FILES if kind != "tables" else TEXTS if self.texts else ROWS
        found = [(1, False)] * len(files)
        if kind in TABULAR:
            with ThreadPoolExecutor(THREADS) as pool:
                found = list(pool.map(partial(_rows, length), self.located(files)))
        rows, counts = np.array(found, np.int64).reshape(-1, 2).T
        files = files.assign(counts=counts > 0)
        size = max(size, math.ceil(np.where(rows < 0, size, rows).sum() / PARTS))
        cuts = np.maximum(1, -(-rows // size))
        pieces = files.iloc[np.arange(len(files)).repeat(cuts)].reset_index(drop=True)
        pieces["start"] = (np.arange(len(pieces)) - (cuts.cumsum() - cuts).repeat(cuts)) * size
        pieces["stop"] = np.minimum(pieces["start"] + size, rows.repeat(cuts))
        weights = (pieces["stop"] - pieces["start"]).where(pieces["stop"] >= 0, size)
        pieces["part"] = pd.factorize((weights.cumsum() - weights) // size)[0]
        return pieces

    def located(self, files: pd.DataFrame) -> list[Folder]:
        pairs = zip(files["input"], files["path"], strict=True)
        return [Folder(self.inputs[number].filesystem, path) for number, path in pairs]


def name_part(pieces: pd.DataFrame) -> str:
    """A part by its number, and by where it starts and ends."""
    first, last = pieces.iloc[0], pieces.iloc[-1]
    start = first["name"] + f", row {first['start'] + 1:,}" * bool(first["start"])
    end = last["name"] + f", row {last['stop']:,}" * bool(last["stop"] > 1)
    return f"Part {first['part']} ({start if start == end else f'{start} to {end}'})"


def is_parquet(file: Folder) -> bool:
    return file.path.lower().endswith(PARQUET)


def _rows(length: Callable[[Folder], int], file: Folder) -> tuple[int, bool]:
    if not is_parquet(file):
        return length(file), False
    try:
        with pq.ParquetFile(file.path, filesystem=file.filesystem) as parquet:
            return parquet.metadata.num_rows, counts_rows(parquet)
    except (OSError, ArrowException) as error:
        raise InputError(f"{file} can't be read as Parquet: {error}") from None


def _info(place: Folder) -> fs.FileInfo:
    try:
        return place.filesystem.get_file_info(place.path)
    except OSError as error:
        raise InputError(f"{place} can't be reached: {error}") from None
