"""Holding samples out, and standardising a table on the rest."""

import numpy as np

from zslray.data.dataset import Floats, Indices, Source, chunks

HELD_OUT_EVERY = 5


def hold_out(rows: Indices, labels: Indices, seed: int) -> tuple[Indices, Indices]:
    """Four fifths of each class's rows and the remaining fifth, given every sample's label."""
    rows, places = places_in_class(rows, labels, seed)
    held = (places + 1) % HELD_OUT_EVERY == 0
    return np.sort(rows[~held]), np.sort(rows[held])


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
    offsets, factors = (
        np.array(source.preprocessing["features"][k]) for k in ("offsets", "factors")
    )
    units = np.divide(1, factors, out=np.zeros_like(factors), where=factors != 0)
    raw = rescaling(source, "features", offsets + means * units, spreads * units)
    return raw, rescaling(Source(), "features", means, spreads)
