"""A finished run's pool: its samples, their features, and the model's scores of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.torch
import torch

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Dataset, Floats, Indices, chunks
from zslray.data.samples import SampleTable
from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.given import dataset_samples, recorded_reject, stored_samples
from zslray.experiment.model_files import read_tensors
from zslray.experiment.planning import problem_of
from zslray.experiment.protocol import Problem
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec
from zslray.methods.assignments import Assignments
from zslray.methods.model import Among, Model
from zslray.storage import Folder, Format, Workspace

SCORES = Format("scored pool", 1, {"among": str, "classes": list})
FOLDER, FILE = "scores", "scores.safetensors"


@dataclass(frozen=True, eq=False)
class RunPool:
    """The data set is opened only for what the run has not kept."""

    workspace: Workspace
    record: RunRecord
    model: Model[Any]

    @property
    def spec(self) -> RunSpec:
        return self.record.spec

    @cached_property
    def reject(self) -> float | None:
        return recorded_reject(self.record.folder)

    @cached_property
    def dataset(self) -> Dataset:
        return open_dataset(self.workspace, self.spec.data, self.spec.fingerprint)

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.spec, self.dataset)

    @cached_property
    def rows(self) -> Indices:
        """In the data set. Its own unlabelled samples come first, even if the run had none."""
        own = np.asarray(self.dataset.splits["unlabelled"])
        return own if len(own) else self.problem.pool_rows

    @cached_property
    def given(self) -> SampleTable:
        """With those that were skipped. Only `label` and a review store more than the data set."""
        stored = stored_samples(self.record.folder)
        return stored or dataset_samples(self.dataset, self.rows, self.spec.name)

    @cached_property
    def samples(self) -> SampleTable:
        return self.given.take(self.given.kept)

    def features(self, places: Indices | slice) -> Floats:
        """Of some of the pool's samples, as the user has them."""
        return np.asarray(getattr(self.dataset, self.spec.trainer_type.features)[self.rows[places]])

    def batches(self, places: Indices | None = None) -> Iterator[Floats]:
        places = np.arange(len(self.rows)) if places is None else places
        for part in chunks((len(places), *self.model.schema.feature_shape)):
            yield self.features(places[part])

    def scored(self, among: Among | None = None) -> ScoredPool:
        """With the run's own rejection. By default, among the classes that the pool may hold."""
        if (kept := self._kept_scores()) and among in (None, kept.among):
            return replace(kept, reject=self.reject)
        if self.spec.fold is not None or not len(self.rows):
            raise InputError(f"The run {self.spec.name!r} has no pool of unlabelled samples.")
        among = among or ("unseen" if self.problem.task.pool_kind == "unseen" else "all")
        return ScoredPool.of(self.model, self.batches(), among, self.reject)

    def _kept_scores(self) -> ScoredPool | None:
        if not has_scores(self.record.folder):
            return None
        manifest = SCORES.read(folder := self.record.folder / FOLDER)
        kept, among = read_tensors(folder, FILE, SCORES), manifest["among"]
        assigned = Assignments(kept["classes"], kept["weights"], len(self.model.classes(among)))
        novelty, answers = kept["novelty"].numpy(), kept["answers"].numpy()
        return ScoredPool(self.model, among, tuple(manifest["classes"]), assigned, novelty, answers)


def has_scores(run: Folder) -> bool:
    return SCORES.exists(run / FOLDER)


def write_scores(run: Folder, pool: ScoredPool) -> None:
    """So that whoever labels or counts this run's pool need not score it again."""
    kept = {"classes": pool.assigned.classes, "weights": pool.assigned.weights}
    kept |= {"novelty": torch.tensor(pool.novelty), "answers": torch.tensor(pool.answers)}
    (run / FOLDER).write(FILE, safetensors.torch.save(kept))
    SCORES.write(run / FOLDER, {"among": pool.among, "classes": pool.classes})
