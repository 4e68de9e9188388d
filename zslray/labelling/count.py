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
from zslray.calibration.examples import UNCHECKED
from zslray.calibration.scored_pool import STRANGE, ScoredPool, Sums, check_reject
from zslray.encoders.encode import Encoded
from zslray.errors import InputError
from zslray.experiment.given import as_in_dataset, is_review, stored_samples
from zslray.experiment.groups import find_run
from zslray.experiment.pool import RunPool, has_scores
from zslray.labelling.answers import AnswerLog
from zslray.labelling.review.saving import as_saved
from zslray.methods.model import UNCALIBRATED, Among, Model
from zslray.progress import with_progress
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import Given, read_samples
from zslray.reports.counts import count_table, stored_counts
from zslray.reports.tables import write_table
from zslray.storage import Workspace, user_path
from zslray.workflows import bulk
from zslray.workflows.count_by import Key, groups_of
from zslray.workflows.inputs import read_inputs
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
    reject: float | None = None,
    by: Sequence[str] = (),
) -> pd.DataFrame:
    """A row for each candidate class: `class`, `count`, `low`, `high` and `present`.

    `low` and `high` are a 90% interval, and `present` is the probability that the class has any
    sample. The arguments are those of `predict`. Without `inputs`, it counts the pool that the
    model learnt from. Ray's workers read URIs and many Parquet files and, given `gpus`, any input.
    `reject` is by default the share that `label` was given for the run.

    `by` counts groups apart, and adds a column for each: `folder`, a photograph's `day` or `month`,
    or a table's column.
    """
    by = list(dict.fromkeys([by] if isinstance(by, str) else by))
    for name in {"class", *Counts._fields}.intersection(by):
        raise InputError(f"The counts have a column {name!r} of their own. Rename yours.")
    target = None if out is None else check_out(user_path(out), [inputs])
    workspace = Workspace.from_environment()
    record = find_run(workspace, model) if isinstance(model, str) else None
    model = model if isinstance(model, Model) else load_model(model)
    check_reject(reject, model)
    run = RunPool(workspace, record, model) if record else None
    reading, schema = Reading(text=text, by=by), model.schema
    share = run.reject if run and reject is None else reject
    if inputs is None:
        unwanted = set(model.classes()) - set(model.classes(among))
        table = _of_pool(run, model, reject, by)
        table = table[~table["class"].isin(unwanted)].reset_index(drop=True)
    elif gpus is not None or bulk.needs_workers(inputs):
        from zslray.workflows.bulk.jobs import summed_counts

        if record and is_review(record):
            log.warning(
                "Ray's workers count these samples as a new batch, without the review's audit. "
                "To count the run's own samples, give no input."
            )
        table = _of_batch(model, summed_counts(model, inputs, reading, among, share, gpus), by)
    else:
        given = read_samples(inputs, reading, schema.source, schema.feature_shape[-1])
        read = read_inputs(given, schema, skip_bad, text).warn()
        table = _of_samples(run, model, read, among, share, by)
    is_exact = (table["low"] == table["high"]).all()
    if (calibration := calibration_of(model)) and not (calibration.checked or is_exact):
        log.warning(UNCHECKED)
    if run and not is_review(run.record):
        _mention_answers(run)
    if target:
        write_table(table, target)
    return table


def _table(groups: Mapping[Key, ScoredPool | Sums], by: Sequence[str]) -> pd.DataFrame:
    tables = {key: count_table(groups[key].classes, groups[key].counts()) for key in sorted(groups)}
    if not by:
        return tables[()]
    return pd.concat(tables, names=[*by, None]).reset_index(by).reset_index(drop=True)


def _of_pool(
    run: RunPool | None, model: Model[Any], reject: float | None, by: Sequence[str]
) -> pd.DataFrame:
    """A run, and its model too, recorded the counts of the whole pool as it ended."""
    if not by and reject is None:
        if run and (table := stored_counts(run.record)) is not None:
            return table
        if (calibration := calibration_of(model)) and (counts := calibration.pool_counts()):
            return count_table(model.schema.classes[-len(counts.count) :], counts)
        if not (run and run.reject):
            raise InputError("This model holds no counts of a pool. Give the samples to count.")
    if run is None:
        raise InputError("Only a run knows its pool. Name the run, or give the samples to count.")
    pool, groups = as_saved(run, None, reject), groups_of(run.samples, by)
    return _table({key: pool.take(at) for key, at in groups.items()}, by)


def _of_samples(
    run: RunPool | None,
    model: Model[Any],
    read: Encoded,
    among: Among,
    reject: float | None,
    by: Sequence[str],
) -> pd.DataFrame:
    """Samples of the run's own pool are as the run left them. Any others are a new batch."""
    if not (samples := read.samples.take(read.samples.kept)):
        raise InputError("No sample is left to count.")
    groups, samples = groups_of(samples, by), as_in_dataset(samples, model.schema.source)
    is_known = run and (is_review(run.record) or run.reject or has_scores(run.record.folder))
    if run and is_known and None not in (rows := samples.rows_in(run.samples)):
        pool = as_saved(run, among, reject).take(np.array(rows))
        return _table({key: pool.take(at) for key, at in groups.items()}, by)
    batches = with_progress("Counting", len(samples), read.batches)
    pool = ScoredPool.of(model, batches, among, reject)
    return _of_batch(model, {key: pool.take(at).sums() for key, at in groups.items()}, by)


def _of_batch(model: Model[Any], batch: Mapping[Key, Sums], by: Sequence[str]) -> pd.DataFrame:
    """With a warning, if the model's calibration does not speak for these new samples."""
    if model.calibration is None:
        log.warning("The intervals are guesses. %s", UNCALIBRATED)
    strange = sum(sums.strange for sums in batch.values())
    judged = round(sum(sums.doubtful.sum() for sums in batch.values()))
    if scipy.stats.binom.sf(strange - 1, judged, 2 * STRANGE) < 0.01:
        log.warning(
            f"{strange / judged:.0%} of these samples are unlike those that the model learnt from, "
            f"where {STRANGE:.0%} would be usual. They are counted in some class all the same. "
            f"--reject {STRANGE} counts them as (none)."
        )
    return _table(batch, by)


def _mention_answers(run: RunPool) -> None:
    answers, name = AnswerLog(run.workspace, run.model.schema.classes), run.spec.name
    given = stored_samples(run.record.folder) if answers.refresh() else None
    if given and (answered := sum(map(answers.said().answers.__contains__, given.digests))):
        log.warning(
            f"A review has answered {answered:,} samples, and these counts are from before it. "
            f"Count the run that it saved, {name}-review-…: see zslray runs list."
        )
