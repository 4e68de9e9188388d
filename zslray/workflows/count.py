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
from zslray.reports.predictions import count_sums, count_table, counts_of_sums
from zslray.reports.tables import write_table
from zslray.uncertainty.calibrated import calibration_of
from zslray.uncertainty.counts import Sums
from zslray.uncertainty.notes import UNCHECKED
from zslray.workflows import bulk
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
    gpus: float | None = None,
) -> pd.DataFrame:
    """A row for each candidate class: `class`, `count`, `low`, `high` and `present`.

    `low` and `high` are a 90% interval, and `present` is the probability that the class has any
    sample. The arguments are those of `predict`. Without `inputs`, it counts the pool that the
    model learnt from. Ray's workers read URIs and many Parquet files and, given `gpus`, any input.
    """
    target = None if out is None else check_out(Path(out).expanduser(), [inputs])
    model = model if isinstance(model, Model) else load_model(model)
    if inputs is None:
        table = _of_pool(model, among)
    else:
        classes = model.classes(among)
        if gpus is not None or bulk.needs_workers(inputs):
            from zslray.workflows.bulk.jobs import summed_counts

            sums = summed_counts(model, inputs, among, text, gpus)
        else:
            sums = _sums(model, read_inputs(inputs, model.schema, skip_bad, text), among)
        if model.calibration is None:
            log.warning("The intervals are guesses. %s", UNCALIBRATED)
        table = count_table(classes, counts_of_sums(model, sums, among))
    if (calibration := calibration_of(model)) and not calibration.checked:
        log.warning(UNCHECKED)
    if target:
        write_table(table, target)
    return table


def _of_pool(model: Model[Any], among: Among) -> pd.DataFrame:
    wanted, calibration = model.classes(among), calibration_of(model)
    counts = calibration.pool_counts() if calibration else None
    if counts is None:
        raise InputError("This model holds no counts of a pool. Give the samples to count.")
    table = count_table(model.schema.classes[-len(counts.count) :], counts)
    return table[table["class"].isin(wanted)].reset_index(drop=True)


def _sums(model: Model[Any], inputs: Inputs, among: Among) -> Sums:
    total = len(inputs.kept)
    inputs.warn()
    if not total:
        raise InputError("No sample is left to count.")

    def batches() -> Iterator[Floats]:
        with progress("Counting", total) as update:
            done = 0
            for features in inputs.batches:
                yield features
                update(done := done + len(features))

    return count_sums(model, batches(), among)
