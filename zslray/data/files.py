"""A Dataset as files: `.npy` arrays, Parquet tables and a manifest."""

import mmap
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib.format import open_memmap
from pydantic import BaseModel, ValidationError

from zslray.data.dataset import SPLITS, Dataset, Floats, Prepared, Skew, Source
from zslray.errors import InputError
from zslray.storage import Folder, Format
from zslray.storage.folder import flush
from zslray.storage.formats import MANIFEST

DATASET = Format("data set", 1)


class _Manifest(BaseModel):
    fingerprint: str
    classes: dict[str, int]
    samples: dict[str, int]
    arrays: dict[str, tuple[int, ...]]
    attributes: tuple[str, ...]
    source: Source
    origin: dict[str, str]
    skew: Skew | None


def write_dataset(directory: Path, dataset: Dataset, home: Path) -> None:
    """Arrays that are already files under `home` are linked, not copied."""
    for name, array in dataset.arrays.items():
        _write_array(directory / f"{name}.npy", array, home)

    write_samples(directory, dataset)
    numbers = np.arange(len(dataset.class_names))
    classes = {
        "name": dataset.class_names,
        "unseen": np.isin(numbers, dataset.unseen_classes),
        "validation": np.isin(numbers, dataset.validation_classes),
    }
    pq.write_table(pa.table(classes), directory / "classes.parquet")
    manifest = {
        "fingerprint": dataset.fingerprint,
        "classes": {"seen": len(dataset.seen_classes), "unseen": len(dataset.unseen_classes)},
        "samples": {name: len(rows) for name, rows in dataset.splits.items()},
        "arrays": {name: array.shape for name, array in dataset.arrays.items()},
        "attributes": dataset.attribute_names,
        "source": dataset.source.model_dump(mode="json"),
        "origin": dataset.origin,
        "skew": dataset.skew and dataset.skew.stated(),
    }
    flush(*directory.iterdir(), directory)
    DATASET.write(Folder.at(directory), manifest)


def write_samples(directory: Path, dataset: Dataset) -> None:
    split = np.full(len(dataset.labels), "", object)
    for name, rows in dataset.splits.items():
        split[rows] = name
    split[dataset.examples] = "examples"
    names = {"image": dataset.image_paths, "id": dataset.ids}
    samples = {"label": dataset.labels.astype(np.int64), "split": split}
    samples |= {key: np.array(own, object) for key, own in names.items() if own is not None}
    pq.write_table(pa.table(samples), content := pa.BufferOutputStream())
    Folder.at(directory).write("samples.parquet", content.getvalue().to_pybytes())


def read_description(folder: Folder) -> dict[str, Any]:
    """A data set's manifest, with the types of `_Manifest`."""
    try:
        return dict(_Manifest.model_validate(DATASET.read(folder)))
    except InputError as error:
        raise InputError(f"{error} {_remedy(folder.path)}") from None
    except (ValidationError, TypeError, OSError):
        raise InputError(f"{folder}/{MANIFEST} is damaged. {_remedy(folder.path)}") from None


def read_dataset(directory: Path) -> Dataset:
    """Memory-mapped and copy-on-write: workers share the pages, and the files never change."""
    manifest, arrays, tables = read_description(Folder.at(directory)), {}, []
    for name, shape in manifest["arrays"].items():
        with _reading(directory / f"{name}.npy") as file:
            arrays[name] = np.load(file, mmap_mode="c")
            if arrays[name].shape != shape:
                raise ValueError("it has another shape")
    for name in ("samples", "classes"):
        with _reading(directory / f"{name}.parquet") as file:
            tables.append(pq.ParquetFile(file).read().to_pydict())
    samples, classes = tables
    if "pooled" in arrays:
        arrays["pooled"] = Prepared(arrays["pooled"])
    split = np.array(samples["split"], object)
    dataset = Dataset(
        class_names=tuple(classes["name"]),
        unseen_classes=np.flatnonzero(classes["unseen"]),
        validation_classes=np.flatnonzero(classes["validation"]),
        labels=np.array(samples["label"], np.int64),
        splits={name: np.flatnonzero(split == name) for name in SPLITS},
        examples=np.flatnonzero(split == "examples"),
        image_paths=tuple(samples["image"]) if "image" in samples else None,
        ids=tuple(samples["id"]) if "id" in samples else None,
        attribute_names=manifest["attributes"],
        **{key: manifest[key] for key in ("source", "origin", "skew")},
        **arrays,
    )
    vars(dataset)["fingerprint"] = manifest["fingerprint"]
    return dataset


def allocate_features(
    directory: Path, samples: int, region_shape: tuple[int, ...], width: int = 0
) -> tuple["np.memmap[Any, Any]", "np.memmap[Any, Any]"]:
    """Empty pooled and region arrays on disk, to be filled a part at a time."""
    width = width or region_shape[-1]
    needed = samples * (2 * prod(region_shape) + 4 * width)
    check_room(directory, needed, "set ZSLRAY_HOME to a larger disk")
    return (
        open_memmap(directory / "pooled.npy", "w+", np.float32, (samples, width)),
        open_memmap(directory / "regions.npy", "w+", np.float16, (samples, *region_shape)),
    )


def check_room(directory: str | Path, needed: int, remedy: str) -> None:
    """A mapped file that outgrows its disk kills the process without a word."""
    if needed > (free := shutil.disk_usage(directory).free):
        raise InputError(
            f"The features need {needed / 1e9:.1f} GB, and the disk of {directory} has "
            f"{free / 1e9:.1f} GB free. Make room, or {remedy}."
        )


def _write_array(path: Path, array: Floats, home: Path) -> None:
    # A view of a mapped array has that array as its base; only the whole file has the map itself.
    if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
        file = Path(str(array.filename))
        if file.suffix == ".npy" and file.is_relative_to(home):
            with suppress(OSError):
                return path.hardlink_to(file)
    np.save(path, np.ascontiguousarray(array), allow_pickle=False)


@contextmanager
def _reading(file: Path) -> Iterator[Path]:
    try:
        yield file
    except MemoryError:
        raise
    except Exception as error:  # NumPy and pyarrow fail in many ways on a file that is cut off.
        cause = "is damaged" if file.exists() else "is missing, so its data set is damaged"
        raise InputError(f"{file} {cause}. {_remedy(str(file.parent))}") from error


def _remedy(directory: str) -> str:
    folder = Path(directory)
    if folder.parent.name == "copies":
        return "Delete that folder: it is this machine's copy, and will be fetched again."
    return f"To import it anew, first run: zslray data remove {shlex.quote(folder.name)}"
