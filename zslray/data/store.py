"""Named data sets: kept in the home, and pushed to the shared storage for other nodes."""

import logging
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from zslray.data.benchmarks.digit_sets import digit_sets
from zslray.data.dataset import Dataset
from zslray.data.files import DATASET, flush, read_dataset, read_description, write_dataset
from zslray.errors import InputError, unknown
from zslray.progress import progress
from zslray.storage import Folder, Workspace, check_name
from zslray.storage.formats import MANIFEST

EMBEDDED = "digit-sets"

log = logging.getLogger(__name__)


def save_dataset(workspace: Workspace, name: str, dataset: Dataset) -> Dataset:
    """Store a data set and return the stored one. Saving the same content again is harmless."""
    check_name("data set", name)
    dataset.check_finite()
    if name == EMBEDDED or _fingerprint(_places(workspace, name)[0]) != dataset.fingerprint:
        check_free(workspace, name, dataset.fingerprint)
        with _publishing(workspace, _directory(workspace, name)) as draft:
            write_dataset(draft, dataset, workspace.home)
    return read_dataset(_directory(workspace, name))


def check_free(workspace: Workspace, name: str, fingerprint: str | None = None) -> None:
    """Refuse a name that stands for other content."""
    if name == EMBEDDED:
        raise InputError(f"{EMBEDDED} is the embedded data set. Choose another name.")
    for folder in _places(workspace, name):
        if _fingerprint(folder) not in (None, fingerprint):
            raise InputError(
                f"A data set named {name!r} already exists in {folder}. "
                f"Choose another name, or first run: zslray data remove {name}"
            )


def open_dataset(workspace: Workspace, name: str, fingerprint: str | None = None) -> Dataset:
    """The home's data set of that name, or else this node's copy of the shared one."""
    found = False
    for folder in _places(workspace, name):
        if (stored := _fingerprint(folder)) and fingerprint in (None, stored):
            directory = _directory(workspace, name)
            at_home = folder.is_local and Path(folder.path) == directory.resolve()
            return read_dataset(directory if at_home else _fetch(workspace, folder, stored))
        found = found or stored is not None
    if found:
        raise InputError(
            f"The data set {name!r} has changed: its fingerprint is no longer {fingerprint}. "
            "Import the original files under that name again."
        )
    raise unknown("data set", name, dataset_names(workspace))


def dataset_names(workspace: Workspace) -> list[str]:
    """Those that can be described. Each of the others gets a warning."""
    parents = (Folder.at(workspace.home) / "datasets", workspace.storage / "datasets")
    names = []
    for name in sorted({EMBEDDED}.union(*map(DATASET.names, parents))):
        try:
            if name != EMBEDDED:
                read_manifest(workspace, name)
            names.append(name)
        except InputError as error:
            log.warning(f"{name!r} is left out. {error}")
    return names


def read_manifest(workspace: Workspace, name: str) -> dict[str, Any]:
    """A data set's description, without fetching it."""
    return read_description(_find(workspace, name))


def remove_dataset(workspace: Workspace, name: str) -> None:
    """Delete a data set, and its pushed copy. Other content under that name is left alone."""
    if name == EMBEDDED:
        raise InputError(f"{EMBEDDED} is embedded in zslray, and can't be removed.")
    if (unfinished := extraction_directory(workspace, name)).is_dir():
        shutil.rmtree(unfinished)
        if not any(map(DATASET.exists, _places(workspace, name))):
            return
    first = _find(workspace, name)
    try:
        fingerprint = _fingerprint(first)
    except InputError:
        # A damaged data set is the very one that has to go.
        DATASET.remove(first)
        return
    for folder in [*_places(workspace, name), Folder.at(workspace.home / f"copies/{fingerprint}")]:
        with suppress(InputError):
            if _fingerprint(folder) == fingerprint:
                DATASET.remove(folder)


def push_dataset(workspace: Workspace, name: str) -> None:
    """Copy a data set to the shared storage, unless it is there. Each node builds digit-sets."""
    source, target = _find(workspace, name), _places(workspace, name)[1]
    if name == EMBEDDED or _fingerprint(target) == _fingerprint(source):
        return
    if DATASET.exists(target):
        raise InputError(
            f"{target} already holds another data set named {name!r}. Give yours a new name."
        )
    target.remove()
    _copy(source, target, f"Pushing {name}")


def extraction_directory(workspace: Workspace, name: str) -> Path:
    """Where the features of a data set that is still being extracted are kept."""
    return workspace.home / "extractions" / check_name("data set", name)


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


@contextmanager
def _publishing(workspace: Workspace, directory: Path) -> Iterator[Path]:
    """A draft that becomes `directory` once it is whole."""
    with scratch(workspace) as draft:
        yield draft
        flush(draft)
        with lock(workspace, "publishing"):
            if directory.is_file():
                raise InputError(f"{directory} is a file, in a data set's place. Move it away.")
            if (present := _fingerprint(Folder.at(directory))) is None:
                shutil.rmtree(directory, ignore_errors=True)
                directory.parent.mkdir(exist_ok=True)
                shutil.move(draft, directory)
            elif present != _fingerprint(Folder.at(draft)):
                raise InputError(f"Another import has just taken the name {directory.name!r}.")


def lock(workspace: Workspace, name: str) -> FileLock:
    return FileLock(workspace.home / ".locks" / name)


def _directory(workspace: Workspace, name: str) -> Path:
    return workspace.home / "datasets" / check_name("data set", name)


def _places(workspace: Workspace, name: str) -> tuple[Folder, Folder]:
    """A data set's folder in the home and in the storage, which may be one and the same."""
    directory = _directory(workspace, name)
    if name == EMBEDDED and not _is_whole(directory):
        with lock(workspace, EMBEDDED):
            if not _is_whole(directory):
                shutil.rmtree(directory, ignore_errors=True)
                with _publishing(workspace, directory) as draft:
                    write_dataset(draft, digit_sets(), workspace.home)
    return Folder.at(directory), workspace.storage / "datasets" / name


def _is_whole(directory: Path) -> bool:
    try:
        read_dataset(directory)
    except InputError:
        return False
    return True


def _find(workspace: Workspace, name: str) -> Folder:
    for folder in _places(workspace, name):
        if DATASET.exists(folder):
            return folder
    raise unknown("data set", name, dataset_names(workspace))


def _fingerprint(folder: Folder) -> str | None:
    return read_description(folder)["fingerprint"] if DATASET.exists(folder) else None


def _fetch(workspace: Workspace, shared: Folder, fingerprint: str) -> Path:
    """Copies are kept by fingerprint, so a name that is pushed anew never finds a stale one."""
    directory = workspace.home / "copies" / check_name("fingerprint", fingerprint)
    with lock(workspace, fingerprint):
        if not DATASET.exists(Folder.at(directory)):
            with _publishing(workspace, directory) as draft:
                _copy(shared, Folder.at(draft), "Fetching the data set")
    return directory


def _copy(source: Folder, target: Folder, description: str) -> None:
    files = [name for name in source.names() if name != MANIFEST]
    with progress(description, len(files)) as update:
        for done, name in enumerate(files, 1):
            source.copy_to(name, target)
            update(done)
    if target.is_local:
        flush(Path(target.path))
    target.write(MANIFEST, source.read(MANIFEST))
