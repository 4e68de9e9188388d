"""Listing, loading, saving, skewing, pushing and removing data sets."""

from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np

from zslray.data import store
from zslray.data.dataset import Dataset, Finding, Skew, Source
from zslray.errors import InputError
from zslray.storage import Workspace


@dataclass(frozen=True, kw_only=True)
class DataInfo:
    """What a stored data set holds."""

    name: str
    fingerprint: str
    classes: dict[str, int]
    """How many are `seen` and `unseen`."""
    samples: dict[str, int]
    """How many are in each split."""
    shapes: dict[str, tuple[int, ...]]
    """Of `class_vectors`, and of `pooled`, `regions` and `attribute_embeddings` where present."""
    source: Source
    origin: dict[str, str]
    skew: Skew | None
    understood: tuple[Finding, ...] = field(default=(), compare=False)
    """How an import read its tables: each column that is not plain data, and each dropped row."""

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "fingerprint", "classes", "samples")}

    def __repr__(self) -> str:
        return f"DataInfo({self.name!r}, classes={self.classes}, samples={self.samples})"


def show_data(name: str) -> DataInfo:
    """Describe a data set, without reading its samples."""
    manifest = store.read_manifest(Workspace.from_environment(), name)
    stated = ("fingerprint", "classes", "samples", "source", "origin", "skew")
    return DataInfo(name=name, shapes=manifest["arrays"], **{key: manifest[key] for key in stated})


def list_data() -> list[DataInfo]:
    """The data sets in the home and in the shared storage."""
    return [show_data(name) for name in store.dataset_names(Workspace.from_environment())]


def load_data(name: str) -> Dataset:
    """A stored data set, with its features memory-mapped."""
    return store.open_dataset(Workspace.from_environment(), name)


def save_data(dataset: Dataset, *, name: str) -> DataInfo:
    """Store a data set under a name that is free, or that already has this very content."""
    store.save_dataset(Workspace.from_environment(), name, dataset)
    return replace(show_data(name), understood=dataset.understood)


def remove_data(name: str) -> None:
    """Delete a data set and its pushed copy. Runs that used it are kept."""
    store.remove_dataset(Workspace.from_environment(), name)


def push_data(name: str) -> DataInfo:
    """Copy a data set to ZSLRAY_STORAGE, where every node of a cluster can fetch it."""
    store.push_dataset(Workspace.from_environment().shared(), name)
    return show_data(name)


def skew_data(
    source: str,
    *,
    ratio: float = 1.0,
    name: str,
    seed: int = 0,
    present: float = 1.0,
    seen_present: float | None = None,
) -> DataInfo:
    """A data set whose test samples, and validation pools, are as untidy as real pools.

    The share `present` of the unseen classes keep samples, in sizes that fall geometrically by
    `ratio`. With `seen_present`, the pool is mixed, and holds that share of the seen classes.
    """
    if not 0 < present <= 1:
        raise InputError(f"present is a share above 0 and up to 1, such as 0.2, not {present}.")
    if seen_present is not None and not 0 <= seen_present <= 1:
        raise InputError(f"seen-present is a share from 0 to 1, not {seen_present}.")
    if not (isfinite(ratio) and ratio >= 1):
        raise InputError(
            f"The ratio of the largest class to the smallest is 1 or more, not {ratio}."
        )
    if seed < 0:
        raise InputError(f"A seed is 0 or more, not {seed}.")
    mixed = None if seen_present is None else float(seen_present)
    dataset, skew = load_data(source), Skew(float(ratio), seed, float(present), mixed)
    rows, seen_rows = dataset.splits["test_unseen"], dataset.splits["test_seen"]
    if dataset.skew is not None:
        # The samples that an earlier skew left out are still there, in no split.
        rows = np.flatnonzero(np.isin(dataset.labels, dataset.unseen_classes))
    if dataset.skew is not None and dataset.skew.seen_present is not None:
        seen_rows = np.flatnonzero(np.isin(dataset.labels, dataset.seen_classes))
        seen_rows = np.setdiff1d(seen_rows, dataset.splits["train"])
    rows, seen_rows = (np.setdiff1d(each, dataset.examples) for each in (rows, seen_rows))
    if not len(rows) and not len(dataset.splits["unlabelled"]):
        raise InputError(f"{source} has no labelled samples of unseen classes to skew.")
    splits = dataset.splits.copy()
    splits["test_unseen"] = skew.thin(rows, dataset.labels)
    splits["test_seen"] = skew.thin_seen(seen_rows, dataset.labels)
    return save_data(replace(dataset, splits=splits, skew=skew, pooled=dataset.prepared), name=name)
