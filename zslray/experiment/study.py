"""What a search is asked to do, and its record in storage."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from zslray.experiment.record import read_part
from zslray.experiment.spec import RunSpec
from zslray.storage import Format
from zslray.storage.records import Record

CHOICE = "choice.json"
DEFAULT_TRIALS = 20
COSTS = ("time/seconds", "memory/peak_gb")
"""The objectives that are minimised."""
COMPUTED = "objective"
"""The metric that a user's function of the other metrics gives."""
METHOD = "method"
"""What a search of several methods draws first."""


def _as_one_arm(manifest: dict[str, Any], _: object) -> None:
    spec = manifest["spec"]
    spec["arms"] = [{key: spec.pop(key) for key in ("base", "space")}]
    spec["objectives"] = [spec.pop("objective")]


STUDY = Format("study", 2, migrations={1: _as_one_arm})


def merit(objective: str, metrics: Mapping[str, float]) -> float:
    """An objective's value, turned so that more is better."""
    return -metrics[objective] if objective in COSTS else metrics[objective]


class Arm(BaseModel):
    """One of the methods that a search tries."""

    model_config = ConfigDict(frozen=True)

    base: RunSpec
    """Named as the study, with the settings that trials start from."""
    space: dict[str, Any] | None
    """None for a define-by-run function, which can't be stored."""
    fixed: tuple[str, ...] = ()
    """The settings that were set by name, and so are not searched."""

    @property
    def start(self) -> dict[str, Any]:
        return self.base.config.model_dump(mode="json")


class StudySpec(BaseModel):
    """All that must stay the same when a search is extended. Only its spaces may grow."""

    model_config = ConfigDict(frozen=True)

    arms: list[Arm]
    objectives: list[str]
    folds: int

    @property
    def base(self) -> RunSpec:
        return self.arms[0].base

    @property
    def name(self) -> str:
        return self.base.name

    @property
    def objective(self) -> str:
        """The one by which the winner is chosen."""
        return self.objectives[0]

    def shown(self, arm: int, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Drawn settings as users see them: with the method, if there are several."""
        return ({METHOD: self.arms[arm].base.method} if len(self.arms) > 1 else {}) | dict(settings)

    def trial_name(self, number: int) -> str:
        return f"{self.name}-trial{number:03}"

    def trial_names(self, number: int) -> list[str]:
        """A trial is one run for each fold."""
        name = self.trial_name(number)
        return [name] if self.folds == 1 else [f"{name}-fold{f}" for f in range(self.folds)]

    def differences(self, other: "StudySpec") -> list[str]:
        mine, theirs = (
            {
                "method": ", ".join(arm.base.method for arm in spec.arms),
                "objective": ", ".join(spec.objectives),
                "folds": spec.folds,
            }
            for spec in (self, other)
        )
        own = [f"{k} is {mine[k]!r}, not {theirs[k]!r}" for k in mine if mine[k] != theirs[k]]
        pairs = zip(self.arms, other.arms, strict=False)
        found = (each for one, two in pairs for each in one.base.differences(two.base))
        return own or list(dict.fromkeys(found))


class Conduct(BaseModel):
    """How a search goes on, and how far, which a later command may change."""

    model_config = ConfigDict(frozen=True)

    trials: int | None = None
    seconds: float | None = None
    patience: int | None = None
    seeds: int | None = None
    sampler: str = "tpe"
    pruner: str = "asha"
    firsts: list[tuple[int, dict[str, Any]]] = []
    """Arms and their settings, to try before any that are drawn."""

    @property
    def most_trials(self) -> float:
        return self.trials or (math.inf if self.seconds or self.patience else DEFAULT_TRIALS)

    def changed(self, **asked: Any) -> "Conduct":
        """Any limit replaces all the earlier ones, which would stop what it extends."""
        given = {name: value for name, value in asked.items() if value is not None}
        limits = dict.fromkeys(["trials", "seconds", "patience"])
        return self.model_copy(update=limits | given if limits.keys() & given else given)


class Point(BaseModel):
    """Settings that were tried."""

    settings: dict[str, Any] = {}
    """The drawn settings only."""
    metrics: dict[str, float] = {}
    """Means over the folds, at the last scored round."""


class Trial(Point):
    """One training, as the Optuna study holds it. Once finished, it is the best of its points."""

    number: int
    state: Literal["running", "finished", "pruned", "failed"]
    arm: int = 0
    params: dict[str, Any] = {}
    """What its space asked Optuna for. A space function may add settings, or replace some."""
    refits: list[Point] = []
    """The other values of the refit settings under which it is scored."""
    error: str | None = None
    time: float
    """When it ended, or else started."""

    @property
    def points(self) -> list[Point]:
        whole = ({"settings": self.settings | refit.settings} for refit in self.refits)
        return [self, *(r.model_copy(update=w) for r, w in zip(self.refits, whole, strict=True))]

    @property
    def tried(self) -> list[dict[str, Any]]:
        """Each point's params."""
        return [self.params, *(self.params | refit.settings for refit in self.refits)]


class Gain(NamedTuple):
    """A lead on fresh folds, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        places = 1 if self.high - self.low >= 0.2 else 3
        return "{:.{p}f} ({:.{p}f} to {:.{p}f})".format(*self, p=places)


class Choice(BaseModel):
    """What the search chose when it last ended, and the final runs of those settings."""

    trial: int | None
    """None for starting settings that are no trial's best."""
    arm: int = 0
    settings: dict[str, Any]
    runs: list[str] = []
    among: int | None = None
    """How many trials it was chosen among. Format 1 took the best, and kept no count."""
    is_start: bool = False
    challenger: int | None = None
    """The trial that met the starting settings on `folds` fresh folds, and led them by `lead`."""
    lead: Gain | None = None
    folds: int = 0
    metrics: dict[str, float] = {}
    """The chosen settings' means on those folds."""

    @property
    def gain(self) -> Gain | None:
        return Gain(0.0, 0.0, 0.0) if self.is_start else self.lead

    def final_name(self, study: str) -> str:
        """An extended search may choose anew, and those final runs need other names."""
        return f"{study}-start{self.arm}" if self.trial is None else f"{study}-final{self.trial:03}"

    def verdict(self, objective: str) -> str:
        """What the search gained, in one line."""
        duel = f"in {objective} on {self.folds} fresh folds"
        if self.is_start and self.lead:
            return (
                f"The starting settings are kept: the best trial, {self.challenger}, "
                f"gains {self.lead} {duel}, which is no clear lead."
            )
        if self.is_start:
            return f"The starting settings are kept: no trial beat them in {objective}."
        if self.lead:
            return f"Trial {self.trial} gains {self.lead} over the starting settings, {duel}."
        return f"Trial {self.trial} is chosen, and was not compared with the starting settings."


class StudyRecord(Record):
    format, directory = STUDY, "studies"

    spec: StudySpec
    conduct: Conduct = Conduct()

    @property
    def base(self) -> RunSpec:
        return self.spec.base

    def choose(self, choice: Choice) -> None:
        self.folder.write_json(CHOICE, choice.model_dump())

    def choice(self) -> Choice | None:
        """None until the trials have ended once."""
        return read_part(self.folder, CHOICE, Choice, "Run the same search again to mend it.")
