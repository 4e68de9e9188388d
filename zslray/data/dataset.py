"""The Dataset: what every reader produces and every run starts from."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from math import prod
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from zslray.data.names import fold
from zslray.errors import InputError

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]
Split = Literal["train", "test_seen", "test_unseen", "unlabelled"]

SPLITS: tuple[Split, ...] = get_args(Split)
ARRAYS = ("class_vectors", "attribute_embeddings", "pooled", "regions", "pixels")
UNLABELLED = -1
CHUNK_NUMBERS = 1 << 23
MOST_OFFSET = 100
"""In deviations: a column that lies further from 0 needs float64 to keep its differences."""


def chunks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Runs of rows small enough that a pass over an array of any size needs little memory."""
    size = max(1, CHUNK_NUMBERS // max(1, prod(shape[1:])))
    return (slice(start, min(start + size, shape[0])) for start in range(0, shape[0], size))


def not_finite(array: Floats) -> list[int]:
    """The rows that hold NaN or infinity."""
    within = tuple(range(1, array.ndim))
    finite = [np.isfinite(array[rows]).all(within) for rows in chunks(array.shape)]
    return list(np.flatnonzero(~np.concatenate(finite)).tolist())


def numbered(kind: str, count: int) -> tuple[str, ...]:
    """Names for things that a file leaves unnamed."""
    return tuple(f"{kind}_{number}" for number in range(1, count + 1))


def unit_regions(regions: Floats) -> Floats:
    """[n, r, d] regions as they are stored: float16, each of length 1 (or 0)."""
    lengths = np.linalg.norm(regions, axis=-1, keepdims=True)
    stored: Floats = (regions / lengths.clip(min=1e-12)).astype(np.float16)
    return stored


class Source(BaseModel):
    """Where features and class vectors came from, so that a model can make more of them."""

    model_config = ConfigDict(frozen=True)

    backbone: str | None = None
    revision: str | None = None
    preprocessing: dict[str, Any] = {}
    columns: tuple[str, ...] | None = None
    text_encoder: str | None = None

    def prepare(self, features: Floats) -> Floats:
        """Raw [n, d] feature rows as methods get them: a table's are standardised."""
        return self._rescale("features", features)

    def restore(self, prepared: Floats) -> Floats:
        """The inverse of `prepare`. A column that was constant in training gets that constant."""
        if (step := self.preprocessing.get("features")) is None:
            return prepared
        offsets, spreads = self.units()
        fits = np.abs(offsets * step["factors"]).max() <= MOST_OFFSET and _fit_float32(
            offsets, spreads
        )
        raw = np.empty(prepared.shape, np.float32 if fits else np.float64)
        for rows in chunks(raw.shape):
            raw[rows] = prepared[rows] * spreads + offsets
        return raw

    def units(self) -> tuple[Floats, Floats]:
        """The mean and the deviation that each of a table's columns was standardised with."""
        step = self.preprocessing["features"]
        offsets, factors = np.array(step["offsets"]), np.array(step["factors"])
        return offsets, np.divide(1, factors, out=np.zeros_like(factors), where=factors != 0)

    def prepare_attributes(self, class_vectors: Floats) -> Floats:
        """Raw attribute rows as the data set holds them: mixed units are put on one scale."""
        return self._rescale("attributes", class_vectors)

    def _rescale(self, key: str, rows: Floats) -> Floats:
        if (step := self.preprocessing.get(key)) is None:
            return rows
        # In float64, so that a small spread around a large mean survives.
        scaled: Floats = np.asarray(rows, np.float64) - step["offsets"]
        scaled *= step["factors"]
        return scaled.astype(np.float32)


def _fit_float32(*arrays: Floats) -> bool:
    sizes = np.abs(np.concatenate(arrays))
    return bool(((sizes == 0) | (sizes > 1e-30)).all() and sizes.max() < 1e30)


@dataclass(frozen=True)
class Finding:
    """How a column, a row or a whole file was taken, where it is not plain data."""

    file: str
    column: str | None
    row: int | None
    role: str
    reason: str

    def __str__(self) -> str:
        column = None if self.column is None else f"column {self.column!r}"
        place = ", ".join(
            filter(None, (self.file, column, f"row {self.row}" if self.row else None))
        )
        return f"{place}: {self.role}" + (f" ({self.reason})." if self.reason else ".")


class Prepared(NamedTuple):
    """Pooled features that have been through their source's `prepare`."""

    rows: Floats


class _Pooled:
    """A field that is read in the user's own units, and held as methods get it."""

    def __get__(self, dataset: "Dataset | None", owner: type) -> Floats | None:
        if dataset is None or dataset.prepared is None:
            return None
        if "_raw" not in vars(dataset):
            vars(dataset)["_raw"] = dataset.source.restore(dataset.prepared.rows)
        raw: Floats = vars(dataset)["_raw"]
        return raw

    def __set__(self, dataset: "Dataset", value: Floats | Prepared | None) -> None:
        if value is not None:
            vars(dataset)["prepared" if isinstance(value, Prepared) else "_raw"] = value


@dataclass(frozen=True)
class Skew:
    """Class sizes that fall geometrically by `ratio`, in an order drawn from `seed`."""

    ratio: float
    seed: int
    present: float = 1.0
    """The share of the unseen classes that keep any sample."""
    seen_present: float | None = None
    """The share of the seen classes that keep their held-out samples, in a pool that is mixed."""

    def thin(self, rows: Indices, labels: Indices) -> Indices:
        """The rows of unseen classes that remain, given every sample's label."""
        if not len(rows):
            return rows
        random, ordered = np.random.default_rng(self.seed), np.argsort(labels[rows], kind="stable")
        groups = np.split(rows[ordered], np.flatnonzero(np.diff(labels[rows[ordered]])) + 1)
        members = [random.permutation(groups[at]) for at in random.permutation(len(groups))]
        largest = np.median([len(group) for group in members])
        count = max(1, round(self.present * len(members)))
        sizes = np.geomspace(largest, largest / self.ratio, count).round().clip(min=1)
        kept = [group[: int(size)] for group, size in zip(members, sizes, strict=False)]
        return np.sort(np.concatenate(kept))

    def thin_seen(self, rows: Indices, labels: Indices) -> Indices:
        """The held-out rows of seen classes that remain."""
        classes = np.random.default_rng(self.seed).permutation(np.unique(labels[rows]))
        share = 1 if self.seen_present is None else self.seen_present
        return rows[np.isin(labels[rows], classes[: round(share * len(classes))])]

    def stated(self) -> dict[str, Any]:
        """The fields that differ from their defaults, so that new fields change no fingerprint."""
        return {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Samples, classes and splits. Shapes: n samples, c classes, a attributes."""

    class_names: tuple[str, ...]
    class_vectors: Floats
    """[c, a]"""
    unseen_classes: Indices
    labels: Indices
    """[n] class numbers, or UNLABELLED."""
    splits: dict[Split, Indices]
    """The rows of each of the four splits; `train` is empty only without seen classes."""
    attribute_names: tuple[str, ...]
    pooled: _Pooled = _Pooled()
    """[n, d] as a model takes them: a table's columns in their own units."""
    regions: Floats | None = None
    """[n, r, d] float16, each region of length 1."""
    pixels: NDArray[Any] | None = None
    """[n, side, side, 3] uint8, in place of features: the images that `finetune` sends out."""
    validation_classes: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """Seen classes that play the unseen ones in a search."""
    examples: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """Labelled rows in no split, of any class. Every run gets them, and no class becomes seen."""
    attribute_embeddings: Floats | None = None
    """[a, e]"""
    image_paths: tuple[str, ...] | None = None
    ids: tuple[str, ...] | None = None
    """What the imported table calls each sample."""
    source: Source = field(default_factory=Source)
    origin: dict[str, str] = field(default_factory=dict)
    """The reader and the names of the files that it read."""
    skew: Skew | None = None
    """How the unseen test samples were thinned. Validation pools are thinned likewise."""
    understood: tuple[Finding, ...] = ()
    """How its tables were read. This is not stored."""

    def __post_init__(self) -> None:
        """Check all that can be checked without reading the features."""
        splits = {name: np.sort(np.asarray(self.splits.get(name, ()), np.int64)) for name in SPLITS}
        object.__setattr__(self, "splits", splits)
        for name in ("unseen_classes", "validation_classes", "examples"):
            object.__setattr__(self, name, np.unique(getattr(self, name)).astype(np.int64))
        self._check_shapes()
        self._check_splits()

    @cached_property
    def prepared(self) -> Prepared | None:
        """The float32 pooled features that are stored, and that methods get."""
        raw = vars(self).get("_raw")
        return None if raw is None else Prepared(self.source.prepare(raw))

    @property
    def seen_classes(self) -> Indices:
        return np.setdiff1d(np.arange(len(self.class_names)), self.unseen_classes)

    @property
    def arrays(self) -> dict[str, Floats]:
        """The arrays of real numbers that this data set has, as they are stored, by field name."""
        pooled = self.prepared.rows if self.prepared else None
        held = {name: pooled if name == "pooled" else getattr(self, name) for name in ARRAYS}
        return {name: array for name, array in held.items() if array is not None}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides a run's result: not of paths, ids or names' spelling."""
        numbers: dict[str, NDArray[Any]] = {
            "labels": self.labels.astype(np.int64),
            "unseen": self.unseen_classes,
            "validation": self.validation_classes,
            **{str(split): rows for split, rows in self.splits.items()},
            **({"examples": self.examples} if len(self.examples) else {}),
            **self.arrays,
        }
        header = [
            [fold(name) for name in (*self.class_names, *self.attribute_names)],
            self.source.model_dump(mode="json", exclude_defaults=True),
            self.skew and self.skew.stated(),
            [(name, array.dtype.str, array.shape) for name, array in numbers.items()],
        ]
        digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
        for array in numbers.values():
            for rows in chunks(array.shape):
                digest.update(np.ascontiguousarray(array[rows]).data)
        return digest.hexdigest()[:32]

    def check_finite(self) -> None:
        """Read every array, and refuse a value that is missing or infinite."""
        for name, array in self.arrays.items():
            if rows := not_finite(array):
                what = "features" if name in ("pooled", "regions") else name.replace("_", " ")
                raise InputError(
                    f"The {what} are not finite: number {rows[0] + 1} of {len(array)} holds NaN or "
                    "infinity. Mend it or leave it out."
                )

    def _check_shapes(self) -> None:
        samples, classes = len(self.labels), len(self.class_names)
        attributes = len(self.attribute_names)
        if self.prepared is None and self.regions is None and self.pixels is None:
            raise InputError("A data set needs pooled features, region features or both.")
        expected = {
            "class_vectors": (classes, attributes),
            "attribute_embeddings": (attributes, "e"),
            "pooled": (samples, "d"),
            "regions": (samples, "r", "d"),
            "pixels": (samples, "side", "side", 3),
        }
        for name, array in self.arrays.items():
            shape = expected[name]
            fits = all(
                size > 0 and (isinstance(wanted, str) or size == wanted)
                for size, wanted in zip(array.shape, shape, strict=False)
            )
            if array.ndim != len(shape) or not fits:
                raise InputError(
                    f"With {samples} labels, {classes} classes and {attributes} attributes, {name} "
                    f"needs the shape ({', '.join(map(str, shape))}), not {array.shape}."
                )
        for what, own in (("image paths", self.image_paths), ("ids", self.ids)):
            if own is not None and len(own) != samples:
                raise InputError(f"There are {len(own)} {what} for {samples} labels.")
        for name, count in Counter(self.class_names).most_common(1):
            if count > 1:
                raise InputError(f"{count} classes are named {name!r}. Give each its own name.")

    def _check_splits(self) -> None:
        _check_range("The labels", self.labels, UNLABELLED, len(self.class_names))
        _check_range("The unseen classes", self.unseen_classes, 0, len(self.class_names))
        owners = np.full(len(self.labels), -1)
        for number, (split, rows) in enumerate(self.splits.items()):
            _check_range(f"The rows of {split}", rows, 0, len(self.labels))
            if len(shared := rows[owners[rows] >= 0]):
                raise InputError(
                    f"Sample {shared[0] + 1} is in both {SPLITS[owners[shared[0]]]} and {split} "
                    f"({len(shared)} in all). A test sample can't be used for training."
                )
            if len(repeated := rows[1:][np.diff(rows) == 0]):
                raise InputError(f"Sample {repeated[0] + 1} is listed twice in {split}.")
            owners[rows] = number
            if ((self.labels[rows] == UNLABELLED) != (split == "unlabelled")).any():
                raise InputError(
                    "The unlabelled split, and no other, holds samples without labels."
                )

        _check_range("The examples", self.examples, 0, len(self.labels))
        if (owners[self.examples] >= 0).any() or (self.labels[self.examples] == UNLABELLED).any():
            raise InputError("An example needs a label, and can't be in a split as well.")

        train, test_seen, test_unseen = (self.labels[self.splits[split]] for split in SPLITS[:3])
        seen, unseen = self.seen_classes, self.unseen_classes
        if not len(unseen):
            raise InputError("A data set needs unseen classes.")
        faults = {
            "is among the unseen classes, yet has training samples": np.intersect1d(train, unseen),
            "is unseen, yet has samples in test_seen": np.intersect1d(test_seen, unseen),
            "is seen, yet has samples in test_unseen": np.intersect1d(test_unseen, seen),
            "is seen, yet has no training sample": np.setdiff1d(seen, train),
        }
        for fault, classes in faults.items():
            if len(classes):
                raise InputError(f"The class {self.class_names[classes[0]]!r} {fault}.")
        if not np.isin(self.validation_classes, seen).all():
            raise InputError("The validation classes must be seen classes.")


def _check_range(what: str, numbers: Indices, first: int, end: int) -> None:
    if len(outside := numbers[(numbers < first) | (numbers >= end)]):
        raise InputError(f"{what} hold {outside[0]}, out of the range {first} to {end - 1}.")
