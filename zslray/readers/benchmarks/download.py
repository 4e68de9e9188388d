"""Fetching the xlsa17 archive, and unpacking one benchmark from it."""

import hashlib
import shutil
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from zslray.data.limits import check_limit
from zslray.errors import InputError
from zslray.progress import progress
from zslray.storage import Workspace
from zslray.storage.shelf import scratch

XLSA17_URL = "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip"
BENCHMARKS = ("awa1", "awa2", "cub", "sun", "apy")
FILES = ("res101.mat", "att_splits.mat")
MEGABYTE, TIMEOUT_SECONDS = 1_000_000, 60


def fetch_archive(workspace: Workspace, url: str) -> Path:
    """The archive holds all five benchmarks, so it is kept for the next."""
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{url} is no http(s) address. For local files: zslray data import xlsa17")
    archive = workspace.home / "downloads" / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.zip"
    if not archive.exists():
        with scratch(workspace) as draft:
            _download(url, draft / archive.name)
            archive.parent.mkdir(exist_ok=True)
            shutil.move(draft / archive.name, archive)
    return archive


def unpack_benchmark(archive: Path, benchmark: str, directory: Path) -> None:
    """Two files are copied out under names of our own, so no member's path is ever followed."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = {PurePosixPath(m.filename.lower()).parts[-2:]: m for m in zipped.infolist()}
            for name in FILES:
                if (member := members.get((benchmark, name))) is None:
                    raise InputError(f"The downloaded archive has no {benchmark.upper()}/{name}.")
                check_limit(member.filename, "bytes of archive", member.file_size)
                with zipped.open(member) as source, (directory / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise InputError(f"The download isn't a whole zip archive ({error}). Try again.") from None


def _download(url: str, file: Path) -> None:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response, file.open("wb") as target:
            size = response.length or 0
            check_limit(url, "bytes of archive", size)
            with progress("Downloading (MB)", size // MEGABYTE or None) as update:
                while block := response.read(MEGABYTE):
                    target.write(block)
                    check_limit(url, "bytes of archive", target.tell())
                    update(target.tell() // MEGABYTE)
            if target.tell() < size:
                raise ConnectionError(f"it broke off after {target.tell():,} of {size:,} bytes")
    except (OSError, HTTPException) as error:
        raise InputError(
            f"{url} can't be downloaded: {error}. Try again, name a mirror with --url, or fetch "
            "it by hand and run: zslray data import xlsa17"
        ) from None
