"""The git commit of the user's own work."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

VARIABLE = "ZSLRAY_JOB_COMMIT"


class Commit(BaseModel):
    id: str
    modified: bool
    """Whether a tracked file differed from it, or it lacked one of the method's files."""


def current_commit(files: Sequence[Path] = ()) -> Commit | None:
    """That of the repository which holds a method's files, or else the working directory."""
    if submitted := os.environ.get(VARIABLE):
        return Commit.model_validate_json(submitted)
    folder = files[0].parent if files else Path()
    if (head := _git(folder, "rev-parse", "--verify", "HEAD")) is None:
        return None
    changed = _git(folder, "status", "--porcelain", "--untracked-files=no")
    lacking = files and _git(folder, "ls-files", "--error-unmatch", "--", *files) is None
    return Commit(id=head, modified=bool(changed or lacking))


def commit_variable(files: Sequence[Path]) -> dict[str, str]:
    """Takes the commit along with a job's files, which leave their repository behind."""
    commit = current_commit([file for file in files if file.suffix == ".py"])
    return {VARIABLE: commit.model_dump_json()} if commit else {}


def _git(folder: Path, *words: str | Path) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(folder), *map(str, words)]
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, errors="replace").strip()
    except (OSError, subprocess.CalledProcessError):
        return None
