"""The features of images that were encoded before, by the image's content and the backbone."""

import hashlib
import json
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Literal

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.samples import ImageFile
from zslray.encoders.hub import describe_files
from zslray.errors import InputError
from zslray.storage import Workspace

Kind = Literal["pooled", "regions"]

GIGABYTES = 5
_TABLE = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS features (id INTEGER PRIMARY KEY, array BLOB);
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, image BLOB, kind TEXT, used REAL,
    UNIQUE (image, kind));
CREATE INDEX IF NOT EXISTS by_age ON entries (kind DESC, used);
CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON entries
    BEGIN DELETE FROM features WHERE id = old.id; END;
"""
_SIZE = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_EVICT = "DELETE FROM entries WHERE id = (SELECT id FROM entries ORDER BY kind DESC, used LIMIT 1)"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CacheInfo:
    """The file of image features that were computed before."""

    path: Path
    size: int
    """In bytes, as is the limit."""
    limit: int


def image_cache(*, clear: bool = False) -> CacheInfo:
    """Describe the cache of images' features, after emptying it if `clear`."""
    path = Workspace.from_environment().home / "cache" / "features.sqlite"
    text = os.environ.get("ZSLRAY_CACHE_GB")
    try:
        limit = max(0, int(float(text or GIGABYTES) * 1e9))
    except (ValueError, OverflowError):
        raise InputError(f"ZSLRAY_CACHE_GB is a number of gigabytes, not {text!r}.") from None
    if clear and path.parent.exists():
        shutil.rmtree(path.parent)
    return CacheInfo(path, path.stat().st_size if path.exists() else 0, limit)


class FeatureCache:
    """When it is full, regions go before pooled features, and the longest unused first.

    It only saves time, so if it fails the work goes on without it.
    """

    def __init__(self, source: Source, enabled: bool = True) -> None:
        self.source, self._info, self._keys = source, image_cache(), dict[ImageFile, bytes]()
        self._works = enabled and self._info.limit > 0
        step, files = source.preprocessing.get("images"), describe_files(str(source.backbone))
        encoder = json.dumps([source.backbone, source.revision, files, step], sort_keys=True)
        self._digest = hashlib.sha256(encoder.encode())

    def missing(self, files: Sequence[ImageFile], *kinds: Kind) -> list[ImageFile]:
        """The files that lack any of these kinds of features."""
        if self._works and self._info.path.exists():
            with self._guard(), self._open() as database:
                query = "SELECT kind FROM entries WHERE image = ?"
                held = (database.execute(query, [self._key(file)]).fetchall() for file in files)
                pairs = zip(files, held, strict=True)
                return [file for file, rows in pairs if set(kinds) - {kind for (kind,) in rows}]
        return list(files)

    def get(self, files: Sequence[ImageFile], kind: Kind) -> dict[ImageFile, Floats]:
        """The features that are there."""
        found, which = {}, "WHERE image = ? AND kind = ?"
        if self._works and self._info.path.exists():
            with self._guard(), self._open() as database:
                for file, key in [(file, self._key(file)) for file in files]:
                    query = f"SELECT array FROM entries JOIN features USING (id) {which}"
                    for (content,) in database.execute(query, [key, kind]).fetchall():
                        found[file] = np.load(BytesIO(content))
                        database.execute(
                            f"UPDATE entries SET used = ? {which}", [time.time(), key, kind]
                        )
        return found

    def put(self, files: Sequence[ImageFile], kind: Kind, features: Floats) -> None:
        if not self._works:
            return
        with self._guard(), self._open() as database:
            for key, array in zip([self._key(file) for file in files], features, strict=True):
                np.save(content := BytesIO(), array)
                insert = "INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?)"
                if (entry := database.execute(insert, [key, kind, time.time()])).rowcount:
                    row = entry.lastrowid, content.getvalue()
                    database.execute("INSERT INTO features VALUES (?, ?)", row)
            while database.execute(_SIZE).fetchone()[0] > self._info.limit:
                if not database.execute(_EVICT).rowcount:
                    break

    def _key(self, file: ImageFile) -> bytes | None:
        if file not in self._keys:
            try:
                with BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as stream:
                    digest = hashlib.file_digest(stream, self._digest.copy)
            except OSError:
                return None  # It matches no entry. Whoever decodes it will say what is wrong.
            self._keys[file] = digest.digest()
        return self._keys[file]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._info.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._info.path, timeout=60)) as database, database:
            database.executescript(_TABLE)
            yield database

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, EOFError) as error:
            self._works = False
            log.warning(
                f"The cache {self._info.path} fails ({error}), and is passed over. "
                "To start it anew: zslray data cache --clear"
            )
