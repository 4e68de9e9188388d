"""Class shares that the user gives as the prior: a file, a dict or a Series."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.dataset import Dataset
from zslray.data.names import NameIndex, text_of
from zslray.errors import InputError, suggest
from zslray.readers.classes.layout import CLASS_HEADINGS, classes_of, key_of
from zslray.readers.reading import Reading
from zslray.readers.tables import open_table
from zslray.readers.tables.layouts import without_summaries
from zslray.readers.tables.records import read_document
from zslray.storage import user_path

PRIORS = ("uniform", "oracle", "counts", "cpe", "bbse", "mlls", "sparse")
GIVEN = "given"
"""What a run records as its setting `prior`, where the shares came from Python."""


def read_shares(path: str, dataset: Dataset) -> dict[str, float]:
    """Shares that sum to 1, by the data set's class names. Counts and percentages will do."""
    if not user_path(path).is_file():
        raise InputError(f"prior={path} is neither a file nor a prior. {suggest(path, PRIORS)}")
    if path.lower().endswith(".json"):
        return given_shares(read_document(path), dataset, path)
    reading = Reading(has_options=False)
    table = open_table(path, "classes", CLASS_HEADINGS, reading, header_optional=True)
    table = without_summaries(table)
    key = key_of(table, ()) or table.columns[0]
    if len(columns := [column.heading for column in table.besides(key)]) != 1:
        raise InputError(f"{path} needs two columns, class and share, and has {len(columns) + 1}.")
    classes = classes_of(table, key, columns)
    return given_shares(dict(zip(classes.names, classes.vectors[:, 0], strict=True)), dataset, path)


def given_shares(given: Any, dataset: Dataset, where: str = "The prior") -> dict[str, float]:
    """The same, from a dict or a Series of numbers by class name."""
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(f'{where} must hold one object of numbers, like {{"zebra": 0.2, …}}.')
    index, shares = NameIndex(dataset.class_names), np.full(len(dataset.class_names), np.nan)
    for name, share in ((text_of(name), share) for name, share in given.items()):
        if not isinstance(share, Real) or isinstance(share, bool):
            raise InputError(f"{where}: the share of {name!r} must be a number, not {share!r}.")
        if (label := index.find(name)) is None:
            nearest = suggest(name, dataset.class_names)
            raise InputError(f"{where}: the data set has no class {name!r}. {nearest}")
        if not np.isnan(shares[label]):
            raise InputError(f"{where} lists {name!r} twice.")
        if not 0 <= (size := float(share)) < np.inf:
            raise InputError(f"{where}: the share of {name!r} must be 0 or more, not {size:g}.")
        shares[label] = size

    listed = ~np.isnan(shares)
    lists_seen = listed[dataset.seen_classes].any()
    needed = np.arange(len(shares)) if lists_seen else dataset.unseen_classes
    if len(missing := needed[~listed[needed]]):
        raise InputError(
            f"{where} lacks {dataset.class_names[missing[0]]!r} ({len(missing)} classes in all). "
            "List every unseen class, and either all the seen ones or none."
        )
    if not shares[dataset.unseen_classes].any():
        raise InputError(f"{where} gives every unseen class a share of 0.")
    total = shares[needed].sum()
    return {dataset.class_names[label]: float(shares[label] / total) for label in needed}
