"""Users' images: in a folder for each class, listed in a table, or named by a data set's paths."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.dataset import UNLABELLED, Dataset, Indices
from zslray.data.names import fold
from zslray.data.samples import SampleTable
from zslray.errors import InputError
from zslray.readers import arranging
from zslray.readers.files import (
    describe_skipped,
    is_document,
    is_hidden,
    is_image,
    list_files,
    list_images,
)
from zslray.readers.reading import Reading
from zslray.readers.samples.columns import imported_labels
from zslray.readers.samples.listed import PICTURE_IDS, listed_pictures
from zslray.readers.tables import TableLike, open_table
from zslray.readers.tables.headings import IDS, PARTS
from zslray.readers.tables.parts import read_parts


def read_images(
    images: Path,
    attributes: TableLike,
    reading: Reading,
    pool: Path | None = None,
    label_column: str = "label",
) -> Dataset:
    """Labelled images, and perhaps a folder of unlabelled ones."""
    if not images.exists():
        raise InputError(f"{images} does not exist. Give a folder with a folder for each class.")
    found = (
        _listed(images, label_column, reading) if images.is_file() else filed(images, pool, reading)
    )
    if pool is not None:
        if not (unlabelled := list_images(pool)):
            raise InputError(f"The pool {pool} holds no images.")
        found = SampleTable.joined(found.title, [found, _in_folder(pool, unlabelled, "", "train")])
    classes = arranging.classes_for(attributes, found.labels, reading)
    remedy = "Unlabelled images have an empty label, or lie in the folder that --pool names."
    labels = arranging.find_labels(classes, found.labels, found.places.__getitem__, remedy)
    if images.is_dir():
        _check_spellings(found, labels)
        order = np.argsort(labels % (len(classes.names) + 1), kind="stable")
        found, labels = found.take(order.tolist()), labels[order]
    fields = arranging.arrange(classes, labels, reading.unseen, found.parts)
    arranging.keep_copies_together(fields, [found.digests], found.parts)
    fields["origin"] = {"reader": "images", "semantics": Path(classes.file).name}
    fields["ids"] = None if found.names == found.pictures else tuple(found.names)
    files = [Path(str(each)) for each in found.pictures]
    return awaiting_features(files, understood=reading.finish(), **fields)


def _check_spellings(found: SampleTable, labels: Indices) -> None:
    rows: dict[tuple[int, str], int] = {}
    for row in np.flatnonzero(labels != UNLABELLED).tolist():
        first = rows.setdefault((labels[row], found.parts[row]), row)
        if found.labels[first] != found.labels[row]:
            both = f"{found.places[first]} and {found.places[row]}"
            raise InputError(f"{both} are the same class. Merge them.")


def _in_folder(folder: Path, files: Sequence[Path], label: str, part: str) -> SampleTable:
    names, count = list(map(str, files)), len(files)
    labels, parts, places = ([each] * count for each in (label, part, f"The folder {folder}"))
    return SampleTable("", names, pictures=names, labels=labels, parts=parts, places=places)


def filed(
    directory: Path, pool: Path | None, reading: Reading, documents: bool = False
) -> SampleTable:
    """A folder for each class, in `directory` or in its `train`, `val` and `test`."""

    def inside(parent: Path) -> list[Path]:
        return sorted(p for p in parent.iterdir() if p.is_dir() and not is_hidden(p.name))

    def folders(parent: Path) -> list[Path]:
        return [each for each in inside(parent) if not (pool and each.resolve() == pool.resolve())]

    if not (top := folders(directory)):
        raise InputError(f"{directory} holds no folders. It needs one for each class.")
    parts = {each: PARTS[fold(each.name)] for each in top if fold(each.name) in PARTS}
    is_split = any(folders(folder) for folder in parts if parts[folder] == "train")
    if not is_split or (len(parts) == 1 and len(top) > 1):
        parts = {directory: "train"}
    found, met, fits = [], [], is_document if documents else is_image
    for parent, part in parts.items():
        for folder in folders(parent) if inside(parent) else [parent]:
            met += (files := list_files(folder))
            label, own = folder.name * (folder != parent), list(filter(fits, files))
            found.append(_in_folder(folder, own, label, part))
            if not own:
                reading.say(folder, "skipped", "it has no images")
            elif not label:
                reading.say(folder, "pool", "it has no folders")
    placed = {*met, *(list_files(pool) if pool else ())}
    loose = [file for file in list_files(directory) if file not in placed]
    if strays := list(filter(fits, loose)):
        why = f"{len(strays):,} images in no class's folder, like {strays[0]}"
        reading.say(directory, "skipped", why)
    if skipped := describe_skipped(met + loose, documents):
        reading.say(directory, "skipped", skipped)
    return SampleTable.joined(str(directory), found)


def _listed(file: Path, label_column: str, reading: Reading) -> SampleTable:
    """A table of path and label."""
    table = open_table(file, "samples", (str(label_column), *IDS), reading)
    label = imported_labels(table, str(label_column))
    if (listed := listed_pictures(table)) is None:
        raise InputError(f"{file} needs a column of image paths.")
    splits, parts = read_parts(table, ~np.isin(label.texts, arranging.NO_LABEL), label)
    for column in (column for column in table.columns if column != listed.column):
        column.say("label" if column == label else splits.get(column, "note"))
    samples, paths = listed.samples(), list(map(str, listed.files))
    for at in samples.faults:
        raise InputError(f"{listed.column.place(at)}: there is no file {paths[at]}.")
    for at in np.flatnonzero(pd.Index(paths).duplicated()).tolist():
        raise InputError(
            f"{listed.column.place(at)}: {listed.written[at]} is listed twice. Keep one."
        )
    return replace(
        samples,
        names=samples.names if table.find(*PICTURE_IDS) else paths,
        pictures=paths,
        labels=label.texts,
        parts=parts or ["train"] * len(paths),
        places=list(map(label.place, range(len(paths)))),
    )


def awaiting_features(images: Sequence[Path], **fields: Any) -> Dataset:
    """A data set with blank features, so that it is checked before its images are encoded."""
    paths = tuple(str(image.absolute()) for image in images)
    return Dataset(pooled=np.zeros((len(paths), 1), np.float32), image_paths=paths, **fields)


def match_images(recorded: Sequence[str], directory: Path) -> list[Path]:
    """The files under `directory` whose paths end as the recorded ones do."""
    if len(set(recorded)) < len(recorded):
        raise InputError(
            "Several samples share one image. They are boxes within photographs, as aPY's are, and "
            "the boxes aren't recorded. Crop them, and use: zslray data import images"
        )
    files = list(filter(is_image, list_files(directory)))
    # A name alone could be another class's image, unless all are in one folder.
    rows = by_endings([str(file.relative_to(directory)) for file in files], recorded, shortest=2)
    found = [files[row].absolute() for row in rows if row is not None]
    if missing := [path for path, row in zip(recorded, rows, strict=True) if row is None]:
        raise InputError(
            f"{directory} has no single match for {len(missing):,} of the data set's "
            f"{len(recorded):,} images, such as {missing[0]}. Paths are matched by their ends."
        )
    if len(set(found)) < len(recorded):
        raise InputError(f"Different images have one file name: {directory} needs their folders.")
    return found


def by_endings(known: Sequence[str], wanted: Sequence[str], shortest: int) -> list[int | None]:
    """For each wanted path, the one known path that shares its longest ending with it, if any."""

    def endings(path: str, least: int) -> list[tuple[str, ...]]:
        parts = tuple(filter(None, path.replace("\\", "/").split("/")))
        return [parts[start:] for start in range(max(1, len(parts) - least + 1))]

    rows: dict[tuple[str, ...], int | None] = {}
    for row, path in enumerate(known):
        for ending in endings(path, shortest):
            rows[ending] = None if ending in rows else row
    return [next((rows[end] for end in endings(path, 1) if end in rows), None) for path in wanted]
