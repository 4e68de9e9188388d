"""Where data sets, runs and studies are kept."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zslray.errors import InputError
from zslray.storage.folder import Folder, user_path

SHARE_STORAGE = "Set ZSLRAY_STORAGE to a URI or a shared path that every node can reach."


@dataclass(frozen=True)
class Workspace:
    """This machine's home, and the path or URI of the storage that all nodes share, if any."""

    home: Path
    location: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> "Workspace":
        home = user_path(os.environ.get("ZSLRAY_HOME") or "~/.zslray").resolve()
        return cls(home, os.environ.get("ZSLRAY_STORAGE") or None)

    @cached_property
    def storage(self) -> Folder:
        return Folder.at(self.location or self.home, "URI in ZSLRAY_STORAGE")

    def shared(self) -> "Workspace":
        """This workspace, or an InputError if it has no storage to push to."""
        if self.location is None:
            raise InputError(
                "There is nowhere to push to. Set ZSLRAY_STORAGE to a shared path or URI."
            )
        return self

    def on_worker(self, beside_driver: bool) -> "Workspace":
        """The workspace of a worker. On another node it has the same storage, and its own home."""
        home = self.home if beside_driver else Workspace.from_environment().home
        # A relative path would mean another folder in a worker.
        return Workspace(home, self.storage.path if self.storage.is_local else self.location)

    def reach(self, path: str, node: str) -> Folder:
        """The storage, if this node sees a path that the driver made in it."""
        with suppress(OSError):
            if self.storage.has(path):
                return self.storage
        raise InputError(f"The node {node} can't see {self.storage}. {SHARE_STORAGE}")

    @property
    def runs(self) -> Folder:
        return self.storage / "runs"

    @property
    def studies(self) -> Folder:
        return self.storage / "studies"

    @property
    def sweeps(self) -> Folder:
        return self.storage / "sweeps"

    @property
    def stages(self) -> Folder:
        return self.storage / "stages"


def check_name(kind: str, name: str) -> str:
    """Refuse a name that would not be one plain folder on every file system."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,119}", name):
        raise InputError(
            f"{name!r} can't name a {kind}. Use up to 120 letters, digits, '.', '_' and '-', "
            "starting with a letter or a digit."
        )
    return name
