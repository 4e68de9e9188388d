"""Score a finished run's model against its user's labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from zslray.calibration.calibrated import Calibration, calibrated
from zslray.calibration.examples import SAME, find_copies
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Floats
from zslray.data.names import speller
from zslray.data.samples import NONE
from zslray.errors import InputError, suggest
from zslray.experiment.pool import RunPool
from zslray.experiment.record import RunRecord
from zslray.experiment.truth import Truth
from zslray.methods.model import Model
from zslray.methods.task import Samples, Task
from zslray.readers.samples.examples import read_examples
from zslray.readers.tables import TableLike
from zslray.storage import Workspace
from zslray.workflows.inputs import read_inputs
from zslray.workflows.load_model import load_model


def score_against(
    workspace: Workspace, record: RunRecord, truth: TableLike, precision: float
) -> None:
    """Labels are of the pool's samples, by id, path or content, or of samples that they bring."""
    spec, model = record.spec, load_model(record.spec.name)
    calibration = calibrated(model, "Scoring against labels")
    run, schema = RunPool(workspace, record, model), model.schema
    # Rows of numbers are found by id alone. Those that bring their features are scored as new.
    is_numbers = not (run.given.pictures or run.given.texts)
    at_hand = replace(run.given, recorded=()) if is_numbers else run.given
    found = read_examples(truth, at_hand, schema.classes, schema.source, schema.feature_shape[-1])

    classes = dict.fromkeys([*schema.classes, NONE])
    labels = list(map(speller(classes), found.labels))
    frame = pd.DataFrame({"class": labels, "row": pd.array(found.matches, "Int64")})
    frame = frame[frame["row"].isna() | ~frame.duplicated()]
    for row in frame["row"][frame.duplicated("row")].dropna():
        both = " and ".join(map(repr, frame["class"][frame["row"] == row]))
        raise InputError(f"The labels give the sample {run.given.names[row]!r} {both}. Keep one.")
    inside, outside = frame[frame["row"].isin(run.given.kept)], frame[frame["row"].isna()]
    known = run.given.take(list(inside["row"]))
    parts = [inside.assign(sample=list(known.names), digest=known.digests)]
    judge = _Judge(model, calibration, run.problem.task, run.reject)
    answers = list(map(judge, run.batches(np.searchsorted(run.given.kept, list(inside["row"])))))
    if len(outside):
        (read := read_inputs(found.take(list(outside.index)), schema, True)).warn()
        answers += map(judge, read.batches)
        outside, others = outside.iloc[read.samples.kept], read.samples.take(read.samples.kept)
        parts.append(outside.assign(sample=list(others.names), digest=others.digests))
    if not answers:
        raise InputError(f"The run {spec.name!r} skipped every sample that has a label.")
    scored = pd.concat(parts, ignore_index=True).join(pd.concat(answers, ignore_index=True))
    left_out, scored = int(scored["learnt"].sum()), scored[~scored["learnt"]]
    if scored.empty:
        raise InputError(
            f"The run {spec.name!r} learnt from all {left_out:,} of these labels, so they can't "
            "score it. Keep some labels back from --examples, or score a run without examples."
        )
    notes = [f"Scored against {len(scored):,} of your labels."]
    if left_out:
        notes.append(f"{left_out:,} more are left out, since the run learnt from them.")
    if skipped := len(frame) - len(inside) - len(outside):
        notes.append(f"{skipped:,} are of samples that are skipped, and are left out.")
    if len(inside) and is_numbers and run.dataset.ids is None:
        notes.append("The data set has no ids, so yours were taken for row numbers from 1.")
    if strange := [name for name in scored["class"].unique() if name not in classes]:
        hint = suggest(strange[0], schema.classes)
        notes.append(
            f"The run lacks {len(strange):,} of the labels' classes, such as {strange[0]!r}, so "
            f"their samples count as wrong. {hint * hint.endswith('?')}".strip()
        )
    columns = ["sample", "digest", "class", "predicted", "probability"]
    Truth(scored[columns], precision, [" ".join(notes)]).write(record.folder)


class _Judge:
    """The run's answers for some features, and whether it learnt from each sample."""

    def __init__(
        self, model: Model[Any], calibration: Calibration, task: Task, reject: float | None
    ) -> None:
        self.model, self.calibration, self.reject = model, calibration, reject
        labelled = (each for each in (task.train, task.examples) if len(each))
        self.learnt: list[tuple[Samples | Floats, torch.Tensor]] = [
            (each, calibration.white(each)) for each in labelled
        ]
        # A saved review's answers are in no task.
        if taught := calibration.examples:
            self.learnt.append((taught.features.numpy(), taught.white))
        source = task.schema.source
        # Pictures and texts come out a little differently each time that they are encoded.
        self.same = SAME if source.backbone or source.preprocessing.get("texts") else 1e-4

    def __call__(self, features: Floats) -> pd.DataFrame:
        pool = ScoredPool.of(self.model, [features], "all", self.reject, kept=1)
        prepared = self.model.schema.source.prepare(features)
        white, learnt = self.calibration.white(prepared), np.zeros(len(features), bool)
        for others, whites in self.learnt:
            learnt |= find_copies(prepared, white, others, whites, self.same).numpy() >= 0
        predicted = pd.Index(pool.classes)[pool.chosen]
        return pd.DataFrame({"probability": pool.chances, "learnt": learnt, "predicted": predicted})
