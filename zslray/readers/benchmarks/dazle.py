"""The HDF5 files of Huynh and Elhamifar's DAZLE: a feature map for every image."""

from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from zslray.data.dataset import Dataset, Floats, chunks, not_finite, numbered, unit_regions
from zslray.data.files import allocate_features
from zslray.data.limits import check_limit
from zslray.errors import InputError
from zslray.progress import progress
from zslray.readers.benchmarks.variables import SPLIT_KEYS, blaming, indices, matrix, read_splits

KEYS = ("feature_map", "labels", "att", *SPLIT_KEYS.values())
SLAB_NUMBERS = 1 << 27


def read_dazle(path: Path, directory: Path) -> Dataset:
    """The features are written into `directory`, since they may not fit in memory."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    try:
        with h5py.File(path) as file:
            return _read(path, file, directory)
    except OSError as error:
        raise InputError(f"{path} isn't an HDF5 file, or is damaged: {error}") from None


def _read(path: Path, file: Any, directory: Path) -> Dataset:
    if missing := [key for key in KEYS if not isinstance(file.get(key), h5py.Dataset)]:
        raise InputError(
            f"{path} lacks the key {missing[0]!r}. zslray reads DAZLE's AWA2, CUB and SUN files; "
            "for DeepFashion, use: zslray data import deepfashion"
        )
    maps = file["feature_map"]
    if maps.ndim != 4 or maps.dtype.kind not in "iuf" or len(maps) != file["labels"].size:
        raise InputError(
            f"{path}: 'feature_map' must be {file['labels'].size} samples × channels × height × "
            f"width, not {maps.shape}."
        )
    check_limit(path, "samples", len(maps))
    vectors = matrix(path, "att", file["att"][()])
    embeddings = matrix(path, "w2v_att", file["w2v_att"][()]) if "w2v_att" in file else None
    labels = indices(path, "labels", file["labels"][()], len(vectors), first=0)
    roles = read_splits(path, file, labels, 0, "val_unseen_loc")
    pooled, regions = allocate_features(directory, len(maps), (prod(maps.shape[2:]), maps.shape[1]))
    with blaming(path):
        dataset = Dataset(
            class_names=numbered("class", len(vectors)),
            class_vectors=vectors,
            attribute_names=numbered("attribute", vectors.shape[1]),
            attribute_embeddings=embeddings,
            labels=labels,
            pooled=pooled,
            regions=regions,
            origin={"reader": "dazle", "features": path.name, "semantics": "att"},
            **roles,
        )
        _convert(maps, pooled, regions)
    return dataset


def _convert(maps: Any, pooled: Floats, regions: Floats) -> None:
    # A compressed chunk spans hundreds of samples, and is unpacked whole whenever it is touched.
    size = max(1, min((maps.chunks or (64,))[0], SLAB_NUMBERS // prod(maps.shape[1:])))
    with progress("Reading feature maps", len(maps)) as update:
        for start in range(0, len(maps), size):
            slab = maps.astype(np.float32)[start : start + size]
            slab = slab.reshape(*slab.shape[:2], -1).transpose(0, 2, 1)
            if bad := not_finite(slab):
                raise InputError(f"feature_map[{start + bad[0]}] is not finite.")
            for rows in chunks(slab.shape):
                pooled[start:][rows] = slab[rows].mean(1)
                regions[start:][rows] = unit_regions(slab[rows])
            update(start + len(slab))
