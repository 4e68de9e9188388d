"""MATLAB files of any version, read alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from zslray.errors import InputError

Variables = dict[str, NDArray[Any]]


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
