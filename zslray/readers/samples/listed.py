"""A table that lists pictures: its column of paths, and the files that those mean."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslray.data.names import text_of
from zslray.data.samples import SampleTable
from zslray.errors import InputError
from zslray.readers.files import path_in
from zslray.readers.samples.columns import with_numbers
from zslray.readers.tables import Column, Table
from zslray.readers.tables.cells import is_prose
from zslray.readers.tables.headings import FOLDER, spaced

PICTURE_IDS = ("sample", "sample id", "id")
"""Without one of these columns, listed pictures go by their paths."""
TRIED = 40
"""The rows, from all over the table, whose files are looked for."""
MOST_COLUMNS = 50


class Listed(NamedTuple):
    column: Column
    written: list[str]
    """The paths as the table gives them."""
    files: list[Path]

    def samples(self) -> SampleTable:
        table, faults = self.column.table, {}
        for at in (at for at, file in enumerate(self.files) if not os.path.isfile(file)):  # noqa: PTH113
            faults[at] = f"{self.column.place(at)}: there is no file {self.written[at]!r}"
        ids = key.texts if (key := table.find(*PICTURE_IDS)) else self.written
        return SampleTable(table.name, with_numbers(table, ids), pictures=self.files, faults=faults)


class Start(NamedTuple):
    """Where the paths start: at a root, or below it in the folder that a column gives each row."""

    root: Path
    column: Column | None = None

    def path(self, paths: Sequence[str], row: int) -> str:
        folder = self.column.texts[row] if self.column and paths[row] else ""
        return os.path.join(folder.replace("\\", "/"), paths[row])  # noqa: PTH118

    def file(self, paths: Sequence[str], row: int) -> Path:
        return self.root / os.path.expanduser(self.path(paths, row))  # noqa: PTH111


def listed_pictures(table: Table, or_texts: bool = False) -> Listed | None:
    """If the table may be one of texts, it lists pictures only where some of those are there."""
    # Not their texts, since a file's name may hold a run of spaces.
    paths = {c: [path_in(str(cell)) for cell in c.cells] for c in table.columns if c.is_text}
    # Beside texts, a mostly empty column of paths holds attachments, and not the samples.
    beside = or_texts and any(column.holds_text for column in paths if not any(paths[column]))
    least = {c: len(table.rows) if beside else sum(map(bool, c.texts)) for c in paths}
    if not (found := [c for c in paths if 2 * sum(map(bool, paths[c])) > least[c]]):
        return None
    column = found[0]
    written = [path or text for path, text in zip(paths[column], column.texts, strict=True)]
    start, held = _find_start(column, written)
    if start.column:
        start.column.say("folder", "the pictures' paths start there")
    if or_texts and not held and (beside or is_prose(list(filter(None, paths[column])))):
        column.say("skipped", "its pictures are not there, so the texts are read")
        return None
    if found[1:]:
        names = ", ".join(each.heading for each in found)
        raise InputError(f"{table.name} lists pictures twice. Leave out all but one of {names}.")
    column.say("path", remedy="--text reads the texts instead" * beside)
    rows = range(len(written))
    files = [start.file(written, row) for row in rows]
    return Listed(column, [start.path(written, row) for row in rows], files)


def _find_start(column: Column, paths: list[str]) -> tuple[Start, bool]:
    """The start that finds most files, and whether it finds any.

    Paths start from the table's folder, from any one below that, or from the working directory.
    """
    table, filled = column.table, np.flatnonzero(list(map(bool, paths)))
    home = table.sheet.frame.home if table.sheet.frame else Path(table.name).parent
    rows = filled[np.unique(np.linspace(0, len(filled) - 1, TRIED).astype(int))].tolist()
    roots = dict.fromkeys([home, *sorted(filter(Path.is_dir, home.iterdir())), Path()])

    def there(start: Start) -> set[int]:
        return {row for row in rows if os.path.isfile(start.file(paths, row))}  # noqa: PTH113

    found, headed = {Start(root): there(Start(root)) for root in roots}, []
    for other in table.besides(column)[:MOST_COLUMNS]:
        named = {text_of(cell).replace("\\", "/") for cell in other.cells[rows].tolist()} - {""}
        starts = [Start(r, other) for r in roots if any(os.path.isdir(r / f) for f in named)]  # noqa: PTH112
        found |= {start: there(start) for start in starts}
        if FOLDER.fullmatch(spaced(other.heading)):
            # Where a name is in two folders, the column is needed even if it finds nothing.
            whole = {Start(home, other).path(paths, row) for row in range(len(paths))}
            needed = [Start(home, other)] * (len(whole) > len(set(paths)))
            headed += list(filter(found.get, starts)) or needed
    likely = {start: found.get(start, set()) for start in headed or _likely(found, Start(home))}
    best = max(likely, key=lambda start: len(likely[start]))
    for rival in (start for start in likely if start != best):
        for row in sorted(likely[rival] & likely[best]):
            files = best.file(paths, row), rival.file(paths, row)
            if not filecmp.cmp(*files, shallow=False):
                raise InputError(
                    f"{table.name} lists a picture that may be {files[0]} or {files[1]}. "
                    "Write each picture's folder into its path."
                )
    return best, bool(likely[best])


def _likely(found: dict[Start, set[int]], home: Start) -> list[Start]:
    """Names repeat between folders, so a column of folders goes before any one of them."""
    most = max(map(len, found.values()))
    likely = [start for start in found if 2 * len(found[start]) > most] or [home]
    if any(start.column for start in likely) or len(found[home]) == most:
        return [start for start in likely if start.column or start == home]
    return likely
