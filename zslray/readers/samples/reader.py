"""The one reader of samples to classify: pictures, texts or rows of numbers."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from PIL import Image

from zslray.data.dataset import Floats, Source, not_finite
from zslray.data.limits import check_limit
from zslray.data.samples import SampleTable, counted
from zslray.encoders.encode import encode
from zslray.encoders.pixels import upright
from zslray.encoders.text import text_columns
from zslray.errors import InputError
from zslray.readers.files import (
    TABLES,
    are_documents,
    is_document,
    is_image,
    list_files,
    of_kind,
    path_in,
    read_text,
)
from zslray.readers.reading import Reading
from zslray.readers.samples import columns, tables
from zslray.readers.samples.listed import listed_pictures
from zslray.readers.tables import Table, TableLike, open_texts
from zslray.readers.tables.sheets import Frame, open_sheets
from zslray.storage import user_path

Given: TypeAlias = TableLike | Collection[str | Path | Image.Image] | Image.Image | Floats


def read_samples(
    given: Given, reading: Reading, source: Source | None = None, width: int = 0
) -> SampleTable:
    """Pictures or texts or, given a model's `source` and `width`, what that model takes."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return _of_array("The array", given)
    if isinstance(given, pd.DataFrame | Frame):
        return _of_file(given, reading, source, width)
    listed = [given] if isinstance(given, str | os.PathLike | Image.Image) else given
    if not isinstance(listed, Sequence | pd.Series | np.ndarray) or not len(listed):
        raise InputError("Give a path, a DataFrame, an array, or a list of texts, paths or images.")
    items: list[Any] = list(listed)
    check_limit("The list", "samples", len(items))
    takes_texts = source is None or bool(text_columns(source))
    if any(isinstance(item, Image.Image) for item in items):
        return _of_images(items)
    if listed is given and takes_texts and not all(map(_is_path, items)):
        return _of_strings(given)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError("This model takes no texts. Give paths, a DataFrame or a NumPy array.")
    paths = [user_path(item) for item in items]
    if paths[1:] or paths[0].is_dir() or is_image(paths[0]):
        return read_files(paths, source)
    return _of_file(paths[0], reading, source, width)


def read_files(paths: Sequence[Path], source: Source | None = None) -> SampleTable:
    """A sample for each picture or document, among these paths and below those that are folders."""
    takes_texts = bool(source and text_columns(source))
    if source and not (source.backbone or takes_texts):
        raise InputError(
            "This model was trained on imported features, so it has no backbone for images. "
            "Give one file: a feature table or a .npy array."
        )
    found = [(path, list_files(path) if path.is_dir() else [path]) for path in paths]
    met = [file for _, files in found for file in files]
    if source is None:
        takes_texts = are_documents(sum(map(is_document, met)), sum(map(is_image, met)))
    files = [file for path, own in found for file in of_kind(path, own, takes_texts)]
    if not files:
        kind = "documents" if takes_texts else "pictures" if source else "pictures or documents"
        raise InputError(f"There are no {kind} in {', '.join(map(str, paths))}.")
    title, names = paths[0].resolve().name, list(map(str, files))
    for name in (str(file.absolute()) for file in files):
        if (plain := name.encode(errors="replace").decode()) != name:
            raise InputError(f"{plain} has a name that isn't Unicode. Rename it.")
    if not takes_texts:
        return SampleTable(title, names, pictures=files)
    return read_documents(title, files)


def read_documents(title: str, files: Sequence[Path]) -> SampleTable:
    texts, faults = [""] * len(files), {}
    for at, file in enumerate(files):
        try:
            texts[at] = " ".join(read_text(file).split())
            check_limit(file, "characters in a text", len(texts[at]))
            if not (texts[at] and is_document(file)) or "\0" in texts[at]:
                faults[at] = f"{file} is empty, or is no plain document"
        except InputError as error:
            faults[at] = str(error)
    return SampleTable(title, list(map(str, files)), texts=texts, faults=faults)


def of_table(table: Table, source: Source | None, width: int) -> SampleTable:
    """The samples of an open table."""
    may_list = source.backbone and len(table.body) < width if source else not table.reading.text
    if listed := may_list and listed_pictures(table, source is None):
        return _with_columns(listed.samples(), table, [listed.column])
    faults: dict[int, str] = {}
    expected = text_columns(source) if source else []
    numeric = columns.of_model(table, source, width) if source else []
    numbers = table.numbers(numeric, faults) if numeric else None
    worded = columns.of_text(table, expected) if source is None or expected else []
    ids = columns.sample_ids(table, used := {*worded, *map(table.source, numeric)})
    headings = list(table.reading.text) or [column.heading for column in worded]
    samples = SampleTable(
        table.name,
        ids or table.ordinals(),
        numbered=not ids,
        texts=columns.joined(worded, faults) if worded else [],
        numbers=numbers,
        columns=["text"] if table.bare else headings,
        faults=faults,
    )
    return _with_columns(samples, table, used)


def read_features(file: TableLike, source: Source, width: int) -> tuple[Sequence[str], Floats]:
    """The names and raw features of a table in which no row may be bad."""
    samples = _of_file(file, Reading(), source, width)
    if samples.faults:
        raise InputError(f"{samples.faults[min(samples.faults)]}.")
    return samples.names, encode(samples, source).warn().array()


def _of_file(file: TableLike, reading: Reading, source: Source | None, width: int) -> SampleTable:
    if isinstance(file, Path) and file.suffix.lower() == ".npy":
        return _of_array(str(file), tables.read_npy(file))
    names = source.columns or () if source else ()
    is_worded = source is None or bool(text_columns(source))
    if source and source.backbone:
        # Its features may be given too, and a table of those is far wider than one of paths.
        sheets = open_sheets(file, "samples", (), of_texts=True)
        rows = (row for sheet in sheets for row in sheet.head.values() if len(row) < width)
        is_worded = any(path_in(cell) for row in rows for cell in row)
    if is_worded:
        table = open_texts(file, reading, [*reading.text, *names])
    else:
        table = columns.open_samples(file, reading, features=names, every_row=True)
    return of_table(table, source, width)


def _with_columns(samples: SampleTable, table: Table, used: Collection[object]) -> SampleTable:
    labels = label.texts if (label := table.find("label")) else ()
    title = "texts" if table.sheet.frame and table.sheet.frame.own_index else Path(table.name).name
    cells = {c.heading: partial(getattr, c, "texts") for c in table.columns if c not in used}
    return replace(samples, title=title, labels=labels, cells=cells)


def _of_array(title: str, array: Floats) -> SampleTable:
    if array.ndim < 2 or not array.size:
        raise InputError(f"{title} has the shape {array.shape}, and needs a row for each sample.")
    faults = {row: f"Sample {row + 1} has a non-finite value" for row in not_finite(array)}
    return SampleTable(title, counted(len(array)), True, numbers=array, faults=faults)


def _of_images(items: list[Any]) -> SampleTable:
    if not all(isinstance(item, str | os.PathLike | Image.Image) for item in items):
        raise InputError("A list of images holds only images and their paths.")
    files = [_content(i) if isinstance(i, Image.Image) else user_path(i) for i in items]
    return SampleTable("images", counted(len(items)), True, pictures=files)


def _of_strings(given: Any) -> SampleTable:
    for at, item in enumerate(given):
        if not isinstance(item, str) and pd.isna(item) is not True:
            raise InputError(f"Item {at + 1} of the list is a {type(item).__name__}, not a text.")
    index = given.index if isinstance(given, pd.Series) else counted(len(given))
    frame = pd.DataFrame({"text": list(given)}, index, dtype=object)
    table = open_texts(Frame(frame, "The list", own_index=False), Reading())
    return replace(of_table(table, None, 0), title="texts")


def _is_path(item: object) -> bool:
    """Whether an item of a list names a file, or plainly means to."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    means = is_image(path := Path(item)) or is_document(path) or path.suffix.lower() in TABLES
    return (means and " " not in path.name) or os.path.exists(os.path.expanduser(item))  # noqa: PTH110, PTH111


def _content(image: Image.Image) -> bytes:
    """An open image as a file would hold it, upright and without loss."""
    kind = "TIFF" if image.mode in ("CMYK", "YCbCr", "LAB", "I", "F") else "PNG"
    upright(image).save(file := BytesIO(), kind, compress_level=1)
    return file.getvalue()
