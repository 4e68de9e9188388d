"""An image file as a backbone sees it. This needs no torch, so any CPU can run ahead of a model."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from zslray.data.dataset import Floats, Source
from zslray.data.samples import ImageFile
from zslray.errors import InputError
from zslray.progress import progress

BATCH, CHECKED_AT_ONCE = 32, 256

# The last two are how libheif reports a file that is cut off or garbled.
DAMAGED = (OSError, ValueError, SyntaxError, Image.DecompressionBombError, EOFError, RuntimeError)
WHITES = (1, 2**8 - 1, 2**12 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)

register_heif_opener()


class Features(NamedTuple):
    pooled: Floats
    """[n, d]: each sample as a whole."""
    regions: Floats | None = None
    """[n, r, d] float16, each of length 1: a square grid, row by row. Only where asked for."""

    @property
    def finest(self) -> Floats:
        return self.pooled if self.regions is None else self.regions


@dataclass(frozen=True)
class Preprocessor:
    """Resizes an image, and keeps the centre `size` × `size`."""

    size: int = 224
    resize: int | None = None
    """The shorter side's length. A source that records none gets the whole centre square."""
    squash: bool = False
    """Whether the longer side gets that length too."""
    resample: int = Image.Resampling.BILINEAR

    @classmethod
    def of(cls, source: Source) -> Self:
        step = source.preprocessing.get("images", {})
        return cls(**{key: step[key] for key in cls.__dataclass_fields__ if key in step})

    def __call__(self, files: Sequence[ImageFile]) -> NDArray[np.uint8]:
        """[n, size, size, 3]: upright, in RGB, on white where transparent."""
        return np.stack([self.load(file) for file in files])

    def load(self, file: ImageFile) -> NDArray[np.uint8]:
        return self.fit(self.whole(file))

    def whole(self, file: ImageFile) -> Image.Image:
        try:
            with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as opened:
                # A large JPEG is decoded at a fraction of its size, still twice what is needed.
                opened.draft(None, (2 * (self.resize or self.size),) * 2)
                tags = dict(getattr(opened, "tag_v2", {}))
                return self._rgb(ImageOps.exif_transpose(opened), tags)
        except UnidentifiedImageError:
            cause = "not an image, or in a format that Pillow can't read"
        except DAMAGED as error:
            cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"{'An image' if isinstance(file, bytes) else file}: {cause}")

    def fit(self, image: Image.Image) -> NDArray[np.uint8]:
        square, resample = (self.size, self.size), Image.Resampling(self.resample)
        if self.resize is None:
            return np.array(ImageOps.fit(image, square, resample))
        width, height = image.size
        if not self.squash and max(width, height) > 10 * (short := min(width, height)):
            # A strip would grow to gigabytes, and only its middle is kept.
            image = ImageOps.fit(image, (min(width, 10 * short), min(height, 10 * short)))
        width, height = (
            self.resize if self.squash else int(self.resize * side / min(image.size))
            for side in image.size
        )
        left, top = (width - self.size) // 2, (height - self.size) // 2
        resized = image.resize((width, height), resample)
        return np.array(resized.crop((left, top, left + self.size, top + self.size)))

    def _rgb(self, image: Image.Image, tags: dict[int, Any]) -> Image.Image:
        bits = int(np.max(tags.get(ExifTags.Base.BitsPerSample, 8)))
        if image.mode.startswith(("I", "F")):
            # Pillow would clip deep greyscale to white instead of scaling it.
            grey = np.asarray(image, np.float32)
            if self.resize is None:
                white = 65535 if image.mode.startswith("I") else 1 if grey.max() <= 1 else 255
                grey = grey * (255 / white)
            else:
                grey = 255 * _brightness(np.asarray(image), bits, tags)
            image = Image.fromarray(grey.clip(0, 255).round().astype(np.uint8))
        elif self.resize and bits == 16 and 0 < np.asarray(image.convert("RGB")).max() < 16:
            raise ValueError(
                "its colours fill 12 bits of 16, and Pillow keeps 4. Save it in 8 bits"
            )
        if image.has_transparency_data:
            white_paper = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white_paper, image.convert("RGBA"))
        return image.convert("RGB")


def image_faults(files: Sequence[ImageFile]) -> dict[ImageFile, str]:
    """Decode every image, at the smallest size, and say what is wrong with those that fail."""
    faults: list[str] = []
    with ThreadPoolExecutor() as pool, progress("Checking images", len(files)) as update:
        for start in range(0, len(files), CHECKED_AT_ONCE):
            faults += pool.map(_fault, files[start : start + CHECKED_AT_ONCE])
            update(len(faults))
    return {file: fault for file, fault in zip(files, faults, strict=True) if fault}


def _fault(file: ImageFile) -> str:
    try:
        Preprocessor(1, 1).load(file)
    except InputError as error:
        return str(error)
    return ""


def _brightness(values: NDArray[Any], bits: int, tags: dict[int, Any]) -> Floats:
    """Deep greyscale from 0 to 1. White is the file's, or the least usual one that fits."""
    if (
        bits == 32
        and values.dtype.kind == "i"
        and np.max(tags.get(ExifTags.Base.SampleFormat, 1)) == 1
    ):
        values = values.view(np.uint32)  # Pillow takes all 32-bit integers for signed ones.
    known = values[np.isfinite(values)].astype(np.float64)
    low, high = (known.min(), known.max()) if known.size else (0, 0)
    # Filters overshoot a little, at both ends.
    slack = 1.25 if values.dtype.kind == "f" else 1
    white = 4095 if bits == 12 else next((each for each in WHITES if high <= slack * each), high)
    black = 0
    if low < high and (low < -high / 4 or (high < white / 17 and bits != 12)):
        black, white = min(low, 0), high
    grey: Floats = (np.nan_to_num(values.astype(np.float64), nan=black) - black) / (white - black)
    return 1 - grey if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else grey
