"""Features on their way to disk, a batch at a time, so that a killed extraction resumes."""

import hashlib
import json
import shutil
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from zslray.data.dataset import Source
from zslray.data.files import allocate_features
from zslray.encoders.hub import describe_files
from zslray.encoders.pixels import BATCH, Features
from zslray.storage import Folder, Format

EXTRACTION = Format("unfinished extraction", 1)
SAVE_SECONDS = 5


class Extraction:
    """What was done earlier is kept only if the images and the encoder are the same."""

    def __init__(self, directory: Path, paths: Sequence[str], source: Source) -> None:
        self._directory, self._total, self._saved = directory, len(paths), time.monotonic()
        digest = hashlib.sha256(source.model_dump_json().encode())
        digest.update(json.dumps(describe_files(str(source.backbone))).encode())
        for file in map(Path, paths):
            stat = file.stat()
            digest.update(json.dumps([str(file), stat.st_size, stat.st_mtime_ns]).encode())
        self._key, self.done = digest.hexdigest(), 0

        folder = Folder.at(directory)
        if EXTRACTION.exists(folder) and (earlier := EXTRACTION.read(folder))["key"] == self._key:
            starts = set(earlier["batches"])
            self.done = min(len(paths), next(row for row in count(0, BATCH) if row not in starts))
            self.pooled = np.load(directory / "pooled.npy", mmap_mode="r+")
            self.regions = np.load(directory / "regions.npy", mmap_mode="r+")

    def add(self, features: Features) -> None:
        """The next batch. The first shows how large the files must be."""
        if not self.done:
            shutil.rmtree(self._directory, ignore_errors=True)
            self._directory.mkdir(parents=True)
            self.pooled, self.regions = allocate_features(
                self._directory, self._total, features.finest.shape[1:], features.pooled.shape[1]
            )
        rows = slice(self.done, self.done + len(features.pooled))
        self.pooled[rows], self.regions[rows] = features
        self.done = rows.stop
        if time.monotonic() - self._saved > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """The features reach the disk before the manifest that says they are there."""
        if self.done:
            self.pooled.flush()
            self.regions.flush()
            manifest = {"key": self._key, "batches": list(range(0, self.done, BATCH))}
            EXTRACTION.write(Folder.at(self._directory), manifest)
        self._saved = time.monotonic()
