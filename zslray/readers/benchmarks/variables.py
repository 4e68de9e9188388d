"""The variables in the benchmarks' MATLAB files, of any version, and in DAZLE's HDF5 files."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from zslray.data.dataset import Floats, Indices, Split
from zslray.errors import InputError

SPLIT_KEYS: dict[Split, str] = {
    "train": "trainval_loc",
    "test_seen": "test_seen_loc",
    "test_unseen": "test_unseen_loc",
}
Variables = dict[str, NDArray[Any]]

log = logging.getLogger(__name__)


def read_mat(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Variables:
    """Matrices in MATLAB's orientation. Text comes as a flat array of strings."""
    names = [*required, *optional]
    try:
        found = _read_hdf5(path, names) if h5py.is_hdf5(path) else _read_classic(path, names)
    except MemoryError:
        raise
    except Exception as error:  # scipy's parser fails in a dozen ways on what is not its format.
        raise InputError(f"{path} isn't a MATLAB .mat file, or is damaged ({error}).") from None
    if missing := [name for name in required if name not in found]:
        raise InputError(f"{path} lacks the key {missing[0]!r}. It needs {', '.join(required)}.")
    return found


def _read_classic(path: Path, names: list[str]) -> Variables:
    variables = loadmat(path, variable_names=names, appendmat=False)
    found = {name: variables[name] for name in names if name in variables}
    for name, value in found.items():
        if value.dtype.kind in "OU":
            cells = [np.ravel(cell) for cell in value.ravel()]
            found[name] = np.array(["".join(map(str, cell)).strip() for cell in cells], object)
    return found


def _read_hdf5(path: Path, names: list[str]) -> Variables:
    """Version 7.3: matrices are transposed, and a cell refers to a string of UTF-16 units."""
    with h5py.File(path) as file:
        found = {}
        for name in filter(file.__contains__, names):
            value = file[name][()]
            if h5py.check_ref_dtype(file[name].dtype):
                found[name] = _decode([file[cell][()] for cell in value.ravel()])
            elif file[name].attrs.get("MATLAB_class") == b"char":
                found[name] = _decode(list(value.T))
            else:
                # An empty matrix is stored as its dimensions.
                found[name] = value[:0] if file[name].attrs.get("MATLAB_empty") else value.T
        return found


def _decode(strings: list[NDArray[Any]]) -> NDArray[Any]:
    texts = (units.astype("<u2").tobytes().decode("utf-16-le") for units in strings)
    return np.array([text.strip("\0 ") for text in texts], object)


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
