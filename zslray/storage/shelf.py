"""Named things that never change: kept in the home, and pushed to the storage for other nodes."""

import logging
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from zslray.errors import InputError, unknown
from zslray.storage.folder import Folder, flush
from zslray.storage.formats import Format
from zslray.storage.workspace import Workspace, check_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shelf:
    """The stored data sets, or the backbones. Each is known by its manifest's `fingerprint`."""

    format: Format
    directory: str
    command: str
    """The command line's group that looks after them."""
    describe: Callable[[Folder], dict[str, Any]]
    """Reads and checks a manifest."""

    def home(self, workspace: Workspace, name: str) -> Path:
        return workspace.home / self.directory / check_name(self.format.kind, name)

    def places(self, workspace: Workspace, name: str) -> tuple[Folder, Folder]:
        """Its folders in the home and in the storage, which may be one and the same."""
        return Folder.at(self.home(workspace, name)), workspace.storage / self.directory / name

    def fingerprint(self, folder: Folder) -> str | None:
        return self.describe(folder)["fingerprint"] if self.format.exists(folder) else None

    def has(self, workspace: Workspace, name: str) -> bool:
        return any(map(self.format.exists, self.places(workspace, name)))

    def find(self, workspace: Workspace, name: str) -> Folder:
        for folder in self.places(workspace, name):
            if self.format.exists(folder):
                return folder
        raise unknown(self.format.kind, name, self.names(workspace))

    def names(self, workspace: Workspace) -> list[str]:
        """The names whose manifests can be read. Each of the others gets a warning."""
        parents = (Folder.at(workspace.home) / self.directory, workspace.storage / self.directory)
        names = []
        for name in sorted({name for parent in parents for name in self.format.names(parent)}):
            try:
                self.describe(self.find(workspace, name))
                names.append(name)
            except InputError as error:
                log.warning(f"{name!r} is left out. {error}")
        return names

    def check_free(self, workspace: Workspace, name: str, fingerprint: str | None = None) -> None:
        """Refuse a name that stands for other content."""
        for folder in self.places(workspace, name):
            if self.fingerprint(folder) not in (None, fingerprint):
                raise InputError(
                    f"A {self.format.kind} named {name!r} already exists in {folder}. "
                    f"Choose another name, or first run: zslray {self.command} remove {name}"
                )

    def local(self, workspace: Workspace, name: str, fingerprint: str | None) -> Path | None:
        """Its folder on this machine, fetched if need be. None if none has this fingerprint."""
        for folder in self.places(workspace, name):
            if (stored := self.fingerprint(folder)) and fingerprint in (None, stored):
                directory = self.home(workspace, name)
                at_home = folder.is_local and Path(folder.path) == directory.resolve()
                return directory if at_home else self.fetch(workspace, folder, stored)
        return None

    def fetch(self, workspace: Workspace, shared: Folder, fingerprint: str) -> Path:
        """Copies are kept by fingerprint, so a name that is pushed anew never finds a stale one."""
        directory = workspace.home / "copies" / check_name("fingerprint", fingerprint)
        with lock(workspace, fingerprint):
            if not self.format.exists(Folder.at(directory)):
                with self.publishing(workspace, directory) as draft:
                    self.format.copy(shared, Folder.at(draft), f"Fetching the {self.format.kind}")
        return directory

    def push(self, workspace: Workspace, name: str) -> None:
        """Copy it to the shared storage, unless it is there."""
        source, target = self.find(workspace, name), self.places(workspace, name)[1]
        if self.fingerprint(target) == self.fingerprint(source):
            return
        if self.format.exists(target):
            raise InputError(
                f"{target} already holds another {self.format.kind} named {name!r}. "
                "Give yours a new name."
            )
        target.remove()
        self.format.copy(source, target, f"Pushing {name}")

    def remove(self, workspace: Workspace, name: str) -> None:
        """Delete it, and its pushed copy. Other content under that name is left alone."""
        first = self.find(workspace, name)
        try:
            fingerprint = self.fingerprint(first)
        except InputError:
            # A damaged manifest must not keep it from being removed.
            return self.format.remove(first)
        copy = Folder.at(workspace.home / f"copies/{fingerprint}")
        for folder in [*self.places(workspace, name), copy]:
            with suppress(InputError):
                if self.fingerprint(folder) == fingerprint:
                    self.format.remove(folder)

    @contextmanager
    def publishing(self, workspace: Workspace, directory: Path) -> Iterator[Path]:
        """A draft that becomes `directory` once it is whole."""
        with scratch(workspace) as draft:
            yield draft
            flush(*draft.iterdir(), draft)
            with lock(workspace, "publishing"):
                if directory.is_file():
                    raise InputError(
                        f"{directory} is a file, in a {self.format.kind}'s place. Move it away."
                    )
                if (present := self.fingerprint(Folder.at(directory))) is None:
                    shutil.rmtree(directory, ignore_errors=True)
                    directory.parent.mkdir(exist_ok=True)
                    shutil.move(draft, directory)
                elif present != self.fingerprint(Folder.at(draft)):
                    raise InputError(f"Another import has just taken the name {directory.name!r}.")


@contextmanager
def scratch(workspace: Workspace) -> Iterator[Path]:
    """A temporary folder on the home's disk, from which arrays are stored without a copy."""
    for draft in workspace.home.glob(".draft-*"):
        # A killed process leaves its draft, unlocked. One made this minute may be about to lock.
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > 60:
                with FileLock(draft / "lock", blocking=False):
                    shutil.rmtree(draft)
    draft = workspace.home / f".draft-{uuid.uuid4().hex}"
    try:
        (draft / "files").mkdir(parents=True)
        with FileLock(draft / "lock"):
            yield draft / "files"
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def lock(workspace: Workspace, name: str) -> FileLock:
    return FileLock(workspace.home / ".locks" / name)
