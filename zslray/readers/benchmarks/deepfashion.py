"""DeepFashion's category and attribute benchmark (Liu et al.), split as Huynh and Elhamifar do."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import entr

from zslray.data.dataset import Dataset, Floats, Indices
from zslray.errors import InputError
from zslray.progress import progress
from zslray.readers.benchmarks.variables import blaming
from zslray.readers.files import read_lines
from zslray.readers.samples.folders import awaiting_features, match_images

UNSEEN_CATEGORIES = (2, 12, 15, 19, 26, 29, 30, 42, 44, 48)
KEPT_ATTRIBUTES, VALIDATION_CLASSES = 300, 6


def read_deepfashion(directory: Path) -> Dataset:
    """A data set that awaits its images' features."""
    # Later releases renamed the folder.
    annotations = directory / ("Anno_coarse" if (directory / "Anno_coarse").is_dir() else "Anno")
    categories = list(_pairs(annotations / "list_category_cloth.txt"))
    attributes = [name for _, (name, _) in _rows(annotations / "list_attr_cloth.txt", 1)]
    numbers = {str(number) for number in range(1, len(categories) + 1)}
    category_of = _pairs(annotations / "list_category_img.txt", numbers)
    partition_file = directory / "Eval" / "list_eval_partition.txt"
    partition = _pairs(partition_file, {"train", "val", "test"})
    if unlisted := category_of.keys() - partition.keys():
        raise InputError(f"{partition_file} lacks the image {min(unlisted)}.")
    images = match_images(list(category_of), directory)

    present, labels = np.unique([int(n) for n in category_of.values()], return_inverse=True)
    label_of = dict(zip(category_of, labels, strict=True))
    means = _mean_attributes(annotations / "list_attr_img.txt", label_of, len(attributes))
    kept = _most_telling(means)
    unseen = np.isin(present, UNSEEN_CATEGORIES)
    is_test = np.array([partition[image] == "test" for image in category_of])
    seen = np.random.default_rng(0).permutation(np.flatnonzero(~unseen))
    with blaming(directory):
        return awaiting_features(
            images,
            class_names=tuple(categories[number - 1] for number in present),
            class_vectors=_unit(means[:, kept]).astype(np.float32),
            attribute_names=tuple(attributes[column] for column in kept),
            unseen_classes=np.flatnonzero(unseen),
            validation_classes=seen[: min(VALIDATION_CLASSES, len(seen) // 2)],
            labels=labels,
            splits={
                "train": np.flatnonzero(~unseen[labels] & ~is_test),
                "test_seen": np.flatnonzero(~unseen[labels] & is_test),
                "test_unseen": np.flatnonzero(unseen[labels]),
            },
            origin={"reader": "deepfashion", "semantics": "list_attr_img.txt"},
        )


def _rows(file: Path, values: int) -> Iterator[tuple[int, list[str]]]:
    """After a count and a header, each row is a name, which may hold spaces, and its values."""
    lines = read_lines(file)
    (_, stated), _ = next(lines, (0, "")), next(lines, None)
    count = 0
    for number, line in lines:
        if len(cells := line.rsplit(None, values)) != values + 1:
            raise InputError(f"{file}, row {number}: it needs a name and {values} values.")
        count += 1
        yield number, cells
    if stated != str(count):
        raise InputError(f"{file} has {count} rows, and its first line says {stated[:20]!r}.")


def _pairs(file: Path, allowed: set[str] | None = None) -> dict[str, str]:
    pairs = {}
    for number, (name, value) in _rows(file, 1):
        if allowed is not None and value not in allowed:
            raise InputError(f"{file}, row {number}: {value!r} is out of range.")
        if name in pairs:
            raise InputError(f"{file}, row {number}: {name} is listed twice.")
        pairs[name] = value
    return pairs


def _mean_attributes(file: Path, label_of: dict[str, int], attributes: int) -> Floats:
    """Each class's mean label, from 0 to 1. The file is 800 MB, so it is summed as it is read."""
    counts = np.bincount(list(label_of.values()))
    sums, waiting = np.zeros((len(counts), attributes)), dict(label_of)
    scale = {"-1": 0.0, "0": 0.5, "1": 1.0}
    with progress("Reading attributes", len(label_of)) as update:
        for number, (image, *values) in _rows(file, attributes):
            try:
                sums[waiting.pop(image)] += np.fromiter(map(scale.__getitem__, values), float)
            except KeyError as error:
                raise InputError(
                    f"{file}, row {number}: {error} is neither a new image nor -1, 0 or 1."
                ) from None
            update(len(label_of) - len(waiting))
    if waiting:
        raise InputError(f"{file} lacks the image {min(waiting)}.")
    return sums / counts[:, None]


def _most_telling(means: Floats) -> Indices:
    """The attributes that are spread over the fewest classes: those of lowest entropy."""
    used = np.flatnonzero(means.any(0))
    columns = _unit(means)[:, used]
    order = np.argsort(entr(columns / columns.sum(0)).sum(0), kind="stable")
    return np.sort(used[order[:KEPT_ATTRIBUTES]])


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
    return unit
