"""Making features from images."""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from filelock import Timeout

from zslray.data import BACKBONE, store
from zslray.data.dataset import Dataset, Floats, Source, numbered
from zslray.data.files import allocate_features
from zslray.data.names import fold
from zslray.data.samples import SampleTable
from zslray.encoders.cache import FeatureCache
from zslray.encoders.encode import encode
from zslray.encoders.hub import describe_files
from zslray.encoders.pixels import BATCH, Features, image_faults
from zslray.encoders.text import TEXT_ENCODER, embed_texts
from zslray.errors import InputError
from zslray.progress import progress
from zslray.readers.benchmarks.deepfashion import read_deepfashion
from zslray.readers.reading import ClassNames, Reading, Unseen
from zslray.readers.samples.folders import match_images, read_images
from zslray.readers.samples.tables import read_npy
from zslray.readers.tables import TableLike
from zslray.storage import Folder, Format, Workspace, user_path
from zslray.storage.shelf import lock
from zslray.workflows.data import DataInfo, load_data, save_data
from zslray.workflows.inputs import run_anywhere

log = logging.getLogger(__name__)

EXTRACTION = Format("unfinished extraction", 1)
SAVE_SECONDS = 5


def extract_features(
    source: str,
    *,
    images: str | Path,
    name: str,
    backbone: str = BACKBONE,
    attribute_vectors: str | Path | None = None,
    text_encoder: str | None = None,
    gpus: float | None = None,
) -> DataInfo:
    """A data set with the classes and splits of `source`, and features made from its images."""
    _check_request(name, gpus)
    dataset = load_data(source)
    if (recorded := dataset.image_paths) is None:
        raise InputError(f"{source} doesn't record its images. Use: zslray data import images")
    if attribute_vectors is not None:
        embeddings = _read_embeddings(attribute_vectors, len(dataset.attribute_names))
        dataset = replace(dataset, attribute_embeddings=embeddings)
    paths = tuple(map(str, match_images(recorded, user_path(images))))
    return _extract(replace(dataset, image_paths=paths), name, backbone, text_encoder, gpus)


def import_images(
    directory: str | Path,
    *,
    attributes: TableLike,
    name: str,
    unseen: Unseen = None,
    pool: str | Path | None = None,
    backbone: str = BACKBONE,
    text_encoder: str | None = None,
    gpus: float | None = None,
    label_column: str = "label",
    class_names: ClassNames = None,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
) -> DataInfo:
    """Import a folder of images for each class, with a row of attributes or a description each.

    `directory` may also hold `train` and `val` or `test`, or be a table of path and label.
    Classes without images are unseen, and so are those in `unseen` (names, or a file of them),
    whose images are kept for testing. `pool` is a folder of unlabelled images. The last four
    arguments are as in `import_table`.
    """
    _check_request(name, gpus)
    pool = None if pool is None else user_path(pool)
    reading = Reading(ignore, keep, unseen=unseen, class_names=class_names, encoder=text_encoder)
    dataset = read_images(user_path(directory), attributes, reading, pool, label_column)
    return _extract(dataset, name, backbone, text_encoder, gpus)


def import_deepfashion(
    directory: str | Path,
    *,
    name: str,
    backbone: str = BACKBONE,
    text_encoder: str | None = None,
    gpus: float | None = None,
) -> DataInfo:
    """Import DeepFashion's category and attribute benchmark: its Anno, Eval and img folders."""
    _check_request(name, gpus)
    dataset = read_deepfashion(user_path(directory))
    return _extract(dataset, name, backbone, text_encoder, gpus)


def _check_request(name: str, gpus: float | None) -> None:
    store.check_free(Workspace.from_environment(), name)
    if gpus is not None and not 0 <= gpus <= 1:
        raise InputError(f"--gpus is each encoder's share of a GPU, from 0 to 1, not {gpus}.")


def _extract(
    dataset: Dataset, name: str, backbone: str, text_encoder: str | None, gpus: float | None
) -> DataInfo:
    from zslray.encoders.images import with_backbone

    workspace, paths = Workspace.from_environment(), dataset.image_paths or ()
    source = with_backbone(dataset.source, backbone)
    if faults := image_faults(FeatureCache(source).missing(paths, "pooled")):
        heading = f"{len(faults)} of {len(paths)} images can't be read. Replace or remove them:"
        raise InputError("\n  ".join([heading, *faults.values()]))
    embeddings = _embed_attributes(dataset, text_encoder)
    directory = store.extraction_directory(workspace, name)
    try:
        with lock(workspace, f"extracting-{name}").acquire(blocking=False):
            extraction = Extraction(directory, paths, source)
            extraction.finish(gpus)
            finished = replace(
                dataset,
                pooled=extraction.pooled,
                regions=extraction.regions,
                attribute_embeddings=embeddings,
                source=source,
                origin=dataset.origin | {"features": str(source.backbone)},
            )
            info = save_data(finished, name=name)
            shutil.rmtree(directory)
    except Timeout:
        raise InputError(f"Another process is extracting {name!r}. Let it finish.") from None
    return info


class Extraction:
    """Features on their way to disk, a batch at a time, so that a killed extraction resumes.

    What was done earlier is kept only if the images and the encoder are the same.
    """

    def __init__(self, directory: Path, paths: Sequence[str], source: Source) -> None:
        self._directory, self._paths, self._source = directory, paths, source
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
            log.info(f"Resuming after {self.done:,} of {len(paths):,} images.")

    def finish(self, gpus: float | None) -> None:
        rest, run = self._paths[self.done :], partial(run_anywhere, gpus=gpus)
        samples = SampleTable("images", rest, pictures=rest)
        batches = encode(samples, self._source, regions=True, run=run, checked=True).parts
        with progress("Extracting features", len(self._paths)) as update, closing(batches):
            update(self.done)
            try:
                due = time.monotonic() + SAVE_SECONDS
                for features in batches:
                    self.add(features)
                    update(self.done)
                    if time.monotonic() > due:
                        self.save()
                        due = time.monotonic() + SAVE_SECONDS
            finally:
                self.save()

    def add(self, features: Features) -> None:
        """The next batch. The first shows how large the files must be."""
        if not self.done:
            shutil.rmtree(self._directory, ignore_errors=True)
            self._directory.mkdir(parents=True)
            shapes = features.finest.shape[1:], features.pooled.shape[1]
            arrays = allocate_features(self._directory, len(self._paths), *shapes)
            self.pooled, self.regions = arrays
        rows = slice(self.done, self.done + len(features.pooled))
        self.pooled[rows], self.regions[rows] = features
        self.done = rows.stop

    def save(self) -> None:
        """The features reach the disk before the manifest that says they are there."""
        if starts := list(range(0, self.done, BATCH)):
            self.pooled.flush()
            self.regions.flush()
            EXTRACTION.write(Folder.at(self._directory), {"key": self._key, "batches": starts})


def _read_embeddings(file: str | Path, attributes: int) -> Floats:
    vectors = read_npy(file)
    if vectors.ndim != 2 or len(vectors) != attributes or not np.isfinite(vectors).all():
        raise InputError(
            f"{file} needs a finite vector for each of {attributes} attributes, "
            f"and has the shape {vectors.shape}."
        )
    return np.array(vectors, np.float32)


def _embed_attributes(dataset: Dataset, text_encoder: str | None) -> Floats | None:
    """Vectors of the attributes' names, where they have names that mean something."""
    names = dataset.attribute_names
    unnamed = dataset.source.text_encoder is not None or names == numbered("attribute", len(names))
    if unnamed or dataset.attribute_embeddings is not None:
        return dataset.attribute_embeddings
    phrases = [fold(name.replace(":", " ").replace("=", " ")) for name in names]
    try:
        return embed_texts(phrases, Source(text_encoder=text_encoder or TEXT_ENCODER))[0]
    except InputError:
        if text_encoder is not None:
            raise
        log.warning(
            f"{TEXT_ENCODER} can't be loaded, so attention will start from random attribute "
            "vectors. Name another sentence encoder with --text-encoder."
        )
        return None
