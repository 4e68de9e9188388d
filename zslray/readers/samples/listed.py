"""Finding the files that a table's paths mean."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslray.data.names import text_of
from zslray.errors import InputError
from zslray.readers.tables.headings import FOLDER, spaced
from zslray.readers.tables.table import Table

TRIED = 40
"""The rows, from all over the table, whose files are looked for."""


class Start(NamedTuple):
    """Where the paths start: at a root, or below it in the folder that a column gives each row."""

    root: Path
    column: str | None = None


def find_files(table: Table, heading: str, paths: list[str]) -> tuple[list[str], list[Path], bool]:
    """The paths with their folders, their files, and whether any of those is there.

    Paths start from the table's folder, from any one below that, or from the working directory.
    """
    home = table.frame.home if table.frame else Path(table.name).parent
    filled = np.flatnonzero(list(map(bool, paths)))
    rows = filled[np.unique(np.linspace(0, len(filled) - 1, TRIED).astype(int))]
    some = [paths[row] for row in rows]
    tried: dict[str | None, list[str]] = {None: some}
    for name in (name for name in table.columns if name not in (heading, table.index)):
        tried[name] = _within(list(map(text_of, table.cells(name)[rows].tolist())), some)
    roots = dict.fromkeys([home, *sorted(filter(Path.is_dir, home.iterdir())), Path()])
    found = {
        Start(root, name): _there(root, tried[name], some if name else ())
        for name in tried
        for root in roots
    }
    start = _choose(table, found, home)
    if start.column:
        table.say("folder", "the pictures' paths start there", start.column)
        paths = _within(table.texts(start.column), paths)
    return paths, [_file(start.root, path) for path in paths], bool(found[start])


def _choose(table: Table, found: dict[Start, dict[int, Path]], home: Path) -> Start:
    """The start that finds most files. Names repeat between folders, so a column goes first."""
    most = max(map(len, found.values()))
    likely = [start for start in found if 2 * len(found[start]) > most] or [Start(home)]
    headed = [s for s in found if found[s] and s.column and FOLDER.fullmatch(spaced(s.column))]
    if headed:
        likely = headed
    elif any(start.column for start in likely) or len(found[Start(home)]) == most:
        likely = [start for start in likely if start.column or start == Start(home)]
    best = max(likely, key=lambda start: len(found[start]))
    for rival in (found[start] for start in likely if start != best):
        for row in sorted(rival.keys() & found[best].keys()):
            if not filecmp.cmp(file := found[best][row], rival[row], shallow=False):
                raise InputError(
                    f"{table.name} lists a picture that may be {file} or {rival[row]}. "
                    "Write each picture's folder into its path."
                )
    return best


def _there(root: Path, paths: Sequence[str], bare: Sequence[str]) -> dict[int, Path]:
    """By position, the files that exist. None, if the `bare` paths are the same."""
    files = {at: _file(root, path) for at, path in enumerate(paths)}
    files = {at: file for at, file in files.items() if os.path.isfile(file)}  # noqa: PTH113
    return {} if bare and all(paths[at] == bare[at] for at in files) else files


def _within(folders: Sequence[str], paths: Sequence[str]) -> list[str]:
    pairs = zip(folders, paths, strict=True)
    return [os.path.join(f.replace("\\", "/"), p) if p else p for f, p in pairs]  # noqa: PTH118


def _file(root: Path, path: str) -> Path:
    return root / os.path.expanduser(path)  # noqa: PTH111
