"""Which files of some inputs hold the samples. This runs in a task, since a listing can be long."""

import os
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pyarrow import fs

from zslray.errors import InputError
from zslray.readers.files import DOCUMENTS, PARQUET, PICTURES, TABLES, are_documents, walk
from zslray.storage import Folder, user_path
from zslray.workflows.bulk import MARKERS, OWN, places

Kind = Literal["pictures", "documents", "tables", "lists"]
"""Lists are tables of pictures' paths."""
NOTES = r"(?i)(?:^|/)(?:readme|licen[cs]e)\.\w+$"


class Inputs:
    """Paths or URIs, for a model that may take `pictures` or `texts`. `out` is never among them."""

    def __init__(self, given: Any, pictures: bool, texts: bool, out: Folder | None = None) -> None:
        named = places(given)
        if not named or (isinstance(given, list | tuple) and len(named) < len(given)):
            raise InputError("Workers read their own samples, so give paths or URIs.")
        self.pictures, self.texts, self.out = pictures, texts, out
        self.places = list(map(_locate, named))
        self.is_one_file = [_info(place).is_file for place in self.places] == [True]

    def files(self) -> tuple[Kind, pd.DataFrame, pd.Series]:
        """Their kind; their `name`, `input`, `path` and `stamp`; and the names of the others."""
        found = pd.concat(map(self._files_in, range(len(self.places))), ignore_index=True)
        found = found.drop_duplicates("name").sort_values("name", ignore_index=True)
        found = found[~found["below"].str.contains(MARKERS)]
        kind, taken = self._samples_among(found)
        if not taken.any():
            takes = ["pictures"] * self.pictures + ["documents"] * self.texts + ["tables"]
            named = ", ".join(map(str, self.places))
            raise InputError(f"There are no {' or '.join(takes)} in {named}.")
        for unused in {*found["input"]} - {*found["input"][taken]}:
            raise InputError(f"{self.places[unused]} holds no {kind}, as the other inputs do.")
        for broken in found["name"][taken & (found["stamp"] == "")]:
            raise InputError(f"{broken} is a link that leads nowhere. Mend or remove it.")
        return kind, found[taken].drop(columns="below"), found["name"][~taken]

    def located(self, files: pd.DataFrame) -> list[Folder]:
        pairs = zip(files["input"], files["path"], strict=True)
        return [Folder(self.places[number].filesystem, path) for number, path in pairs]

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
        info = _info(place := self.places[number])
        found = [("", f"{info.size}@{info.mtime_ns}")] if info.is_file else walk(place)
        files = pd.DataFrame(found, columns=["below", "stamp"], dtype=str).fillna("")
        tails = ("/" + files["below"]).str.rstrip("/")
        files = files.assign(name=str(place) + tails, input=number, path=place.path + tails)
        # No job's predictions are samples.
        outputs = {name.partition(f"/{OWN}/")[0] for name in files["name"] if f"/{OWN}/" in name}
        left_out = tuple(f"{folder}/" for folder in (self.out, *outputs))
        return files[~files["name"].str.startswith(left_out)]


def _locate(location: str | Path) -> Folder:
    # A link's own name says what kind of file it is.
    if os.path.islink(path := user_path(location)) and path.is_file():  # noqa: PTH114
        return Folder.at(path.parent) / path.name
    return Folder.at(location)


def _info(place: Folder) -> fs.FileInfo:
    try:
        info = place.filesystem.get_file_info(place.path)
    except OSError as error:
        raise InputError(f"{place} can't be reached: {error}") from None
    if info.type == fs.FileType.NotFound:
        raise InputError(f"{place} does not exist.")
    return info
