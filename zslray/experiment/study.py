"""What a search is asked to do, and its record in storage."""

import json
import logging
import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from zslray.experiment.record import read_part
from zslray.experiment.spec import RunSpec
from zslray.storage import Format
from zslray.storage.records import Record

log = logging.getLogger(__name__)

STUDY = Format("study", 1)
JOURNAL = "optuna.journal"
CHOICE = "choice.json"
DEFAULT_TRIALS = 20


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

    def differences(self, other: "StudySpec") -> list[str]:
        mine, theirs = (spec.model_dump(exclude={"base"}) for spec in (self, other))
        own = [f"{k} is {mine[k]!r}, not {theirs[k]!r}" for k in mine if mine[k] != theirs[k]]
        return self.base.differences(other.base) + own


class Extent(BaseModel):
    """How far a search is to go, which a later command may change. None was not asked for."""

    model_config = ConfigDict(frozen=True)

    trials: int | None = None
    seconds: float | None = None
    seeds: int | None = None

    @property
    def most_trials(self) -> float:
        return self.trials or (math.inf if self.seconds else DEFAULT_TRIALS)

    def after(self, earlier: "Extent") -> "Extent":
        """Either limit replaces both earlier ones, which would stop what it extends."""
        limits = self if self.trials or self.seconds else earlier
        return limits.model_copy(update={"seeds": self.seeds or earlier.seeds})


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


class StudyRecord(Record):
    format, directory = STUDY, "studies"

    spec: StudySpec
    extent: Extent = Extent()
    fixed: tuple[str, ...] = ()
    """The settings that were set by name, and so are not searched."""

    @property
    def base(self) -> RunSpec:
        return self.spec.base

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
