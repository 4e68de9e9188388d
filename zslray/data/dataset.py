"""The Dataset: what every reader produces and every run starts from."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]
Split = Literal["train", "test_seen", "test_unseen", "unlabelled"]

UNLABELLED = -1


class Source(BaseModel):
    """Where features and class vectors came from, so that a model can make more of them."""

    model_config = ConfigDict(frozen=True)

    backbone: str | None = None
    revision: str | None = None
    preprocessing: dict[str, Any] = {}
    columns: tuple[str, ...] | None = None
    text_encoder: str | None = None


@dataclass(frozen=True)
class Skew:
    """Class sizes that fall geometrically by `ratio`, in an order drawn from `seed`."""

    ratio: float
    seed: int

    def thin(self, rows: Indices, labels: Indices) -> Indices:
        """The rows that remain, given every sample's label."""
        random = np.random.default_rng(self.seed)
        classes = random.permutation(np.unique(labels[rows]))
        members = [random.permutation(rows[labels[rows] == label]) for label in classes]
        largest = np.median([len(group) for group in members])
        sizes = np.geomspace(largest, largest / self.ratio, len(classes)).round().clip(min=1)
        kept = [group[: int(size)] for group, size in zip(members, sizes, strict=True)]
        return np.sort(np.concatenate(kept))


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
    """The rows of each of the four splits; any but `train` may be empty."""
    attribute_names: tuple[str, ...]
    pooled: Floats | None = None
    """[n, d] float32"""
    regions: Floats | None = None
    """[n, r, d] float16"""
    validation_classes: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """Seen classes that play the unseen ones in a search."""
    attribute_embeddings: Floats | None = None
    """[a, e]"""
    image_paths: tuple[str, ...] | None = None
    source: Source = field(default_factory=Source)
    origin: dict[str, str] = field(default_factory=dict)
    """The reader and the names of the files that it read."""
    skew: Skew | None = None
    """How the unseen test samples were thinned. Validation pools are thinned likewise."""

    @property
    def seen_classes(self) -> Indices:
        return np.setdiff1d(np.arange(len(self.class_names)), self.unseen_classes)
