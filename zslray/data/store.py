"""Named data sets, and the one that is embedded."""

import shutil
from pathlib import Path
from typing import Any

from zslray.data import tuned
from zslray.data.dataset import Dataset
from zslray.data.files import DATASET, read_dataset, read_description, write_dataset, write_samples
from zslray.errors import InputError, unknown
from zslray.storage import Folder, Workspace, check_name
from zslray.storage.shelf import Shelf, lock

EMBEDDED = "digit-sets"
DATASETS = Shelf(DATASET, "datasets", "data", read_description)


def save_dataset(workspace: Workspace, name: str, dataset: Dataset) -> Dataset:
    """Store a data set and return the stored one. Saving the same content again is harmless."""
    directory = DATASETS.home(workspace, name)
    dataset.check_finite()
    if name == EMBEDDED or DATASETS.fingerprint(Folder.at(directory)) != dataset.fingerprint:
        check_free(workspace, name, dataset.fingerprint)
        with DATASETS.publishing(workspace, directory) as draft:
            write_dataset(draft, dataset, workspace.home)
    elif dataset.ids not in (None, read_dataset(directory).ids):
        write_samples(directory, dataset)  # Ids are no part of the fingerprint.
    return read_dataset(directory)


def check_free(workspace: Workspace, name: str, fingerprint: str | None = None) -> None:
    """Refuse a name that stands for other content."""
    if name == EMBEDDED:
        raise InputError(f"{EMBEDDED} is the embedded data set. Choose another name.")
    DATASETS.check_free(workspace, name, fingerprint)


def open_dataset(workspace: Workspace, name: str, fingerprint: str | None = None) -> Dataset:
    """The home's data set of that name, or else this node's copy of the shared one."""
    _find(workspace, name)
    if (directory := DATASETS.local(workspace, name, fingerprint)) is None:
        raise InputError(
            f"The data set {name!r} has changed: its fingerprint is no longer {fingerprint}. "
            "Import the original files under that name again."
        )
    return read_dataset(directory)


def dataset_names(workspace: Workspace) -> list[str]:
    return sorted({EMBEDDED, *DATASETS.names(workspace)})


def read_manifest(workspace: Workspace, name: str) -> dict[str, Any]:
    """A data set's description, without fetching it."""
    return read_description(_find(workspace, name))


def remove_dataset(workspace: Workspace, name: str) -> None:
    if name == EMBEDDED:
        raise InputError(f"{EMBEDDED} is embedded in zslray, and can't be removed.")
    if (unfinished := extraction_directory(workspace, name)).is_dir():
        shutil.rmtree(unfinished)
        if not DATASETS.has(workspace, name):
            return
    DATASETS.remove(workspace, name)


def push_dataset(workspace: Workspace, name: str) -> None:
    """With the tuned backbone that made it, if any. Each node builds digit-sets."""
    source = read_manifest(workspace, name)["source"]
    if name != EMBEDDED:
        DATASETS.push(workspace, name)
    if tuned.is_tuned(source.revision) and tuned.BACKBONES.has(workspace, str(source.backbone)):
        tuned.BACKBONES.push(workspace, str(source.backbone))


def extraction_directory(workspace: Workspace, name: str) -> Path:
    """Where the features of a data set that is still being extracted are kept."""
    return workspace.home / "extractions" / check_name("data set", name)


def _find(workspace: Workspace, name: str) -> Folder:
    directory = DATASETS.home(workspace, name)
    if name == EMBEDDED and not _is_whole(directory):
        from zslray.data.digit_sets import digit_sets

        with lock(workspace, EMBEDDED):
            if not _is_whole(directory):
                shutil.rmtree(directory, ignore_errors=True)
                with DATASETS.publishing(workspace, directory) as draft:
                    write_dataset(draft, digit_sets(), workspace.home)
    if not DATASETS.has(workspace, name):
        raise unknown("data set", name, dataset_names(workspace))
    return DATASETS.find(workspace, name)


def _is_whole(directory: Path) -> bool:
    try:
        read_dataset(directory)
    except InputError:
        return False
    return True
