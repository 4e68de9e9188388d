"""Count the samples of each class."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from zslray.data.dataset import Floats
from zslray.data.samples.reader import Given
from zslray.errors import InputError
from zslray.methods.model import UNCALIBRATED, Among, Model
from zslray.progress import progress
from zslray.reports.predictions import count_batches, count_table
from zslray.reports.tables import write_table
from zslray.workflows.inputs import Inputs, read_inputs
from zslray.workflows.load_model import load_model
from zslray.workflows.predict import check_out

log = logging.getLogger(__name__)


def count(
    model: str | Path | Model[Any],
    inputs: Given | None = None,
    *,
    among: Among = "all",
    out: str | Path | None = None,
    skip_bad: bool = False,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """A row for each candidate class: `class`, `count`, `low`, `high` and `present`.

    `low` and `high` are a 90% interval, and `present` is the probability that the class has any
    sample. The arguments are those of `predict`. Without `inputs`, it counts the pool that the
    model learnt from.
    """
    target = None if out is None else check_out(Path(out).expanduser(), [inputs])
    model = model if isinstance(model, Model) else load_model(model)
    if inputs is None:
        table = _of_pool(model, among)
    else:
        table = _of_inputs(model, read_inputs(inputs, model.schema, skip_bad, text), among)
    if target:
        write_table(table, target)
    return table


def _of_pool(model: Model[Any], among: Among) -> pd.DataFrame:
    wanted = model.classes(among)
    counts = model.calibration.pool_counts() if model.calibration else None
    if counts is None:
        raise InputError("This model holds no counts of a pool. Give the samples to count.")
    table = count_table(model.schema.classes[-len(counts.count) :], counts)
    return table[table["class"].isin(wanted)].reset_index(drop=True)


def _of_inputs(model: Model[Any], inputs: Inputs, among: Among) -> pd.DataFrame:
    classes, total = model.classes(among), len(inputs.kept)
    inputs.warn()
    if not total:
        raise InputError("No sample is left to count.")
    if model.calibration is None:
        log.warning("The intervals are guesses. %s", UNCALIBRATED)

    def batches() -> Iterator[Floats]:
        with progress("Counting", total) as update:
            done = 0
            for features in inputs.batches:
                yield features
                update(done := done + len(features))

    return count_table(classes, count_batches(model, batches(), among))
