"""Score a finished run's model against its user's labels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from zslray.calibration.calibrated import calibrated
from zslray.calibration.examples import SAME, find_copies
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Floats
from zslray.data.names import speller
from zslray.data.samples import NONE, SampleTable
from zslray.errors import InputError, suggest
from zslray.experiment.pool import RunPool
from zslray.experiment.record import RunRecord
from zslray.experiment.truth import Truth
from zslray.methods.task import Samples
from zslray.readers.samples.examples import read_examples
from zslray.readers.tables import TableLike
from zslray.storage import Workspace
from zslray.workflows.inputs import read_inputs
from zslray.workflows.load_model import load_model


def score_against(
    workspace: Workspace, record: RunRecord, truth: TableLike, precision: float
) -> None:
    """Labels are of the pool's samples, by id, path or content, or of samples that they bring."""
    name, model = record.spec.name, load_model(record.spec.name)
    calibrated(model, "Scoring against labels")
    run, schema = RunPool(workspace, record, model), model.schema
    given, classes = run.given, dict.fromkeys([*schema.classes, NONE])
    # Rows of numbers are found by id alone. Those that bring their features are scored as new.
    is_numbers = not (given.pictures or given.texts)
    at_hand = replace(given, recorded=()) if is_numbers else given
    found = read_examples(truth, at_hand, schema.classes, schema.source, schema.feature_shape[-1])
    found = replace(found, labels=list(map(speller(classes), found.labels)))

    label_of: dict[int, str] = {}
    for row, label in zip(found.matches, found.labels, strict=True):
        if row is not None and label_of.setdefault(row, label) != label:
            both = f"{label_of[row]!r} and {label!r}"
            raise InputError(f"The labels give the sample {given.names[row]!r} {both}. Keep one.")
    inside = [row for row in label_of if row not in given.faults]
    known = replace(given.take(inside), labels=[label_of[row] for row in inside])
    parts = [(known, run.batches(np.searchsorted(given.kept, inside)))]
    if outside := [at for at, row in enumerate(found.matches) if row is None]:
        read = read_inputs(found.take(outside), schema, True).warn()
        parts.append((read.samples.take(read.samples.kept), read.batches))
    if not (tables := [_answers(run, samples, batches) for samples, batches in parts if samples]):
        raise InputError(f"The run {name!r} skipped every sample that has a label.")
    answered = pd.concat(tables, ignore_index=True)
    learnt = answered.pop("learnt")
    if (scored := answered[~learnt]).empty:
        raise InputError(
            f"The run {name!r} learnt from all {len(answered):,} of these labels, so they can't "
            "score it. Keep some labels back from --examples, or score a run without examples."
        )

    notes = [f"Scored against {len(scored):,} of your labels."]
    if left_out := len(answered) - len(scored):
        notes.append(f"{left_out:,} more are left out, since the run learnt from them.")
    if skipped := len(label_of) + len(outside) - len(answered):
        notes.append(f"{skipped:,} are of samples that are skipped, and are left out.")
    if inside and is_numbers and run.dataset.ids is None:
        notes.append("The data set has no ids, so yours were taken for row numbers from 1.")
    if strange := [label for label in scored["class"].unique() if label not in classes]:
        hint = suggest(strange[0], schema.classes)
        notes.append(
            f"The run lacks {len(strange):,} of the labels' classes, such as {strange[0]!r}, so "
            f"their samples count as wrong. {hint * hint.endswith('?')}".strip()
        )
    Truth(scored, precision, [" ".join(notes)]).write(record.folder)


def _answers(run: RunPool, samples: SampleTable, batches: Iterable[Floats]) -> pd.DataFrame:
    """The columns of `Truth.samples`, and whether the run has `learnt` from each sample."""
    calibration, task, source = calibrated(run.model), run.problem.task, run.model.schema.source
    labelled: list[Samples | Floats] = [each for each in (task.train, task.examples) if len(each)]
    # A saved review's answers are in no task.
    labelled += [calibration.examples.features.numpy()] if calibration.examples else []
    whites = list(map(calibration.white, labelled))
    # Pictures and texts come out a little differently each time that they are encoded.
    same = SAME if source.backbone or source.preprocessing.get("texts") else 1e-4
    parts = []
    for features in batches:
        pool = ScoredPool.of(run.model, [features], "all", run.reject, kept=1)
        prepared, learnt = source.prepare(features), np.zeros(len(features), bool)
        white = calibration.white(prepared)
        for others, theirs in zip(labelled, whites, strict=True):
            learnt |= find_copies(prepared, white, others, theirs, same).numpy() >= 0
        found = {"predicted": pd.Index(pool.classes)[pool.chosen], "probability": pool.chances}
        parts.append(pd.DataFrame(found | {"learnt": learnt}))
    table = {"sample": samples.names, "digest": samples.digests, "class": samples.labels}
    return pd.DataFrame(table).join(pd.concat(parts, ignore_index=True))
