"""Finding pictures and documents."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from zslray.data.limits import check_limit
from zslray.errors import InputError

SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif"),
}
DOCUMENTS = (".txt", ".text", ".md", ".rst")

log = logging.getLogger(__name__)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is the operating system's, not the user's."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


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


def is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def are_documents(documents: int, pictures: int) -> bool:
    """Pictures come with captions and read-me files, and documents with a logo or two."""
    return documents > 10 * pictures


def is_document(file: Path) -> bool:
    return file.suffix.lower() in DOCUMENTS


def path_in(cell: str) -> str:
    """The picture's path that a cell or a line holds, perhaps before a class's number, or ""."""
    path = re.sub(r" \d+$", "", cell.strip()).strip('"').replace("\\", "/")
    return path if os.path.splitext(path)[1].lower() in SUFFIXES else ""  # noqa: PTH122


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


def list_files(path: Path) -> list[Path]:
    """The file itself, or the user's files in and below a folder, sorted."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file():
        return [path]
    found: list[Path] = []
    visited = set()
    for parent, folders, files in os.walk(path, followlinks=True):
        # Links are followed, but not round in circles.
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [Path(parent, name) for name in files if not is_hidden(name)]
        check_limit(path, "samples", len(found))
    return sorted(found)
