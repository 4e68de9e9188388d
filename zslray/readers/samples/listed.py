"""A table that lists pictures: its column of paths, and the files that those mean."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslray.data.names import text_of
from zslray.errors import InputError
from zslray.readers.files import path_in
from zslray.readers.tables.cells import is_prose
from zslray.readers.tables.headings import FOLDER, spaced
from zslray.readers.tables.roles import holds_text
from zslray.readers.tables.table import Table

TRIED = 40
"""The rows, from all over the table, whose files are looked for."""
MOST_COLUMNS = 50


class Start(NamedTuple):
    """Where the paths start: at a root, or below it in the folder that a column gives each row."""

    root: Path
    column: str | None = None


Found = dict[Start, dict[int, Path]]
"""By start and by position, the files that exist."""


def listed_pictures(
    table: Table, or_texts: bool = False
) -> tuple[str, list[str], list[Path]] | None:
    """The column of pictures' paths, those paths as written, and the files that they mean.

    If the table may be one of texts, it lists pictures only where some of those are there.
    """
    cells = {n: table.cells(n).tolist() for n in table.columns if table.is_text(n)}
    paths = {name: [path_in(str(cell or "")) for cell in cells[name]] for name in cells}
    # Beside texts, a mostly empty column of paths holds attachments, and not the samples.
    beside = or_texts and any(holds_text(table, n) for n in cells if not any(paths[n]))
    least = {name: len(table.rows) if beside else sum(map(bool, cells[name])) for name in cells}
    if not (found := [name for name in paths if 2 * sum(map(bool, paths[name])) > least[name]]):
        return None
    heading = found[0]
    written = [p or text_of(cell) for p, cell in zip(paths[heading], cells[heading], strict=True)]
    written, files, held = _find_files(table, heading, written)
    if or_texts and not held and (beside or is_prose(list(filter(None, paths[heading])))):
        table.say("skipped", "its pictures are not there, so the texts are read", heading)
        return None
    if found[1:]:
        raise InputError(
            f"{table.name} lists pictures twice. Leave out all but one of {', '.join(found)}."
        )
    table.say("path", column=heading, remedy="--text reads the texts instead" * beside)
    return heading, written, files


def _find_files(table: Table, heading: str, paths: list[str]) -> tuple[list[str], list[Path], bool]:
    """The paths with their folders, their files, and whether any of those is there.

    Paths start from the table's folder, from any one below that, or from the working directory.
    """
    home = table.frame.home if table.frame else Path(table.name).parent
    filled = np.flatnonzero(list(map(bool, paths)))
    rows = filled[np.unique(np.linspace(0, len(filled) - 1, TRIED).astype(int))]
    some = [paths[row] for row in rows]
    roots = dict.fromkeys([home, *sorted(filter(Path.is_dir, home.iterdir())), Path()])
    found, headed = {Start(root): _there(root, some) for root in roots}, []
    for name in [n for n in table.columns if n not in (heading, table.index)][:MOST_COLUMNS]:
        folders = list(map(text_of, table.cells(name)[rows].tolist()))
        named = {folder.replace("\\", "/") for folder in folders} - {""}
        starts = [Start(r, name) for r in roots if any(os.path.isdir(r / f) for f in named)]  # noqa: PTH112
        found |= {start: _there(start.root, _within(folders, some)) for start in starts}
        if FOLDER.fullmatch(spaced(name)):
            # Where a name is in two folders, the column is needed even if it finds nothing.
            is_needed = len(set(_within(table.texts(name), paths))) > len(set(paths))
            headed += list(filter(found.get, starts)) or [Start(home, name)] * is_needed
    start = _choose(table, defaultdict(dict, found), headed or _likely(found, Start(home)))
    if start.column:
        table.say("folder", "the pictures' paths start there", start.column)
        paths = _within(table.texts(start.column), paths)
    return paths, [_file(start.root, path) for path in paths], bool(found.get(start))


def _likely(found: Found, home: Start) -> list[Start]:
    """Names repeat between folders, so a column of folders goes before any one of them."""
    most = max(map(len, found.values()))
    likely = [start for start in found if 2 * len(found[start]) > most] or [home]
    if any(start.column for start in likely) or len(found[home]) == most:
        return [start for start in likely if start.column or start == home]
    return likely


def _choose(table: Table, found: Found, likely: list[Start]) -> Start:
    """The start that finds most files, unless another finds other pictures for the same rows."""
    best = max(likely, key=lambda start: len(found[start]))
    for rival in (found[start] for start in likely if start != best):
        for row in sorted(rival.keys() & found[best].keys()):
            if not filecmp.cmp(file := found[best][row], rival[row], shallow=False):
                raise InputError(
                    f"{table.name} lists a picture that may be {file} or {rival[row]}. "
                    "Write each picture's folder into its path."
                )
    return best


def _there(root: Path, paths: Sequence[str]) -> dict[int, Path]:
    files = {at: _file(root, path) for at, path in enumerate(paths)}
    return {at: file for at, file in files.items() if os.path.isfile(file)}  # noqa: PTH113


def _within(folders: Sequence[str], paths: Sequence[str]) -> list[str]:
    pairs = zip(folders, paths, strict=True)
    return [os.path.join(f.replace("\\", "/"), p) if p else p for f, p in pairs]  # noqa: PTH118


def _file(root: Path, path: str) -> Path:
    return root / os.path.expanduser(path)  # noqa: PTH111
