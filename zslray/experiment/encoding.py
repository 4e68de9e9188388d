"""A batch of pictures to features, on the best device of this process."""

from collections.abc import Callable, Iterator, Sequence

from zslray.data.dataset import Floats
from zslray.encoders.images import BATCH, Encoded, ImageEncoder
from zslray.encoders.pixels import ImageFile
from zslray.experiment.hardware import best_device
from zslray.methods.precision import product_dtype
from zslray.methods.schema import Schema


def encode_batch(encoder: ImageEncoder, files: Sequence[ImageFile], regions: bool) -> Encoded:
    device = best_device()
    return encoder.to(device, product_dtype("auto", device)).encode(files, regions)


def image_batches(schema: Schema) -> Callable[[Sequence[ImageFile]], Iterator[Floats]]:
    """For a served model, which has no cache: its backbone, giving what the model takes."""
    encoder, regions = ImageEncoder(schema.source), len(schema.feature_shape) > 1

    def encode(files: Sequence[ImageFile]) -> Iterator[Floats]:
        for start in range(0, len(files), BATCH):
            yield encode_batch(encoder, files[start : start + BATCH], regions).finest

    return encode
