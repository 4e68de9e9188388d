"""An image file as a backbone sees it. This needs no torch, so any CPU can run ahead of a model."""

import io
import logging
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from zslray.data.dataset import Floats, Source
from zslray.data.samples import ImageFile
from zslray.errors import InputError
from zslray.progress import progress

try:
    import pillow_heif
except ModuleNotFoundError:
    pillow_heif = None  # type: ignore[assignment]
else:
    pillow_heif.register_heif_opener()

BATCH, CHECKED_AT_ONCE = 32, 256

DAMAGED: tuple[type[Exception], ...] = (OSError, ValueError, Image.DecompressionBombError)
DAMAGED += (SyntaxError, TypeError, struct.error)  # From Pillow, for a garbled header.
DAMAGED += (EOFError, RuntimeError)  # From libheif.
WHITES = (1, 2**8 - 1, 2**12 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
HEIC = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
GEO_TAGS = {33550, 33922, 34264, 34735}
TURNS = dict(enumerate(map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), 2))
"""By EXIF's orientation."""

SCALED = (
    "have over 8 bits, and don't say what white is. Each is scaled by its own brightest value, so "
    "a dark one may look like a bright one. If brightness matters, save all in 8 bits on one scale"
)
INFRARED = "are GeoTIFFs whose fourth band is no mask, but perhaps infrared. It is left out"
VEILED = (
    "are partly transparent in most places, and are put on white. If their fourth band is "
    "infrared or the like, save them with red, green and blue alone"
)

log = logging.getLogger(__name__)


class Features(NamedTuple):
    pooled: Floats
    """[n, d]: each sample as a whole."""
    regions: Floats | None = None
    """[n, r, d] float16, each of length 1: a square grid, row by row. Only where asked for."""

    @property
    def finest(self) -> Floats:
        return self.pooled if self.regions is None else self.regions


class Decoded(NamedTuple):
    image: Image.Image | None
    doubt: str = ""
    """What the user should hear of a picture that can be read in several ways."""
    fault: str = ""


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
        if (decoded := self.decode(file)).image is None:
            raise InputError(decoded.fault)
        return decoded.image

    def decode(self, file: ImageFile) -> Decoded:
        name = "An image" if isinstance(file, bytes) else file
        try:
            with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as opened:
                # A large JPEG is decoded at a fraction of its size, still twice what is needed.
                opened.draft(None, (2 * (self.resize or self.size),) * 2)
                tags = dict(getattr(opened, "tag_v2", {}))
                return self._rgb(upright(opened), tags)
        except UnidentifiedImageError:
            cause = "not an image, or in a format that Pillow can't read"
            if pillow_heif is None and _start(file)[4:].startswith(HEIC):
                # Nothing is wrong with the sample, so it must not be skipped.
                raise InputError(
                    f"{name} needs the heic extra. In zslray's folder: pip install '.[heic]'"
                ) from None
        except DAMAGED as error:
            cause = getattr(error, "strerror", None) or str(error)
        return Decoded(None, fault=f"{name}: {cause}")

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

    def _rgb(self, image: Image.Image, tags: dict[int, Any]) -> Decoded:
        bits, doubt = int(np.max(tags.get(ExifTags.Base.BitsPerSample, 8))), ""
        if image.mode.startswith(("I", "F")):
            # Pillow would clip deep greyscale to white instead of scaling it.
            grey = np.asarray(image, np.float32)
            if self.resize is None:
                white = 65535 if image.mode.startswith("I") else 1 if grey.max() <= 1 else 255
                grey = grey * (255 / white)
            else:
                brightness, is_guessed = _brightness(np.asarray(image), bits, tags)
                grey, doubt = 255 * brightness, SCALED * is_guessed
            image = Image.fromarray(grey.clip(0, 255).round().astype(np.uint8))
        elif self.resize and bits == 16 and 0 < np.asarray(image.convert("RGB")).max() < 16:
            raise ValueError(
                "its colours fill 12 bits of 16, and Pillow keeps 4. Save it in 8 bits"
            )
        elif image.mode == "RGBA" and _is_no_mask(image.getchannel("A")):
            doubt = INFRARED if GEO_TAGS & tags.keys() else VEILED
            image = image.convert("RGB") if GEO_TAGS & tags.keys() else image
        if image.has_transparency_data:
            white_paper = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white_paper, image.convert("RGBA"))
        return Decoded(image.convert("RGB"), doubt)


def upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the other tags, and fails on one of a wrong type."""
    image.load()
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image.copy() if turn is None else image.transpose(turn)


def image_faults(files: Sequence[ImageFile]) -> dict[ImageFile, str]:
    """Decode every image, at the smallest size, and say what is wrong with those that fail."""
    found: list[Decoded] = []
    with ThreadPoolExecutor() as pool, progress("Checking images", len(files)) as update:
        for start in range(0, len(files), CHECKED_AT_ONCE):
            found += pool.map(_checked, files[start : start + CHECKED_AT_ONCE])
            update(len(found))
    for doubt in sorted({each.doubt for each in found} - {""}):
        own = [file for file, each in zip(files, found, strict=True) if each.doubt == doubt]
        example = "" if isinstance(own[0], bytes) else f", such as {own[0]},"
        log.warning("%s", f"{len(own):,} pictures{example} {doubt}.")
    return {file: each.fault for file, each in zip(files, found, strict=True) if each.fault}


def _checked(file: ImageFile) -> Decoded:
    return Preprocessor(1, 1).decode(file)._replace(image=None)


def _start(file: ImageFile) -> bytes:
    with io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as stream:
        return stream.read(12)


def _is_no_mask(band: Image.Image) -> bool:
    """A mask is clear or opaque but for its edges, or else is one even veil."""
    counts = band.histogram()
    return sum(counts[1:-1]) > sum(counts) / 2 and max(counts) < sum(counts)


def _brightness(values: NDArray[Any], bits: int, tags: dict[int, Any]) -> tuple[Floats, bool]:
    """Deep greyscale from 0 to 1, and whether white had to be taken from the values themselves."""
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
    is_inverse = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    full = 1 if values.dtype.kind == "f" else 4095 if bits == 12 else np.iinfo(values.dtype).max
    return 1 - grey if is_inverse else grey, bool(high and (black, white) != (0, full))
