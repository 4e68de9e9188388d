"""The Task: all that a method may see."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from math import prod
from tempfile import TemporaryFile, gettempdir
from typing import Any, Literal

import numpy as np
import torch

from zslray.data.dataset import Floats, Indices, chunks
from zslray.data.files import check_room
from zslray.methods.schema import Schema

PoolKind = Literal["unseen", "mixed", "none"]


class Samples:
    """Some samples' features, read from a memory-mapped array only when indexed."""

    def __init__(
        self, features: Floats, rows: Indices, prepare: Callable[[Floats], Floats] = np.asarray
    ) -> None:
        self._features = features
        self._rows = rows
        self._prepare = prepare

    @classmethod
    def none(cls) -> "Samples":
        return cls(np.empty((0, 0), np.float32), np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, positions: slice | Indices) -> Floats:
        return self._prepare(self._features[self._rows[positions]])

    def subset(self, positions: Indices) -> "Samples":
        return Samples(self._features, self._rows[positions], self._prepare)

    def batches(self, device: torch.device) -> Iterator[torch.Tensor]:
        """Copies, in sizes that suit any number of samples."""
        shape = (len(self), *self[:0].shape[1:])
        return (torch.tensor(self[rows], device=device) for rows in chunks(shape))


def on_disk(shape: tuple[int, ...], dtype: type[np.generic], remedy: str) -> "np.memmap[Any, Any]":
    """An array in a file without a name, which even a killed process gives back."""
    size = np.dtype(dtype).itemsize * prod(shape)
    check_room(gettempdir(), size, f"set TMPDIR to a larger disk, or {remedy}")
    with TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def slices(count: int, size: int) -> Iterator[slice]:
    """So many rows, in runs of `size`."""
    return (slice(start, start + size) for start in range(0, count, size))


def distinct(features: Floats, labels: Iterable[object]) -> Indices:
    """The last of each example that is given again. Its copies would outweigh all the others."""
    pairs = zip(map(np.ndarray.tobytes, features), labels, strict=True)
    last = {pair: at for at, pair in enumerate(pairs)}
    return np.array(sorted(last.values()), np.int64)


@dataclass(frozen=True, eq=False)
class Task:
    """Labelled samples of seen classes, every class's vector, and a pool without labels."""

    schema: Schema
    train: Samples
    labels: Indices
    """[len(train)] positions in `schema.classes`."""
    class_vectors: Floats
    """[classes, attributes]"""
    attribute_embeddings: Floats | None
    pool: Samples
    """In a seeded order; empty when `pool_kind` is `none`."""
    pool_kind: PoolKind
    prior: Floats | None
    """The shares of `pool_classes`, or of the unseen classes alone, if they were given."""
    examples: Samples = field(default_factory=Samples.none)
    """A few more labelled samples, of any class. They are neither in the pool nor scored."""
    example_labels: Indices = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def pool_classes(self) -> slice:
        """The classes that the pool's samples may belong to."""
        everything = slice(0, len(self.schema.classes))
        return everything if self.pool_kind == "mixed" else self.schema.unseen

    @property
    def has_seen_shares(self) -> bool:
        """Whether `prior` also says how much of a mixed pool each seen class holds."""
        return self.prior is not None and len(self.prior) == len(self.schema.classes)

    def starting_prior(self, device: torch.device) -> torch.Tensor:
        """The given shares of the pool's classes. A class without one gets the average share."""
        count = len(self.schema.classes[self.pool_classes])
        if self.prior is None:
            return torch.full((count,), 1 / count, device=device)
        given = torch.tensor(self.prior, dtype=torch.float32, device=device)
        return torch.cat([given.mean().expand(count - len(given)), given]) * (len(given) / count)
