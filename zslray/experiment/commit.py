"""The git commit of the user's own work."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel


class Commit(BaseModel):
    id: str
    modified: bool
    """Whether a tracked file differed from it, or it lacked one of the method's files."""


def current_commit(files: Sequence[Path] = ()) -> Commit | None:
    """That of the repository which holds a method's files, or else the working directory."""
    folder = files[0].parent if files else Path()
    if (head := _git(folder, "rev-parse", "--verify", "HEAD")) is None:
        return None
    changed = _git(folder, "status", "--porcelain", "--untracked-files=no")
    lacking = files and _git(folder, "ls-files", "--error-unmatch", "--", *files) is None
    return Commit(id=head, modified=bool(changed or lacking))


def _git(folder: Path, *words: str | Path) -> str | None:
    command = [
        "git",
        "--no-optional-locks",
        "--literal-pathspecs",
        "-C",
        *map(str, (folder, *words)),
    ]
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, errors="replace").strip()
    except (OSError, subprocess.CalledProcessError):
        return None
