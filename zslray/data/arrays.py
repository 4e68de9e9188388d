"""A Dataset from NumPy arrays or DataFrames, by the same rules as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.benchmark import numbered
from zslray.data.classes import Classes, read_classes
from zslray.data.dataset import Dataset, Floats, chunks, unit_regions
from zslray.data.limits import check_limit
from zslray.data.own import Unseen, arrange
from zslray.data.samples import feature_columns, find_labels, standardised
from zslray.data.tables import Table
from zslray.data.tables.cells import text_of
from zslray.errors import InputError


def make_dataset(features: Any, labels: Any, attributes: Any, *, unseen: Unseen = None) -> Dataset:
    """A data set in memory, for `save_data`.

    features: a DataFrame, an [n, d] array, or an [n, r, d] array of regions.
    labels: each sample's class name. None, NaN, "" or -1 puts a sample in the pool.
    attributes: a DataFrame or a file with a row for each class; a dict from names to vectors or
        to descriptions; or a [classes, attributes] array, whose classes are named 0, 1, 2, …
    unseen: classes whose samples are kept for testing. Classes without samples are unseen anyway.
    """
    classes = _classes(attributes)
    if np.ndim(labels) != 1 or len(labels) != len(features):
        raise InputError(
            f"labels needs one name for each of {len(features)} samples, "
            f"and has the shape {np.shape(labels)}."
        )
    names = ["" if pd.isna(label) else text_of(label) for label in np.array(labels, object)]
    if "-1" not in classes.names:
        names = ["" if name == "-1" else name for name in names]
    fields = arrange(classes, find_labels(classes, names, "labels[{}]".format), unseen)
    fields["origin"] = {"reader": "arrays"}

    if isinstance(features, pd.DataFrame):
        table = Table(features, "samples")
        # A frame that still holds its labels must not learn from them.
        columns = feature_columns(table, table.find(text_of(getattr(labels, "name", "label"))))
        headings = tuple(table.header[column] for column in columns)
        rows, _, raw = table.read([], columns)
        if len(rows) < len(names):
            raise InputError("features has an empty row. Fill it in, or leave it out.")
        return standardised(fields, raw, headings)
    check_limit("features", "samples", len(features))
    array = _numbers("features", features, (2, 3))
    if array.ndim == 2:
        return standardised(fields, array, None)
    regions = np.empty(array.shape, np.float16)
    for part in chunks(array.shape):
        regions[part] = unit_regions(array[part].astype(np.float32))
    return Dataset(**fields, pooled=array.mean(1, np.float32), regions=regions)


def _classes(attributes: Any) -> Classes:
    if isinstance(attributes, Mapping):
        rows = list(attributes.values())
        if all(isinstance(row, str) for row in rows):
            frame = pd.DataFrame({"description": rows})
        else:
            vectors = _numbers("attributes", rows, (2,))
            frame = pd.DataFrame(vectors, columns=numbered("attribute", vectors.shape[1]))
        return read_classes(frame.assign(**{"class": list(attributes)}))
    if isinstance(attributes, np.ndarray | list | tuple):
        return _classes(dict(enumerate(attributes)))
    return read_classes(attributes)


def _numbers(name: str, values: Any, dimensions: tuple[int, ...]) -> Floats:
    try:
        array = np.asarray(values)
        array = array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be rows of numbers, all of one length: {error}") from None
    if array.ndim not in dimensions or not array.size:
        raise InputError(f"{name} must be rows of numbers, and has the shape {array.shape}.")
    for rows in chunks(array.shape):
        if not (finite := np.isfinite(array[rows])).all():
            first, *rest = np.argwhere(~finite)[0].tolist()
            raise InputError(f"{name}{[rows.start + first, *rest]} is not a finite number.")
    return array
