"""Finding image files, and checking that they can be read."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from zslray.data.encoders.pixels import Preprocessor
from zslray.data.limits import check_limit
from zslray.errors import InputError
from zslray.progress import progress

SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif"),
}
CHECK_BATCH = 256

log = logging.getLogger(__name__)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is the operating system's, not the user's."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def list_images(path: Path) -> list[Path]:
    """The file itself, or the images in and below a folder, sorted. Other files are counted."""
    files = list_files(path)
    if skipped := describe_skipped([] if path.is_file() else files):
        log.warning(f"{path}: {skipped} are skipped.")
    return [file for file in files if file == path or is_image(file)]


def is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def describe_skipped(files: Sequence[Path]) -> str:
    """How many of these are no images, by kind, if any."""
    kinds = Counter(
        file.suffix.lower() or "without a suffix" for file in files if not is_image(file)
    )
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(5))
    return f"{kinds.total():,} files that aren't images ({counts})" if kinds else ""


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


def check_images(paths: Sequence[str | Path]) -> None:
    """Decode every image, at the smallest size, and name all that fail."""
    faults: list[str] = []
    with ThreadPoolExecutor() as pool, progress("Checking images", len(paths)) as update:
        for start in range(0, len(paths), CHECK_BATCH):
            faults += filter(None, pool.map(_fault, paths[start : start + CHECK_BATCH]))
            update(min(start + CHECK_BATCH, len(paths)))
    if faults:
        heading = f"{len(faults)} of {len(paths)} images can't be read. Replace or remove them:"
        raise InputError("\n  ".join([heading, *faults]))


def _fault(path: str | Path) -> str | None:
    try:
        Preprocessor(1, 1).load(path)
    except InputError as error:
        return str(error)
    return None
