"""What the benchmark's .mat files and DAZLE's HDF5 files share: splits as lists of `_loc`."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslray.data.dataset import Floats, Indices, Split
from zslray.errors import InputError

SPLIT_KEYS: dict[Split, str] = {
    "train": "trainval_loc",
    "test_seen": "test_seen_loc",
    "test_unseen": "test_unseen_loc",
}

log = logging.getLogger(__name__)


@contextmanager
def blaming(files: object) -> Iterator[None]:
    """Name the files in what a Dataset has to say against their content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{files}: {error}") from None


def matrix(file: Path, key: str, values: NDArray[Any]) -> Floats:
    if values.dtype.kind not in "biuf" or values.ndim != 2:
        raise InputError(f"{file}: {key!r} must be a matrix of numbers.")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)


def indices(file: Path, key: str, values: NDArray[Any], count: int, first: int) -> Indices:
    """A file's numbers, which count `count` things from `first`, as indices from zero."""
    if values.dtype.kind not in "iuf" or values.size not in (0, max(values.shape, default=1)):
        raise InputError(f"{file}: {key!r} must be a list of whole numbers.")
    numbers = values.ravel().astype(np.float64)
    valid = (numbers >= first) & (numbers < first + count) & (numbers == numbers.round())
    if not valid.all():
        raise InputError(
            f"{file}: {key!r} holds {numbers[~valid][0]:.12g}, which is out of range. "
            f"It takes whole numbers from {first} to {first + count - 1}."
        )
    return numbers.astype(np.int64) - first


def read_splits(
    file: Path, found: Mapping[str, Any], labels: Indices, first: int, validation_key: str
) -> dict[str, Any]:
    """The Dataset's `splits`, `unseen_classes` and `validation_classes`."""
    keys = [key for key in (*SPLIT_KEYS.values(), "train_loc", validation_key) if key in found]
    rows = {key: indices(file, key, found[key][()], len(labels), first) for key in keys}
    trainval = rows["trainval_loc"]
    nothing = trainval[:0]
    train, validation = rows.get("train_loc", nothing), rows.get(validation_key, nothing)
    if leaked := len(np.setdiff1d(np.concatenate([train, validation]), trainval)):
        log.warning(
            f"{file.name}: train_loc and {validation_key} overlap the test set in {leaked:,} "
            "samples. Those are left out of validation."
        )
    classes = np.unique(labels[np.intersect1d(validation, trainval)])
    disjoint = not np.isin(labels[train], classes).any()
    if not len(classes) or not disjoint or np.isin(labels[trainval], classes).all():
        log.warning(f"{file.name} sets no classes apart for validation. They are drawn by seed.")
        classes = nothing
    return {
        "splits": {split: rows[key] for split, key in SPLIT_KEYS.items()},
        "unseen_classes": np.unique(labels[rows["test_unseen_loc"]]),
        "validation_classes": classes,
    }
