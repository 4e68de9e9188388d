"""A Dataset as files: `.npy` arrays, Parquet tables and a manifest."""

import mmap
import shutil
from contextlib import suppress
from dataclasses import asdict
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib.format import open_memmap

from zslray.data.dataset import SPLITS, Dataset, Floats, Skew, Source
from zslray.errors import InputError
from zslray.storage import Folder, Format

DATASET = Format("data set", 1)


def write_dataset(directory: Path, dataset: Dataset, home: Path) -> None:
    """Arrays that are already files under `home` are linked, not copied."""
    for name, array in dataset.arrays.items():
        _write_array(directory / f"{name}.npy", array, home)

    split = np.full(len(dataset.labels), "", object)
    for name, rows in dataset.splits.items():
        split[rows] = name
    samples = {"label": dataset.labels.astype(np.int64), "split": split}
    images = {} if dataset.image_paths is None else {"image": dataset.image_paths}
    numbers = np.arange(len(dataset.class_names))
    classes = {
        "name": dataset.class_names,
        "unseen": np.isin(numbers, dataset.unseen_classes),
        "validation": np.isin(numbers, dataset.validation_classes),
    }
    pq.write_table(pa.table(samples | images), directory / "samples.parquet")
    pq.write_table(pa.table(classes), directory / "classes.parquet")
    manifest = {
        "fingerprint": dataset.fingerprint,
        "classes": {"seen": len(dataset.seen_classes), "unseen": len(dataset.unseen_classes)},
        "samples": {name: len(rows) for name, rows in dataset.splits.items()},
        "arrays": {name: array.shape for name, array in dataset.arrays.items()},
        "attributes": dataset.attribute_names,
        "source": dataset.source.model_dump(mode="json"),
        "origin": dataset.origin,
        "skew": dataset.skew and asdict(dataset.skew),
    }
    DATASET.write(Folder.at(directory), manifest)


def read_dataset(directory: Path) -> Dataset:
    """Memory-mapped and copy-on-write: workers share the pages, and the files never change."""
    manifest = DATASET.read(Folder.at(directory))
    try:
        arrays = {
            name: np.load(directory / f"{name}.npy", mmap_mode="c") for name in manifest["arrays"]
        }
        samples, classes = (
            pq.ParquetFile(directory / f"{name}.parquet").read().to_pydict()
            for name in ("samples", "classes")
        )
    except (OSError, EOFError, ValueError) as error:
        raise InputError(
            f"The data set in {directory} is damaged ({error}). Remove it and import it again."
        ) from None
    split = np.array(samples["split"], object)
    dataset = Dataset(
        class_names=tuple(classes["name"]),
        unseen_classes=np.flatnonzero(classes["unseen"]),
        validation_classes=np.flatnonzero(classes["validation"]),
        labels=np.array(samples["label"], np.int64),
        splits={name: np.flatnonzero(split == name) for name in SPLITS},
        image_paths=tuple(samples["image"]) if "image" in samples else None,
        attribute_names=tuple(manifest["attributes"]),
        source=Source.model_validate(manifest["source"]),
        origin=manifest["origin"],
        skew=manifest["skew"] and Skew(**manifest["skew"]),
        **arrays,
    )
    vars(dataset)["fingerprint"] = manifest["fingerprint"]
    return dataset


def allocate_features(
    directory: Path, samples: int, region_shape: tuple[int, ...]
) -> tuple["np.memmap[Any, Any]", "np.memmap[Any, Any]"]:
    """Empty pooled and region arrays on disk, to be filled a part at a time."""
    # A mapped file that outgrows its disk kills the process without a word.
    needed = samples * (2 * prod(region_shape) + 4 * region_shape[-1])
    if needed > (free := shutil.disk_usage(directory).free):
        raise InputError(
            f"The features need {needed / 1e9:.1f} GB, and {directory.parent} has "
            f"{free / 1e9:.1f} GB free. Make room, or set ZSLRAY_HOME to a larger disk."
        )
    return (
        open_memmap(directory / "pooled.npy", "w+", np.float32, (samples, region_shape[-1])),
        open_memmap(directory / "regions.npy", "w+", np.float16, (samples, *region_shape)),
    )


def _write_array(path: Path, array: Floats, home: Path) -> None:
    # A view of a mapped array has that array as its base; only the whole file has the map itself.
    if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
        file = Path(str(array.filename))
        if file.suffix == ".npy" and file.is_relative_to(home):
            with suppress(OSError):
                return path.hardlink_to(file)
    np.save(path, np.ascontiguousarray(array), allow_pickle=False)
