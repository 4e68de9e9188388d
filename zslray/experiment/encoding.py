"""From image files to the features that a model was trained on."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch

from zslray.data.dataset import Floats
from zslray.data.encoders.cache import FeatureCache, Kind
from zslray.data.encoders.images import BATCH, ImageEncoder
from zslray.data.encoders.pixels import ImageFile
from zslray.data.samples.images import check_images
from zslray.methods.precision import product_dtype
from zslray.methods.task import Schema


def image_batches(schema: Schema) -> Callable[[Sequence[ImageFile]], Iterator[Floats]]:
    """Load the model's backbone, and return a function that encodes files a batch at a time."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    encoder = ImageEncoder(schema.source).to(device, product_dtype("auto", device))

    def encode(files: Sequence[ImageFile]) -> Iterator[Floats]:
        for start in range(0, len(files), BATCH):
            yield getattr(encoder.encode(files[start : start + BATCH]), _kind(schema))

    return encode


def cached_batches(schema: Schema, files: Sequence[Path], home: Path) -> Iterator[Floats]:
    """The same batches, with only new images checked and encoded. With none, no model is loaded."""
    known, kind = FeatureCache(home, schema.source), _kind(schema)
    check_images(known.missing(files, kind))
    encoder = cache(lambda: image_batches(schema))

    def features(batch: Sequence[Path]) -> Floats:
        rows = known.get(batch, kind)
        if new := {at: file for at, file in enumerate(batch) if at not in rows}:
            (encoded,) = encoder()([*new.values()])
            known.put([*new.values()], kind, encoded)
            rows.update(zip(new, encoded, strict=True))
        return np.stack([rows[at] for at in range(len(batch))])

    return (features(files[start : start + BATCH]) for start in range(0, len(files), BATCH))


def _kind(schema: Schema) -> Kind:
    return "pooled" if len(schema.feature_shape) == 1 else "regions"
