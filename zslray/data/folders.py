"""Image folders: one for each class, or those that a data set's paths point into."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zslray.data.classes import Classes
from zslray.data.dataset import UNLABELLED, Dataset
from zslray.data.images import SUFFIXES, is_hidden, list_images
from zslray.data.own import Unseen, arrange
from zslray.errors import InputError

log = logging.getLogger(__name__)


def read_folders(directory: Path, classes: Classes, unseen: Unseen, pool: Path | None) -> Dataset:
    """A folder for each class, and perhaps a folder of unlabelled images."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder. Give the one with a folder for each class.")
    entries = sorted(entry for entry in directory.iterdir() if not is_hidden(entry.name))
    folders: dict[int, Path] = {}
    for folder in filter(Path.is_dir, entries):
        if pool is None or folder.resolve() != pool.resolve():
            label = classes.find(folder.name, f"The folder {folder}")
            if folders.setdefault(label, folder) != folder:
                raise InputError(f"{folders[label]} and {folder} are the same class. Merge them.")
    if not folders:
        raise InputError(f"{directory} holds no folders. It needs one for each class.")
    if loose := [entry for entry in entries if entry.suffix.lower() in SUFFIXES]:
        log.warning(f"{len(loose)} images, such as {loose[0]}, are in no class's folder: left out.")

    images = {label: list_images(folder) for label, folder in sorted(folders.items())}
    for label in (label for label, files in images.items() if not files):
        log.warning(f"{folders[label]} holds no images, so its class is unseen.")
    if pool is not None:
        images[UNLABELLED] = list_images(pool)
        if not images[UNLABELLED]:
            raise InputError(f"The pool {pool} holds no images.")
    labels = np.repeat(list(images), [len(files) for files in images.values()])
    fields = arrange(classes, labels, unseen)
    fields["origin"] = {"reader": "images", "semantics": Path(classes.file).name}
    return awaiting_features([file for files in images.values() for file in files], **fields)


def awaiting_features(images: Sequence[Path], **fields: Any) -> Dataset:
    """A data set with blank features, so that it is checked before its images are encoded."""
    paths = tuple(str(image.absolute()) for image in images)
    return Dataset(pooled=np.zeros((len(paths), 1), np.float32), image_paths=paths, **fields)


def match_images(recorded: Sequence[str], directory: Path) -> list[Path]:
    """The files under `directory` whose paths end as the recorded ones do."""
    by_ending: dict[tuple[str, ...], Path | None] = {}
    for file in list_images(directory):
        parts = file.relative_to(directory).parts
        # A name alone could be another class's image, unless all are in one folder.
        for ending in _endings(parts, shortest=min(2, len(parts))):
            by_ending[ending] = None if ending in by_ending else file
    found, missing = [], []
    for path in recorded:
        endings = _endings(tuple(filter(None, path.replace("\\", "/").split("/"))), shortest=1)
        if match := next((by_ending[end] for end in endings if end in by_ending), None):
            found.append(match.absolute())
        else:
            missing.append(path)
    if missing:
        raise InputError(
            f"{directory} has no single match for {len(missing):,} of the data set's "
            f"{len(recorded):,} images, such as {missing[0]}. Paths are matched by their ends."
        )
    if len(set(found)) < len(set(recorded)):
        raise InputError(f"Different images have one file name: {directory} needs their folders.")
    return found


def _endings(parts: tuple[str, ...], shortest: int) -> Iterator[tuple[str, ...]]:
    """Longest first."""
    return (parts[start:] for start in range(len(parts) - shortest + 1))
