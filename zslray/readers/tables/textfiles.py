"""Users' files: whether they are there, and their text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from zslray.data.limits import check_limit
from zslray.errors import InputError
from zslray.storage import user_path

# Only those that spreadsheets save, the surest first: a guess among all would misread accents.
ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
SAVE_IT = "Save it as CSV UTF-8, or a table as Parquet, or an array as .npy."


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
            lines += len((block + b".").splitlines()) - 1
    fitting = {
        match.encoding for match in from_bytes(sample, threshold=99, cp_isolation=list(ENCODINGS))
    }
    if not fitting:
        raise InputError(f"{path} isn't UTF-8, UTF-16 or Windows-1252 text. {SAVE_IT}")
    return next(codec for name, codec in ENCODINGS.items() if name in fitting), lines


def read_text(file: str | Path) -> str:
    with reading(file) as path:
        return path.read_text(survey(path)[0])


def read_lines(file: str | Path) -> Iterator[tuple[int, str]]:
    """The lines that aren't empty, stripped, with their numbers."""
    with reading(file) as path, path.open(encoding=survey(path)[0]) as stream:
        yield from ((number, line) for number, line in enumerate(map(str.strip, stream), 1) if line)
