"""The run record: all that a run produced, as plain files in storage."""

import platform
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from zslray.errors import InputError, unknown
from zslray.experiment.checkpoints import Checkpoints
from zslray.experiment.spec import RunSpec
from zslray.methods.task import Schema
from zslray.storage import Folder, Format, Workspace, check_name

RUN = Format("run", 1)
OUTCOME = "outcome.json"
ARRAYS = "arrays.safetensors"
LIBRARIES = ("zslray", "torch", "numpy", "ray", "optuna", "mlflow")


class Round(BaseModel):
    """What one round logged."""

    number: int
    """The rounds done, this one included."""
    metrics: dict[str, float]
    prior: dict[str, float] | None = None
    time: float = Field(default_factory=time.time)


class Outcome(BaseModel):
    """How a run ended. Running it again goes on from anything but `finished`."""

    state: Literal["finished", "failed", "pruned", "interrupted"]
    metrics: dict[str, float] = {}
    prior: dict[str, float] | None = None
    true_prior: dict[str, float] | None = None
    model_schema: Schema | None = None
    notes: list[str] = []
    """What a reader of the metrics should know, or why the run failed."""
    hardware: str | None = None
    time: float = Field(default_factory=time.time)


@dataclass(frozen=True)
class RunRecord:
    """Rank 0 writes it; anyone may read it while it grows."""

    folder: Folder
    spec: RunSpec
    id: str
    """Tells this run from an earlier, removed one of the same name."""
    created: float
    versions: dict[str, str]

    @classmethod
    def open(cls, workspace: Workspace, name: str) -> "RunRecord":
        folder = workspace.runs / check_name("run", name)
        if not RUN.exists(folder):
            raise unknown("run", name, RUN.names(workspace.runs))
        manifest = RUN.read(folder)
        return cls(folder, RunSpec.model_validate(manifest.pop("spec")), **manifest)

    @classmethod
    def start(cls, workspace: Workspace, spec: RunSpec) -> "RunRecord":
        """Make a run's record, or reopen it if the same run was started before."""
        folder = workspace.runs / spec.name
        if not RUN.exists(folder):
            folder.remove()
            manifest = {"id": uuid.uuid4().hex, "created": time.time(), "versions": _versions()}
            RUN.write(folder, {"spec": spec.model_dump(mode="json"), **manifest})
        record = cls.open(workspace, spec.name)
        if differences := record.spec.differences(spec):
            raise InputError(
                f"The run {spec.name!r} exists, and its {'; '.join(differences)}. "
                "Choose another name."
            )
        if not record.finished:
            folder.delete(OUTCOME)
        return record

    @classmethod
    def conflicts(cls, workspace: Workspace, spec: RunSpec) -> list[str]:
        """How the stored run of this name, if there is one, differs from a request."""
        stored = RUN.exists(workspace.runs / spec.name)
        return cls.open(workspace, spec.name).spec.differences(spec) if stored else []

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder / "checkpoints")

    @property
    def model_folder(self) -> Folder:
        return self.folder / "model"

    @property
    def finished(self) -> bool:
        outcome = self.outcome()
        return outcome is not None and outcome.state == "finished"

    def add_round(self, entry: Round) -> None:
        # A file a round, since object stores can't append.
        (self.folder / "rounds").write_json(f"{entry.number:06}.json", entry.model_dump())

    def rounds(self, after: int = 0) -> list[Round]:
        folder = self.folder / "rounds"
        names = [name for name in folder.names() if int(name.removesuffix(".json")) > after]
        return [Round.model_validate(folder.read_json(name)) for name in names]

    def write_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
        self.folder.write(ARRAYS, safetensors.numpy.save(contiguous))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Predictions and the arrays for figures, once the run has finished."""
        return safetensors.numpy.load(self.folder.read(ARRAYS))

    def end(self, outcome: Outcome) -> None:
        self.folder.write_json(OUTCOME, outcome.model_dump(mode="json"))

    def outcome(self) -> Outcome | None:
        """None while the run goes on, or if it was killed."""
        try:
            return Outcome.model_validate(self.folder.read_json(OUTCOME))
        except FileNotFoundError:
            return None


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
