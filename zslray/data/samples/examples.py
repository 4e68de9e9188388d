"""A few labelled samples: images in a folder for each class, or a table with a label column."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from zslray.data.reading import Reading
from zslray.data.samples.folders import labelled_images
from zslray.data.samples.images import is_image
from zslray.data.samples.tables import NO_LABEL, open_samples, read_labels
from zslray.data.tables import TableLike
from zslray.errors import InputError

NONE = "(none)"
"""The class of a rejected sample."""


class Examples(NamedTuple):
    labels: list[str]
    """Empty for a row that has none."""
    images: list[Path]
    """One for each label, or none where the table itself holds the features."""


def read_examples(
    given: TableLike, classes: Collection[str] = (), columns: Collection[str] = ()
) -> Examples:
    """A table's labels are under `label`, or under `class` as in corrected predictions.

    `classes` are the known ones, one of which may be named NA. `columns` are the features' names.
    """
    path = Path(given).expanduser() if isinstance(given, str | Path) else None
    if path and path.is_dir():
        images, labels = labelled_images(path)
    else:
        table = open_samples(given, Reading(), features=columns)
        if (heading := table.find("label", "class")) is None:
            raise InputError(f"{table.name} needs a column 'label' with each example's class.")
        images, labels = [], read_labels(table, heading)[1]
        others = (name for name in table.columns if name != heading and name not in columns)
        if path and not columns and any(is_image(Path(table.texts(name)[0])) for name in others):
            images, labels = labelled_images(path, heading)
    blank = {*NO_LABEL, NONE}.difference(classes)
    labels = ["" if label in blank else label for label in labels]
    if not any(labels):
        raise InputError(f"{path or 'The DataFrame'} holds no labelled example.")
    return Examples(labels, images)
