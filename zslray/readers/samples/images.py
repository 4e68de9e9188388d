"""Pictures and documents among a folder's files, in a table's cells, and in Python."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from zslray.readers.files import PICTURES, is_document, is_image, list_files

log = logging.getLogger(__name__)


def list_images(path: Path) -> list[Path]:
    """The file itself, or the images in and below a folder, sorted."""
    return of_kind(path, list_files(path))


def of_kind(path: Path, files: list[Path], documents: bool = False) -> list[Path]:
    """The pictures or the documents among a folder's files. The others are counted."""
    if files == [path]:
        return files
    if skipped := describe_skipped(files, documents):
        log.warning(f"{path}: {skipped} are skipped.")
    return list(filter(is_document if documents else is_image, files))


def path_in(cell: str) -> str:
    """The picture's path that a cell or a line holds, perhaps before a class's number, or ""."""
    path = re.sub(r" \d+$", "", cell.strip()).strip('"').replace("\\", "/")
    return path if os.path.splitext(path)[1].lower() in PICTURES else ""  # noqa: PTH122


def content_of(image: Image.Image) -> bytes:
    """An open image as a file would hold it, upright and without loss."""
    kind = "TIFF" if image.mode in ("CMYK", "YCbCr", "LAB", "I", "F") else "PNG"
    ImageOps.exif_transpose(image).save(file := BytesIO(), kind, compress_level=1)
    return file.getvalue()


def describe_skipped(files: Sequence[Path], documents: bool = False) -> str:
    """How many of these are of another kind, by suffix, if any."""
    fits, kind = (is_document, "documents") if documents else (is_image, "images")
    kinds = Counter(file.suffix.lower() or "without a suffix" for file in files if not fits(file))
    counts = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds.most_common(5))
    return f"{kinds.total():,} files that aren't {kind} ({counts})" if kinds else ""
