"""The groups that `count --by` counts apart: folders, dates, or a table's columns."""

import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime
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
from zslray.readers.tables.cells import MISSING

Key = tuple[str, ...]

UNKNOWN = "(unknown)"
DATE_LENGTHS = {"day": 10, "month": 7}
MOST_GROUPS = 5000
DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/.:"),
    *(
        f"{days}%{year}"
        for days in ("%d.%m.", "%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-")
        for year in "Yy"
    ),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
TIME = re.compile(r"(,? |T)\d\d?:\d\d([^:].*|:\d\d.*)?$")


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
    if name in DATE_LENGTHS:
        with ThreadPoolExecutor() as pool:
            days = list(pool.map(_taken, samples.pictures))
        if days := days if any(days) else _column_of_days(samples) or days:
            return [day[: DATE_LENGTHS[name]] for day in days]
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
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        # The last of these changes when the picture is edited.
        for tag in ("DateTimeOriginal", "DateTimeDigitized", "DateTime"):
            with suppress(ValueError):
                written = str(tags.get(ExifTags.Base[tag]))[:10]
                return date.fromisoformat(written.replace(":", "-")).isoformat()
    return ""


def _column_of_days(samples: SampleTable) -> list[str]:
    """Those of the table's one column of dates, as they are written, in any time zone."""
    found = {name: ways for name, read in samples.cells.items() if (ways := _readings(read()))}
    if len(found) > 1:
        both = " and ".join(map(repr, found))
        raise InputError(f"There are dates in {both}. Keep one of them, or add a column of days.")
    for name in (name for name in found if len(found[name]) > 1):
        raise InputError(
            f"The dates in {name!r} may start with the day or the month. Write them as 2024-12-31."
        )
    return [day for ways in found.values() for day in ways.pop()]


def _readings(cells: Sequence[str]) -> set[tuple[str, ...]]:
    """Each way to read all of these as days."""
    texts = ["" if cell.casefold() in MISSING else TIME.sub("", cell) for cell in cells]
    written, readings = set(texts) - {""}, set()
    for form in DAYS if written else ():
        with suppress(ValueError):
            days = {text: datetime.strptime(text, form).date().isoformat() for text in written}
            readings.add(tuple(days.get(text, "") for text in texts))
    return readings
