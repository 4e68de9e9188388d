"""A user's samples as a model takes them. Many pictures are encoded on Ray."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from zslray.data.dataset import Source, chunks
from zslray.data.samples import NONE, ImageFile, SampleTable
from zslray.encoders.encode import Batches, Encoded, Runner, encode, run_here
from zslray.encoders.pixels import Features
from zslray.errors import InputError, suggest
from zslray.methods.schema import Schema

FOR_CLUSTER = 500
"""New pictures from which they are sent to the cluster at RAY_ADDRESS."""
FOR_RAY = 5000
"""New pictures from which it pays to start a Ray on this machine."""
BATCHES_PER_ENCODER = 16
"""Fewer would not repay the seconds that an encoder takes to start."""

log = logging.getLogger(__name__)


def read_inputs(
    samples: SampleTable,
    schema: Schema,
    skip_bad: bool = False,
    text: Collection[str] = (),
    run: Runner | None = None,
) -> Encoded:
    """Check against the model, and encode. Whoever reports on the whole job calls `warn`."""
    source, shape = schema.source, schema.feature_shape
    if text and not samples.texts:
        raise InputError("--text names columns of text, and this model takes none.")
    if samples.pictures and source.backbone:
        run = run or run_anywhere
        return encode(samples, source, regions=len(shape) > 1, skip_bad=skip_bad, run=run)
    if not samples.texts and np.shape(samples.numbers)[1:] != shape:  # type: ignore[arg-type]
        held = "pictures" if samples.numbers is None else f"the shape {samples.numbers.shape}"
        raise InputError(f"{samples.title} has {held}. Give {_takes(schema)}.")
    encoded = encode(samples, source, skip_bad=skip_bad)
    # Batches are sized by their scores too: a model may have far more classes than features.
    size = (*shape[:-1], max(shape[-1], len(schema.classes)))
    parts = (Features(rows[at]) for rows in encoded.batches for at in chunks((len(rows), *size)))
    return replace(encoded, parts=parts)


def run_anywhere(
    source: Source, batches: Sequence[Sequence[ImageFile]], regions: bool, gpus: float | None = None
) -> Batches:
    """For `encode`: in this process or on Ray, whichever is quicker. `gpus` insists on Ray.

    The pictures and the model are sent along, so the nodes need neither on disk.
    """
    least = 1 if gpus is not None else FOR_CLUSTER if os.environ.get("RAY_ADDRESS") else FOR_RAY
    if sum(map(len, batches)) < least:
        return run_here(source, batches, regions)
    from zslray.encoders.images import ImageEncoder
    from zslray.runtime.data_jobs import map_on_ray

    def read(batch: Sequence[ImageFile]) -> list[bytes]:
        return [file if isinstance(file, bytes) else Path(file).read_bytes() for file in batch]

    def name(batch: Sequence[ImageFile]) -> str:
        return (
            "A batch" if isinstance(batch[0], bytes) else f"The batch that starts with {batch[0]}"
        )

    work = partial(ImageEncoder.run, ImageEncoder(source), regions=regions)
    items = [[f if isinstance(f, bytes) else Path(f).absolute() for f in b] for b in batches]
    return map_on_ray(
        work, items, gpus=gpus, least=BATCHES_PER_ENCODER, fetch=read, in_order=True, name=name
    )


def mention_added(classes: Sequence[str], listed: Sequence[str], by: str = "examples") -> None:
    """A misspelt label is a new class too, and the user should hear of it."""
    for name in [name for name in classes[len(listed) :] if name != NONE][:5]:
        hint = suggest(name, listed)
        log.warning("The %s add the class %r. %s", by, name, hint * hint.endswith("?"))


def _takes(schema: Schema) -> str:
    kinds = ["images"] if schema.source.backbone else []
    kinds += ["a feature table"] if len(schema.feature_shape) == 1 else []
    shape = ", ".join(map(str, schema.feature_shape))
    return " or ".join([*kinds, f"a .npy array of shape (n, {shape})"])
