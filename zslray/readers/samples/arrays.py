"""A Dataset from NumPy arrays or DataFrames, by the same rules as a table."""

from collections.abc import Collection
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from zslray.data.dataset import UNLABELLED, Dataset, chunks, unit_regions
from zslray.data.limits import check_limit
from zslray.data.names import text_of
from zslray.errors import InputError
from zslray.readers.arranging import arrange, classes_for, find_labels, keep_copies_together
from zslray.readers.reading import ClassNames, Reading, Unseen
from zslray.readers.samples.tables import dataset_of, standardised
from zslray.readers.tables import open_table
from zslray.readers.tables.cells import finite_rows
from zslray.readers.tables.layouts import without_summaries
from zslray.readers.tables.sheets import Frame


def make_dataset(
    features: Any,
    labels: Any,
    attributes: Any,
    *,
    unseen: Unseen = None,
    text_encoder: str | None = None,
    class_names: ClassNames = None,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
) -> Dataset:
    """A data set in memory, for `save_data`. Its `understood` says how tables were read.

    features: a DataFrame, an [n, d] array, an [n, r, d] array of regions, or a list of texts.
    labels: each sample's class name or number. None, NaN, "" or -1 puts a sample in the pool.
    attributes: a DataFrame or a file with a row for each class; a dict from names to vectors or
        to descriptions; or a [classes, attributes] array.
    unseen: classes whose samples are kept for testing. Classes without samples are unseen anyway.
    text_encoder: another sentence encoder, for texts and descriptions.
    class_names: for an array's rows, such as range(1, 11) where the labels count from 1.
    ignore, keep: columns to leave out, and columns to use although they would be set aside.
    """
    if np.ndim(labels) != 1 or len(labels) != len(features):
        raise InputError(
            f"labels needs one name for each of {len(features)} samples, "
            f"and has the shape {np.shape(labels)}."
        )
    reading = Reading(ignore, keep, unseen=unseen, class_names=class_names, encoder=text_encoder)
    names, table = _names(labels), None
    if not isinstance(features, pd.DataFrame) and all(isinstance(row, str) for row in features):
        features = pd.DataFrame({"text": list(features)})
    if isinstance(features, pd.DataFrame):
        table = open_table(Frame(features, own_index=False), "samples", (), reading)
        if len(table.rows) < len(names):
            raise InputError("features has an empty row. Fill it in, or leave it out.")
        table = without_summaries(table, names[1:-1])
        names = [names[row - 1] for row in table.rows]
    classes = classes_for(attributes, names, reading)
    found, origin = find_labels(classes, names, "labels[{}]".format), {"reader": "arrays"}
    if table is not None:
        # A frame that still holds its labels must not learn from them.
        label = table.find(text_of(getattr(labels, "name", "label")))
        return dataset_of(table, label, classes, found, origin)
    fields = arrange(classes, found, unseen) | {"origin": origin, "understood": reading.finish()}
    return _from_array(fields, features)


def dataset_for_fitting(
    features: Any, labels: Any, attributes: Any
) -> tuple[Dataset, NDArray[Any]]:
    """A data set that trains on every labelled sample, and each class as `labels` would write it.

    Numbers that the classes don't carry index their rows, from 0.
    """
    names = _names(labels)
    classes = classes_for(attributes, [*names, "0"], Reading())
    written = np.array(classes.aliases or classes.names, object)
    if all(isinstance(label, Real) for label, name in zip(labels, names, strict=True) if name):
        carried = all(map(str.isdecimal, written))
        written = written.astype(np.int64) if carried else np.arange(len(written))
        classes = replace(classes, aliases=tuple(map(str, written)))
    found = find_labels(classes, names, "y[{}]".format)
    written[found[found != UNLABELLED]] = labels[found != UNLABELLED]
    fields = arrange(classes, found, None, whole=True)
    if not len(fields["unseen_classes"]):
        # Every method expects an unseen class. This one is never a candidate.
        vectors = fields["class_vectors"]
        fields["class_vectors"] = np.vstack([vectors, vectors.mean(0)])
        fields["class_names"] += ("(no unseen class)",)
        fields["unseen_classes"] = [len(vectors)]
    return _from_array(fields, features), written


def _names(labels: Any) -> list[str]:
    return ["" if pd.isna(label) else text_of(label) for label in np.array(labels, object)]


def _from_array(fields: dict[str, Any], features: Any) -> Dataset:
    check_limit("features", "samples", len(features))
    array = finite_rows("features", features, (2, 3))
    keep_copies_together(fields, [array])
    if array.ndim == 2:
        return standardised(fields, array)
    regions = np.empty(array.shape, np.float16)
    for part in chunks(array.shape):
        regions[part] = unit_regions(array[part].astype(np.float32))
    return Dataset(**fields, pooled=array.mean(1, np.float32), regions=regions)
