"""A finished run's pool: its samples, their features, and the run's model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from zslray.calibration.scored_pool import Labelling
from zslray.data.dataset import Floats, Indices, chunks
from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.given import GivenSamples
from zslray.experiment.model_files import read_model
from zslray.experiment.planning import problem_of
from zslray.experiment.record import RunRecord
from zslray.labelling.audit import Audit
from zslray.methods.model import Group, Model
from zslray.methods.task import Task
from zslray.storage import Workspace

ANSWERED = "review/answered"
ANSWER = "answer"
"""The column of a saved review's samples that holds what people had said."""


def is_review(record: RunRecord) -> bool:
    outcome = record.outcome()
    return outcome is not None and ANSWERED in outcome.metrics


@dataclass(frozen=True, eq=False)
class ReviewedPool:
    record: RunRecord
    model: Model[Any]
    task: Task
    among: Group
    given: GivenSamples
    features: Floats
    rows: Indices
    """Of the pool, in `features`."""

    @classmethod
    def of(cls, workspace: Workspace, record: RunRecord) -> Self:
        spec = record.spec
        if not record.finished or spec.fold is not None:
            raise InputError(f"{spec.name!r} is no finished run on all classes, so it has no pool.")
        dataset, kind = (
            open_dataset(workspace, spec.data, spec.fingerprint),
            spec.trainer_type.features,
        )
        problem = problem_of(spec, dataset)
        rows, among = problem.pool_rows, problem.task.pool_kind
        # A method that learns nothing from unlabelled samples can still label them.
        if not len(rows := rows if len(rows) else np.asarray(dataset.splits["unlabelled"])):
            raise InputError(f"The run {spec.name!r} has no pool of unlabelled samples.")
        given = GivenSamples.read(record.folder, dataset, rows, spec.name)
        model, features = read_model(record.model_folder), getattr(dataset, kind)
        return cls(
            record,
            model,
            problem.task,
            "unseen" if among == "unseen" else "all",
            given,
            features,
            rows,
        )

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The rows of `given` that are in the pool."""
        return self.given.table.iloc[self.given.kept].reset_index(drop=True)

    @cached_property
    def digests(self) -> list[str]:
        return list(self.samples["digest"].tolist())

    def batches(self) -> Iterator[Floats]:
        for part in chunks((len(self.rows), *self.features.shape[1:])):
            yield self.features[self.rows[part]]

    def labelling(self, among: Any, reject: float | None) -> Labelling:
        """As the run left it. A saved review has its answers and its audit."""
        labelling = Labelling.of(self.model, self.batches(), among, reject)
        if ANSWER not in self.samples:
            return labelling
        outcome, arrays = self.record.outcome(), self.record.arrays()
        assert outcome and outcome.counted
        if labelling.classes == tuple(outcome.counted[: len(labelling.classes)]):
            audit = Audit.among(arrays)
            labelling = replace(labelling, classes=tuple(outcome.counted), audit=audit)
        return labelling.unanswered().answered(self.samples[ANSWER].dropna().to_dict())
