"""Count the samples of each class."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from zslray.calibration.calibrated import calibration_of
from zslray.calibration.counts import Counts
from zslray.calibration.notes import UNCHECKED
from zslray.calibration.scored_pool import STRANGE, Labelling, Sums, with_none
from zslray.data.dataset import Indices
from zslray.errors import InputError
from zslray.experiment.given import GivenSamples, recorded_reject
from zslray.experiment.record import RunRecord
from zslray.labelling.answers import AnswerLog
from zslray.labelling.review.pool import ReviewedPool, is_review
from zslray.methods.model import UNCALIBRATED, Among, Model
from zslray.progress import with_progress
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import Given, read_samples
from zslray.reports.counts import count_table, stored_counts
from zslray.reports.predictions import check_rejects, check_request
from zslray.reports.tables import write_table
from zslray.storage import Workspace
from zslray.workflows import bulk
from zslray.workflows.count_by import Key, groups_of
from zslray.workflows.inputs import read_inputs
from zslray.workflows.load_model import find_run, load_model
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
    reject: float | None = None,
    by: Sequence[str] = (),
) -> pd.DataFrame:
    """A row for each candidate class: `class`, `count`, `low`, `high` and `present`.

    `low` and `high` are a 90% interval, and `present` is the probability that the class has any
    sample. The arguments are those of `predict`. Without `inputs`, it counts the pool that the
    model learnt from. Ray's workers read URIs and many Parquet files and, given `gpus`, any input.

    `by` counts groups apart, and adds a column for each: `folder`, a photograph's `day` or `month`,
    or a table's column.
    """
    check_request(1, reject)
    by = list(dict.fromkeys([by] if isinstance(by, str) else by))
    for name in {"class", *Counts._fields}.intersection(by):
        raise InputError(f"The counts have a column {name!r} of their own. Rename yours.")
    target = None if out is None else check_out(Path(out).expanduser(), [inputs])
    workspace = Workspace.from_environment()
    record = find_run(workspace, model) if isinstance(model, str) else None
    model = model if isinstance(model, Model) else load_model(model)
    model.classes(among)
    if reject is not None:
        check_rejects(model)
    # What a run knows of its own pool, beyond its model, holds for those samples.
    knows = record and (is_review(record) or (reject is None and recorded_reject(record.folder)))
    if inputs is None:
        table = _of_pool(workspace, record, model, among, reject, by)
    elif gpus is not None or bulk.needs_workers(inputs):
        from zslray.workflows.bulk.jobs import summed_counts

        if knows:
            log.warning(
                "Ray's workers count these samples as a new batch, without the run's own --reject "
                "or audit. To count the run's own samples, give no input."
            )
        sums = summed_counts(model, inputs, among, text, gpus, reject, by)
        table = _of_sums(model, among, sums, by)
    else:
        schema, reading = model.schema, Reading(text=text, by=by)
        samples = read_samples(inputs, reading, schema.source, schema.feature_shape[-1])
        (read := read_inputs(samples, schema, skip_bad, text)).warn()
        if not (kept := read.samples.kept):
            raise InputError("No sample is left to count.")
        groups = groups_of(samples, kept, by)
        given = GivenSamples.stored(record.folder) if record and knows else None
        rows = given.find(samples.take(kept).digests) if given else None
        if record and rows is not None:
            pool = ReviewedPool.of(workspace, record)
            labelling = pool.labelling(among, pool.given.reject if reject is None else reject)
            table = _of_rows(labelling, {key: rows[at] for key, at in groups.items()}, by)
        else:
            batches = with_progress("Counting", len(kept), read.batches)
            labelling = Labelling.of(model, batches, among, reject)
            sums = {key: labelling.sums(at) for key, at in groups.items()}
            table = _of_sums(model, among, sums, by)
    is_exact = (table["low"] == table["high"]).all()
    if (calibration := calibration_of(model)) and not (calibration.checked or is_exact):
        log.warning(UNCHECKED)
    if record and not is_review(record):
        _mention_answers(workspace, record, model)
    if target:
        write_table(table, target)
    return table


def _mention_answers(workspace: Workspace, record: RunRecord, model: Model[Any]) -> None:
    answers, name = AnswerLog(workspace, model.schema.classes), record.spec.name
    given = GivenSamples.stored(record.folder) if answers.refresh() else None
    if given and (answered := given.table["digest"].isin(answers.said().answers).sum()):
        log.warning(
            f"A review has answered {answered:,} samples, and these counts are from before it. "
            f"Count the run that it saved, {name}-review-…: see zslray runs list."
        )


def _of_pool(
    workspace: Workspace,
    record: RunRecord | None,
    model: Model[Any],
    among: Among,
    reject: float | None,
    by: Sequence[str],
) -> pd.DataFrame:
    if by or reject is not None or (record and recorded_reject(record.folder)):
        if record is None:
            raise InputError(
                "Only a run knows its pool. Name the run, or give the samples to count."
            )
        pool = ReviewedPool.of(workspace, record)
        groups = groups_of(pool.given.as_given(), pool.given.kept.tolist(), by)
        reject = pool.given.reject if reject is None else reject
        table = _of_rows(pool.labelling(pool.among, reject), groups, by)
    elif record and (stored := stored_counts(record)) is not None:
        table = stored
    elif (calibration := calibration_of(model)) and (counts := calibration.pool_counts()):
        table = count_table(model.schema.classes[-len(counts.count) :], counts)
    else:
        raise InputError("This model holds no counts of a pool. Give the samples to count.")
    unwanted = set(model.classes()) - set(model.classes(among))
    return table[~table["class"].isin(unwanted)].reset_index(drop=True)


def _of_rows(
    labelling: Labelling, groups: Mapping[Key, Indices], by: Sequence[str]
) -> pd.DataFrame:
    counts = {key: labelling.counts(rows) for key, rows in groups.items()}
    return _joined(labelling.classes, counts, by)


def _of_sums(
    model: Model[Any], among: Among, sums: Mapping[Key, Sums], by: Sequence[str]
) -> pd.DataFrame:
    if model.calibration is None:
        log.warning("The intervals are guesses. %s", UNCALIBRATED)
    strange, judged = np.sum(
        [(own.strange, own.doubtful.sum()) for own in sums.values()], 0
    ).round()
    if scipy.stats.binom.sf(strange - 1, judged, 2 * STRANGE) < 0.01:
        log.warning(
            f"{strange / judged:.0%} of these samples are unlike those that the model learnt from, "
            f"where {STRANGE:.0%} would be usual. They are counted in some class all the same. "
            f"--reject {STRANGE} counts them as (none)."
        )
    counts = {key: own.counts(model, among) for key, own in sums.items()}
    return _joined(with_none(model.classes(among)), counts, by)


def _joined(
    classes: Sequence[str], counts: Mapping[Key, Counts], by: Sequence[str]
) -> pd.DataFrame:
    tables = {key: count_table(classes, counts[key]) for key in sorted(counts)}
    if not by:
        return tables[()]
    return pd.concat(tables, names=[*by, None]).reset_index(by).reset_index(drop=True)
