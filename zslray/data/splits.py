"""Holding samples out, and standardising a table on the rest."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from zslray.data.dataset import Floats, Indices, Source, chunks

HELD_OUT_EVERY = 5


def hold_out(
    rows: Indices, labels: Indices, seed: int, contents: Indices | None = None
) -> tuple[Indices, Indices]:
    """Four fifths of each class's rows and the remaining fifth, given every sample's label.

    Samples with equal `contents` count as one, and stay together.
    """
    rows, places = places_in_class(rows, labels, seed)
    keys = rows if contents is None else contents[rows]
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    leads = firsts[groups] == np.arange(len(rows))
    before = np.cumsum(leads) - leads
    places = (before - before[np.arange(len(rows)) - places])[firsts[groups]]
    held = (places + 1) % HELD_OUT_EVERY == 0
    # A class that has only copies of other classes' samples still needs some to train on.
    held &= ~np.isin(groups, groups[~np.isin(labels[rows], labels[rows[~held]])])
    return np.sort(rows[~held]), np.sort(rows[held])


def contents_of(blocks: Iterable[Iterable[Any]]) -> Indices:
    """A number for each sample, which its copies share. A block has a text or a row for each."""
    keys: list[int] = []
    for block in blocks:
        own = [hash(row if isinstance(row, str) else row.tobytes()) for row in block]
        keys = list(map(hash, zip(keys, own, strict=True))) if keys else own
        if len(set(keys)) == len(keys):
            break
    return np.array(keys, np.int64)


def places_in_class(rows: Indices, labels: Indices, seed: int) -> tuple[Indices, Indices]:
    """The rows by class and shuffled within it, and each one's place in its class."""
    rows = np.random.default_rng(seed).permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return rows, np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])


def rescaling(source: Source, key: str, offsets: Floats, spreads: Floats) -> Source:
    """The source with a step that shifts and scales columns. A constant column becomes 0."""
    varies = spreads > 1e-12 * np.abs(offsets)
    factors = np.divide(1, spreads, out=np.zeros_like(spreads), where=varies)
    step = {"offsets": offsets.tolist(), "factors": factors.tolist()}
    return source.model_copy(update={"preprocessing": source.preprocessing | {key: step}})


def moments(features: Floats, rows: Indices, width: int) -> tuple[Floats, Floats]:
    """Each column's mean and deviation over these rows. The whole table has `width` columns."""
    # The order of these sums decides their last bits, which are in every fingerprint.
    parts = [features.take(rows[part], 0) for part in chunks((len(rows), width))]
    means = np.sum([part.sum(0, np.float64) for part in parts], 0) / len(rows)
    with np.errstate(over="ignore"):
        squares = np.sum([np.square(part - means).sum(0) for part in parts], 0)
    return means, np.sqrt(squares / len(rows))


def restandardised(source: Source, prepared: Floats, rows: Indices) -> tuple[Source, Source]:
    """Sources that standardise a table over these rows alone: from raw rows, and from prepared."""
    means, spreads = moments(prepared, rows, prepared.shape[1])
    offsets, units = source.units()
    raw = rescaling(source, "features", offsets + means * units, spreads * units)
    return raw, rescaling(Source(), "features", means, spreads)
