"""Class shares that the user gives as the prior: a file, a dict or a Series."""

import json
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.classes.matching import Names
from zslray.data.classes.table import read_class_numbers
from zslray.data.dataset import Dataset, Floats
from zslray.data.tables.cells import text_of
from zslray.data.tables.textfiles import read_text
from zslray.errors import InputError, suggest

PRIORS = ("uniform", "oracle", "counts", "cpe", "bbse", "mlls", "sparse")
GIVEN = "given"
"""What a run records as its setting `prior`, where the shares came from Python."""


def read_shares(path: str, dataset: Dataset) -> dict[str, float]:
    """Shares that sum to 1, by the data set's class names. Counts and percentages will do."""
    if not Path(path).expanduser().is_file():
        raise InputError(f"prior={path} is neither a file nor a prior. {suggest(path, PRIORS)}")
    names, numbers = (_read_json if path.lower().endswith(".json") else read_class_numbers)(path)
    return _checked(path, names, numbers, dataset)


def given_shares(shares: Mapping[Any, Any] | pd.Series, dataset: Dataset) -> dict[str, float]:
    """The same, from numbers by class name."""
    pairs = [(text_of(name), share) for name, share in shares.items()]
    for name, share in pairs:
        if not isinstance(share, Real):
            raise InputError(f"The prior: the share of {name!r} must be a number, not {share!r}.")
    numbers = np.array([share for _, share in pairs], np.float64)
    return _checked("The prior", [name for name, _ in pairs], numbers, dataset)


def _checked(
    path: str, names: Sequence[str], numbers: Floats, dataset: Dataset
) -> dict[str, float]:
    index, shares = Names(dataset.class_names), np.full(len(dataset.class_names), np.nan)
    for name, share in zip(names, numbers, strict=True):
        if (label := index.find(name)) is None:
            nearest = suggest(name, dataset.class_names)
            raise InputError(f"{path}: the data set has no class {name!r}. {nearest}")
        if not np.isnan(shares[label]):
            raise InputError(f"{path} lists {name!r} twice.")
        if not 0 <= share < np.inf:
            raise InputError(f"{path}: the share of {name!r} must be 0 or more, not {share:g}.")
        shares[label] = share

    listed = ~np.isnan(shares)
    lists_seen = listed[dataset.seen_classes].any()
    needed = np.arange(len(shares)) if lists_seen else dataset.unseen_classes
    if len(missing := needed[~listed[needed]]):
        raise InputError(
            f"{path} lacks {dataset.class_names[missing[0]]!r} ({len(missing)} classes in all). "
            "List every unseen class, and either all the seen ones or none."
        )
    if not shares[dataset.unseen_classes].any():
        raise InputError(f"{path} gives every unseen class a share of 0.")
    total = shares[needed].sum()
    return {dataset.class_names[label]: float(shares[label] / total) for label in needed}


def _read_json(path: str) -> tuple[tuple[str, ...], Floats]:
    try:
        # As pairs, since a dict would hide a class that is listed twice.
        pairs = json.loads(read_text(path), object_pairs_hook=tuple, parse_int=float)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} isn't valid JSON: {error}") from None
    if not isinstance(pairs, tuple) or not all(isinstance(share, float) for _, share in pairs):
        raise InputError(f'{path} must hold one object of numbers, like {{"zebra": 0.2, …}}.')
    return tuple(name for name, _ in pairs), np.array([share for _, share in pairs])
