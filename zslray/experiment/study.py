"""What a search is asked to do, and its record in storage."""

import json
import logging
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict

from zslray.data.dataset import Dataset
from zslray.errors import InputError, unknown
from zslray.experiment.record import read_part, reading_manifest
from zslray.experiment.spec import RunSpec, plan_run
from zslray.storage import Folder, Format, Workspace, check_name

log = logging.getLogger(__name__)

STUDY = Format("study", 1)
JOURNAL = "optuna.journal"
CHOICE = "choice.json"


class StudySpec(BaseModel):
    """All that must stay the same when a search is resumed or extended."""

    model_config = ConfigDict(frozen=True)

    base: RunSpec
    """Named as the study, with the settings that trials start from."""
    space: dict[str, Any] | None
    """None for a define-by-run function, which can't be stored."""
    objective: str
    folds: int

    @property
    def name(self) -> str:
        return self.base.name

    def trial_name(self, number: int) -> str:
        return f"{self.name}-trial{number:03}"

    def trial_names(self, number: int) -> list[str]:
        """A trial is one run for each fold."""
        name = self.trial_name(number)
        return [name] if self.folds == 1 else [f"{name}-fold{f}" for f in range(self.folds)]

    def plan(self, dataset: Dataset, drawn: Mapping[str, Any], name: str, **more: Any) -> RunSpec:
        base = self.base
        more = {"seed": base.seed, "workers": base.workers, "study": self.name} | more
        settings = {**base.config.model_dump(mode="json"), **drawn}
        return plan_run(base.method, dataset, settings, name=name, data=base.data, **more)

    def plan_trial(self, dataset: Dataset, drawn: Mapping[str, Any], number: int) -> list[RunSpec]:
        names = self.trial_names(number)
        return [self.plan(dataset, drawn, name, fold=fold) for fold, name in enumerate(names)]

    def differences(self, other: "StudySpec") -> list[str]:
        mine, theirs = (spec.model_dump(exclude={"base"}) for spec in (self, other))
        own = [f"{k} is {mine[k]!r}, not {theirs[k]!r}" for k in mine if mine[k] != theirs[k]]
        return self.base.differences(other.base) + own


class Trial(BaseModel):
    """One trial, as the Optuna study holds it."""

    number: int
    state: Literal["running", "finished", "pruned", "failed"]
    settings: dict[str, Any] = {}
    """The drawn settings only."""
    metrics: dict[str, float] = {}
    """Means over the folds, at the last scored round."""
    error: str | None = None
    time: float
    """When it ended, or else started."""


def trial_table(trials: Iterable[Trial]) -> pd.DataFrame:
    """number, state, error, the metrics and `settings.NAME`, a row a trial."""
    return pd.DataFrame(
        trial.model_dump(include={"number", "state", "error"})
        | trial.metrics
        | {f"settings.{name}": value for name, value in trial.settings.items()}
        for trial in trials
    )


class Choice(BaseModel):
    """The best trial when the search last ended, and the final runs of its settings."""

    trial: int
    settings: dict[str, Any]
    runs: list[str]


class _Manifest(BaseModel):
    spec: StudySpec
    id: str
    created: float


@dataclass(frozen=True)
class StudyRecord:
    folder: Folder
    spec: StudySpec
    id: str
    created: float

    @classmethod
    def open(cls, workspace: Workspace, name: str) -> "StudyRecord":
        folder = workspace.studies / check_name("study", name)
        if not STUDY.exists(folder):
            raise unknown("study", name, STUDY.names(workspace.studies))
        return cls.at(folder)

    @classmethod
    def at(cls, folder: Folder) -> "StudyRecord":
        with reading_manifest(folder):
            return cls(folder, **dict(_Manifest.model_validate(STUDY.read(folder))))

    @classmethod
    def conflicts(cls, workspace: Workspace, spec: StudySpec) -> list[str]:
        """How the stored study of this name, if there is one, differs from a request."""
        stored = STUDY.exists(workspace.studies / spec.name)
        return cls.open(workspace, spec.name).spec.differences(spec) if stored else []

    @classmethod
    def find(cls, workspace: Workspace, spec: StudySpec) -> "StudyRecord | None":
        """The same search, if it was started before."""
        if not STUDY.exists(workspace.studies / spec.name):
            return None
        record = cls.open(workspace, spec.name)
        if differences := record.spec.differences(spec):
            raise InputError(
                f"The study {spec.name!r} exists, and its {'; '.join(differences)}. "
                "Choose another name."
            )
        return record

    @classmethod
    def create(cls, workspace: Workspace, spec: StudySpec) -> "StudyRecord":
        folder = workspace.studies / spec.name
        folder.remove()
        manifest = {"id": uuid.uuid4().hex, "created": time.time()}
        STUDY.write(folder, {"spec": spec.model_dump(mode="json"), **manifest})
        return cls.open(workspace, spec.name)

    def journal(self) -> bytes:
        """Optuna's journal up to its last whole save, so that damage leaves no trial half drawn."""
        stored = self.folder.read(JOURNAL) if self.folder.has(JOURNAL) else b""
        end = saved = 0
        for line in stored.splitlines(keepends=True):
            try:
                entry = dict(json.loads(line if line.endswith(b"\n") else b""))
            except (TypeError, ValueError):
                break
            end += len(line)
            # A save ends with a line about the study itself, as do a dashboard's notes.
            if "study_id" in entry and "datetime_start" not in entry:
                saved = end
        if saved < len(stored):
            log.warning("%s/%s is damaged; going on from its whole part.", self.folder, JOURNAL)
        return stored[:saved]

    def choose(self, choice: Choice) -> None:
        self.folder.write_json(CHOICE, choice.model_dump())

    def choice(self) -> Choice | None:
        """None until the trials have ended once."""
        return read_part(self.folder, CHOICE, Choice, "Run the same search again to mend it.")
