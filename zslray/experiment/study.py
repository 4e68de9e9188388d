"""What a search is asked to do, and its record in storage."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from zslray.data.dataset import Dataset
from zslray.errors import InputError, unknown
from zslray.experiment.spec import RunSpec, plan_run
from zslray.storage import Folder, Format, Workspace, check_name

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


class Choice(BaseModel):
    """The best trial when the search last ended, and the final runs of its settings."""

    trial: int
    settings: dict[str, Any]
    runs: list[str]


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
        manifest = STUDY.read(folder)
        return cls(folder, StudySpec.model_validate(manifest.pop("spec")), **manifest)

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

    def choose(self, choice: Choice) -> None:
        self.folder.write_json(CHOICE, choice.model_dump())

    def choice(self) -> Choice | None:
        """None until the trials have ended once."""
        if not self.folder.has(CHOICE):
            return None
        return Choice.model_validate(self.folder.read_json(CHOICE))
