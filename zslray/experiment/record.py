"""The run record: all that a run produced, as plain files in storage."""

import logging
import platform
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError, model_validator

from zslray import __version__
from zslray.errors import InputError
from zslray.experiment.commit import Commit, current_commit
from zslray.experiment.spec import RunSpec
from zslray.methods.schema import Schema
from zslray.storage import Folder, Format, Workspace
from zslray.storage.records import Record, refuse_differences

if TYPE_CHECKING:
    from zslray.experiment.checkpoints import Checkpoints

log = logging.getLogger(__name__)

State = Literal["finished", "failed", "pruned", "interrupted"]
PartT = TypeVar("PartT", bound=BaseModel)


def group_by_name(name: str, seed: object, study: str | None) -> str | None:
    """The group of a run in format 1, where only its name says what it belongs to."""
    found = re.fullmatch(rf"(.+)-seed{seed}" + r"|(.+-trial\d+)-fold\d+" * bool(study), name)
    return found and found[found.lastindex or 0]


def _record_group(manifest: dict[str, Any], _: object) -> None:
    spec = manifest["spec"]
    spec["group"] = group_by_name(spec["name"], spec.get("seed", 0), spec.get("study"))


RUN = Format("run", 2, migrations={1: _record_group})
OUTCOME = "outcome.json"
ARRAYS = "arrays.safetensors"
SOURCE = "source"
LIBRARIES = ("torch", "numpy", "ray", "optuna", "mlflow")
MOST_CURVES = 200


class Round(BaseModel):
    """What one round logged."""

    number: int
    """The rounds done, this one included."""
    metrics: dict[str, float]
    prior: dict[str, float] | None = None
    prior_curves: dict[str, list[float]] = {}
    """The largest shares at each of the round's iterations, if the method has any."""
    time: float = Field(default_factory=time.time)

    def largest_shares(self) -> dict[str, float]:
        """Of many classes, only these are followed over time."""
        return dict(sorted((self.prior or {}).items(), key=lambda item: -item[1])[:MOST_CURVES])


class WorkerInfo(BaseModel):
    """Where one rank trains."""

    node: str
    device: str
    warning: str | None = None


class Outcome(BaseModel):
    """How a run ended. Running it again goes on from anything but `finished`."""

    state: State
    metrics: dict[str, float] = {}
    refits: list[dict[str, float]] = []
    """The scores under each of the spec's `refits`; none for one that diverged."""
    prior: dict[str, float] | None = None
    true_prior: dict[str, float] | None = None
    model_schema: Schema | None = None
    counted: list[str] | None = None
    """The classes of the counts, where they are not the model's last ones."""
    counts_checked: bool = True
    """Whether any labels stand behind the counts."""
    notes: list[str] = []
    """What a reader of the metrics should know, or why the run failed."""
    hardware: str | None = None
    threads: int | None = None
    precision: str | None = None
    """The format of the training's matrix products, with `auto` resolved."""
    workers: list[WorkerInfo] = []
    time: float = Field(default_factory=time.time)

    @model_validator(mode="after")
    def _migrate(self) -> Self:
        """Releases up to 0.3.0 stored `counts_checked` only as these words of a note."""
        if "counts_checked" not in self.model_fields_set:
            self.counts_checked = not any("nothing to calibrate on" in note for note in self.notes)
        return self


class RunRecord(Record):
    """Rank 0 writes it; anyone may read it while it grows."""

    format, directory = RUN, "runs"

    spec: RunSpec
    versions: dict[str, str]
    commit: Commit | None = None

    @classmethod
    def create(cls, folder: Folder, spec: RunSpec) -> Self:
        from zslray.methods.own import source_files, source_text

        files = source_files(spec.trainer_type) if spec.source else {}
        commit = current_commit([path for path in files.values() if path.is_file()])
        record = cls.new(folder, spec=spec, versions=_versions(), commit=commit)
        for name, path in files.items():
            if text := source_text(path):
                package, _, file = f"{SOURCE}/{name}".rpartition("/")
                (folder / package).write(file, text)
        return record

    @classmethod
    def start(cls, workspace: Workspace, spec: RunSpec) -> Self:
        """Make a run's record, or reopen it if the same run was started before."""
        if (record := cls.find(workspace, spec.name)) is None:
            return cls.create(workspace.runs / spec.name, spec)
        refuse_differences("run", spec.name, record.spec.differences(spec))
        if spec.group not in (None, record.spec.group):
            record = record.stored(spec=record.spec.model_copy(update={"group": spec.group}))
        return record.reopened()

    def reopened(self) -> Self:
        """Unless it has finished, forget how it ended, so that it can go on."""
        if not self.finished:
            self.folder.delete(OUTCOME)
            (self.folder / "workers").remove()
        return self

    @property
    def checkpoints(self) -> "Checkpoints":
        from zslray.experiment.checkpoints import Checkpoints

        return Checkpoints(self.folder / "checkpoints")

    @property
    def model_folder(self) -> Folder:
        return self.folder / "model"

    @property
    def source_folder(self) -> Folder:
        """A copy of a user's own method, for the user to restore. Nothing imports it."""
        return self.folder / SOURCE

    @property
    def finished(self) -> bool:
        outcome = self.outcome()
        return outcome is not None and outcome.state == "finished"

    def add_round(self, entry: Round) -> None:
        # A file a round, since object stores can't append.
        (self.folder / "rounds").write_json(f"{entry.number:06}.json", entry.model_dump())

    def round_numbers(self) -> list[int]:
        return _numbers(self.folder / "rounds")

    def round(self, number: int) -> Round | None:
        return read_part(self.folder / "rounds", f"{number:06}.json", Round, "It is left out.")

    def rounds(self, after: int = 0) -> list[Round]:
        return [entry for n in self.round_numbers() if n > after and (entry := self.round(n))]

    def add_worker(self, rank: int, info: WorkerInfo) -> None:
        (self.folder / "workers").write_json(f"{rank:06}.json", info.model_dump())

    def workers(self) -> list[WorkerInfo]:
        """Those that have started, by rank."""
        folder = self.folder / "workers"
        names = (f"{rank:06}.json" for rank in _numbers(folder))
        return [
            w for name in names if (w := read_part(folder, name, WorkerInfo, "It is left out."))
        ]

    def write_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
        self.folder.write(ARRAYS, safetensors.numpy.save(contiguous))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Predictions and the arrays for figures, once the run has finished."""
        try:
            return safetensors.numpy.load(self.folder.read(ARRAYS))
        except (FileNotFoundError, safetensors.SafetensorError):
            raise InputError(
                f"{self.folder}/{ARRAYS} is missing or damaged. "
                f"To score the run again: zslray evaluate {self.spec.name}"
            ) from None

    def end(self, outcome: Outcome) -> None:
        workers = self.workers()
        warnings = [worker.warning for worker in workers if worker.warning]
        more = {"workers": workers, "notes": outcome.notes + warnings[:1]}
        self.folder.write_json(OUTCOME, outcome.model_copy(update=more).model_dump(mode="json"))

    def outcome(self) -> Outcome | None:
        """None while the run goes on, or if it was killed."""
        return read_part(self.folder, OUTCOME, Outcome, "Run the same command again to mend it.")


def report_workers(records: Sequence[RunRecord]) -> bool:
    """Pass on the warnings of these runs' workers, and return whether any has started."""
    workers = [worker for record in records for worker in record.workers()]
    for warning in filter(None, (worker.warning for worker in workers)):
        _warn_once(warning)
    return bool(workers)


def mean_round(records: Sequence[RunRecord], number: int) -> Round | None:
    """The folds' mean metrics in a round, if all have logged it."""
    entries = [entry for record in records if (entry := record.round(number))]
    if len(entries) < len(records):
        return None
    metrics = mean_metrics([entry.metrics for entry in entries])
    return Round(number=number, metrics=metrics, time=max(entry.time for entry in entries))


def mean_metrics(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each metric that all rows have."""
    shared = (name for name in rows[0] if all(name in row for row in rows))
    return {name: fmean(row[name] for row in rows) for name in shared}


def read_part(folder: Folder, name: str, model: type[PartT], remedy: str) -> PartT | None:
    """A file that the rest of a record can do without. A damaged one counts as absent."""
    try:
        return model.model_validate_json(folder.read(name))
    except FileNotFoundError:
        return None
    except ValidationError:
        _warn_once(f"{folder}/{name} is damaged. {remedy}")
        return None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _numbers(folder: Folder) -> list[int]:
    names = folder.names()
    return sorted(int(name[:-5]) for name in names if re.fullmatch(r"[0-9]{6,}\.json", name))


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "zslray": __version__}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
