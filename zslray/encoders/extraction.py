"""Features on their way to disk, a batch at a time, so that a killed extraction resumes."""

import hashlib
import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.files import allocate_features
from zslray.encoders.hub import describe_files
from zslray.encoders.images import BATCH
from zslray.storage import Folder, Format

EXTRACTION = Format("unfinished extraction", 1)
SAVE_SECONDS = 5


class Extraction:
    """What was done earlier is kept only if the images and the encoder are the same."""

    def __init__(
        self,
        directory: Path,
        paths: Sequence[str],
        source: Source,
        region_shape: tuple[int, ...],
        width: int = 0,
    ) -> None:
        self._paths, self._folder, self._saved = paths, Folder.at(directory), time.monotonic()
        digest = hashlib.sha256(source.model_dump_json().encode())
        digest.update(json.dumps(describe_files(str(source.backbone))).encode())
        for file in map(Path, paths):
            stat = file.stat()
            digest.update(json.dumps([str(file), stat.st_size, stat.st_mtime_ns]).encode())
        self._key = digest.hexdigest()

        earlier = EXTRACTION.read(self._folder) if EXTRACTION.exists(self._folder) else {}
        if earlier.get("key") == self._key:
            self._done = set(earlier["batches"])
            self.pooled = np.load(directory / "pooled.npy", mmap_mode="r+")
            self.regions = np.load(directory / "regions.npy", mmap_mode="r+")
        else:
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            self._done = set()
            self.pooled, self.regions = allocate_features(
                directory, len(paths), region_shape, width
            )

    @property
    def done(self) -> int:
        """How many images are encoded."""
        last = (len(self._paths) - 1) // BATCH * BATCH
        return BATCH * len(self._done) - (-len(self._paths) % BATCH if last in self._done else 0)

    def remaining(self) -> dict[int, Sequence[str]]:
        """The batches still to encode, by their first row. They are the same after a restart."""
        starts = range(0, len(self._paths), BATCH)
        return {row: self._paths[row : row + BATCH] for row in starts if row not in self._done}

    def add(self, row: int, pooled: Floats, regions: Floats) -> None:
        self.pooled[row : row + BATCH], self.regions[row : row + BATCH] = pooled, regions
        self._done.add(row)
        if time.monotonic() - self._saved > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """The features reach the disk before the manifest that says they are there."""
        self.pooled.flush()
        self.regions.flush()
        EXTRACTION.write(self._folder, {"key": self._key, "batches": sorted(self._done)})
        self._saved = time.monotonic()
