"""Users' files: their kinds by suffix, their text, and the one walker of folders."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from charset_normalizer import from_bytes
from pyarrow import fs

from zslray.data.limits import check_limit
from zslray.errors import InputError
from zslray.storage import Folder, user_path

PICTURES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif"),
)
DOCUMENTS = (".txt", ".text", ".md", ".rst")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
JSON_LINES = (".jsonl", ".ndjson")
RECORDS = (".json", ".yaml", ".yml", *JSON_LINES)
TABLES = (".csv", ".tsv", ".json", ".npy", *PARQUET, *WORKBOOKS, *JSON_LINES)
"""A file that is named is read whatever its suffix. These are taken for tables unasked."""
SYSTEM: tuple[str, ...] = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")
SYSTEM += ("lost+found", "$RECYCLE.BIN", "System Volume Information")
# Only those that spreadsheets save, the surest first: a guess among all would misread accents.
ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
SAVE_IT = "Save it as CSV UTF-8, or a table as Parquet, or an array as .npy."

log = logging.getLogger(__name__)


@contextmanager
def reading(file: str | Path) -> Iterator[Path]:
    if not (path := user_path(file)).is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    try:
        yield path
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The libraries fail in many ways on what is not their format.
        raise InputError(f"{path} can't be read as {path.suffix or 'text'}: {error}") from None


def survey(path: Path) -> tuple[str, int]:
    """A text file's encoding, and the most lines that it can have."""
    check_limit(path, "bytes of text", path.stat().st_size)
    sample, lines = b"", 1
    with path.open("rb") as raw:
        while block := raw.read(1 << 18):
            if not sample and not block.isascii():
                # Up to a line's end, and evenly long, so that no character is cut.
                block += raw.readline(1 << 26)
                sample = block + b"\n" * (len(block) % 2)
            lines += len((block + b".").splitlines()) - 1  # Line ends of any kind.
    matches = from_bytes(sample, threshold=99, cp_isolation=list(ENCODINGS))
    if not (fitting := {match.encoding for match in matches}):
        raise InputError(f"{path} isn't UTF-8, UTF-16 or Windows-1252 text. {SAVE_IT}")
    return next(codec for name, codec in ENCODINGS.items() if name in fitting), lines


def read_text(file: str | Path) -> str:
    with reading(file) as path:
        return path.read_text(survey(path)[0])


def read_lines(file: str | Path) -> Iterator[tuple[int, str]]:
    """The lines that aren't empty, stripped, with their numbers."""
    with reading(file) as path, path.open(encoding=survey(path)[0]) as stream:
        yield from ((number, line) for number, line in enumerate(map(str.strip, stream), 1) if line)


def is_image(file: Path) -> bool:
    return file.suffix.lower() in PICTURES


def is_document(file: Path) -> bool:
    return file.suffix.lower() in DOCUMENTS


def is_hidden(name: str) -> bool:
    """Whether a file or folder is the operating system's, not the user's."""
    return name.startswith(".") or name in SYSTEM


def are_documents(documents: int, pictures: int) -> bool:
    """Pictures come with captions and read-me files, and documents with a logo or two."""
    return documents > 10 * pictures


def list_files(path: Path) -> list[Path]:
    """The file itself, or the user's files in and below a folder, sorted."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return [path] if path.is_file() else sorted(path / below for below, _ in walk(Folder.at(path)))


def walk(folder: Folder) -> Iterator[tuple[str, str | None]]:
    """The user's files in and below a folder, on a disk or in an object store.

    Each comes as its path from there, and a stamp that changes when the file does. A link that
    leads nowhere has no stamp.
    """
    for count, found in enumerate(_on_disk(folder.path) if folder.is_local else _stored(folder), 1):
        check_limit(folder, "samples", count)
        yield found


def _on_disk(top: str) -> Iterator[tuple[str, str | None]]:
    """pyarrow's own listing would follow links round in circles, and pass over broken ones."""
    visited = set()
    for parent, folders, files in os.walk(top, onerror=_refuse_folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        for path in (f"{parent}/{name}" for name in files if not is_hidden(name)):
            stamp = None
            with suppress(OSError):
                stamp = "{0.st_size}@{0.st_mtime_ns}".format(os.stat(path))  # noqa: PTH116
            yield path.removeprefix(top).strip("/"), stamp


def _refuse_folder(error: OSError) -> None:
    raise InputError(
        f"{error.filename} can't be listed: {error.strerror}. Mend it or move it away."
    )


def _stored(folder: Folder) -> Iterator[tuple[str, str]]:
    for info in folder.filesystem.get_file_info(fs.FileSelector(folder.path, recursive=True)):
        below = info.path.removeprefix(folder.path).strip("/")
        if info.is_file and not any(map(is_hidden, below.split("/"))):
            yield below, f"{info.size}@{info.mtime_ns}"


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


def describe_skipped(files: Sequence[Path], documents: bool = False) -> str:
    """How many of these are of another kind, by suffix, if any."""
    fits, kind = (is_document, "documents") if documents else (is_image, "images")
    kinds = Counter(file.suffix.lower() or "without a suffix" for file in files if not fits(file))
    counts = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds.most_common(5))
    return f"{kinds.total():,} files that aren't {kind} ({counts})" if kinds else ""


def path_in(cell: str) -> str:
    """The picture's path that a cell or a line holds, perhaps before a class's number, or ""."""
    path = re.sub(r" \d+$", "", cell.strip()).strip('"').replace("\\", "/")
    return path if os.path.splitext(path)[1].lower() in PICTURES else ""  # noqa: PTH122
