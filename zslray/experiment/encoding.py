"""From image files to the features that a model was trained on."""

from collections.abc import Callable, Iterator, Sequence

import torch

from zslray.data.dataset import Floats
from zslray.data.encoder import BATCH, ImageEncoder
from zslray.data.images import ImageFile
from zslray.methods.precision import product_dtype
from zslray.methods.task import Schema


def image_batches(schema: Schema) -> Callable[[Sequence[ImageFile]], Iterator[Floats]]:
    """Load the model's backbone, and return a function that encodes files a batch at a time."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    encoder = ImageEncoder(schema.source).to(device, product_dtype("auto", device))

    def encode(files: Sequence[ImageFile]) -> Iterator[Floats]:
        for start in range(0, len(files), BATCH):
            encoded = encoder.encode(files[start : start + BATCH])
            yield encoded.pooled if len(schema.feature_shape) == 1 else encoded.regions

    return encode
