"""The groups that `count --by` counts apart: folders, dates, or a table's columns."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image

from zslray.data.dataset import Indices
from zslray.data.names import NameIndex
from zslray.data.samples import ImageFile, SampleTable
from zslray.encoders.pixels import DAMAGED
from zslray.errors import InputError, suggest
from zslray.readers.files import is_document

Key = tuple[str, ...]

UNKNOWN = "(unknown)"
DATE_LENGTHS = {"day": 10, "month": 7}
MOST_GROUPS = 5000


def groups_of(samples: SampleTable, by: Collection[str]) -> dict[Key, Indices]:
    """By group, its rows."""
    if not by:
        return {(): np.arange(len(samples))}
    keys = pd.DataFrame({at: _values(samples, name) for at, name in enumerate(by)})
    groups = keys.replace("", UNKNOWN).groupby(list(keys)).indices
    check_groups(len(groups))
    return {key if isinstance(key, tuple) else (key,): places for key, places in groups.items()}


def check_groups(count: int) -> None:
    if count > MOST_GROUPS:
        raise InputError(f"--by makes more than {MOST_GROUPS:,} groups, which is zslray's limit.")


def _values(samples: SampleTable, name: str) -> Sequence[str]:
    """A column goes before the built-in meaning of its heading."""
    headings = list(samples.cells)
    if (at := NameIndex(headings).find(name)) is not None:
        return samples.cells[headings[at]]()
    if name in DATE_LENGTHS and samples.pictures:
        with ThreadPoolExecutor() as pool:
            return [day[: DATE_LENGTHS[name]] for day in pool.map(_taken, samples.pictures)]
    if name == "folder" and (samples.pictures or all(is_document(Path(n)) for n in samples.names)):
        return list(map(_folder, samples.names, samples.pictures or samples.names))
    known = ["folder", *DATE_LENGTHS] * bool(samples.pictures) + headings
    raise InputError(f"These samples can't be counted by {name!r}. {suggest(name, known)}")


def _folder(name: str, file: ImageFile) -> str:
    """As the user wrote it, unless the sample goes by an id."""
    is_path = isinstance(file, bytes) or name.endswith(Path(file).name)
    return (name if is_path else str(file)).rpartition("/")[0] or "."


def _taken(file: ImageFile) -> str:
    """The day by the camera's clock. A file's own date says only when it was copied."""
    with (
        suppress(*DAMAGED),
        Image.open(BytesIO(file) if isinstance(file, bytes) else file) as image,
    ):
        exif = image.getexif()
        written = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        written = written or exif.get(ExifTags.Base.DateTime)
        return date.fromisoformat(str(written)[:10].replace(":", "-")).isoformat()
    return ""
