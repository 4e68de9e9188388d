"""What a run is asked to do."""

import hashlib
import json
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

from zslray.methods.config import Config
from zslray.methods.registry import find_method

if TYPE_CHECKING:
    from zslray.methods.trainer import Trainer


class RunSpec(BaseModel):
    """All that decides a run's result. It is plain JSON, so it travels to any worker."""

    model_config = ConfigDict(frozen=True)

    name: str
    method: str
    settings: dict[str, Any]
    """Every setting, with `pool` resolved."""
    data: str
    fingerprint: str
    seed: int = 0
    workers: int = 1
    fold: int | None = None
    """The validation fold that the run trains and is scored on; None for a final run."""
    oracle: bool = False
    """Whether to log the best test scores over the rounds as well."""
    shares: dict[str, float] | None = None
    """The prior file's content."""
    group: str | None = None
    """The seeds, or the trial's folds, that this run is one of."""
    study: str | None = None
    """The search or the sweep that this run belongs to."""
    refit_of: str | None = None
    """The finished run whose trained state this one scores under other settings."""
    refits: list[dict[str, Any]] = []
    """Other values of the refit settings, under which a trial's trained state is scored too."""
    source: str | None = None
    """A digest of a user's own method's code."""
    tuned: str | None = None
    """The fine-tuned backbone that made the features."""

    @property
    def trainer_type(self) -> "type[Trainer[Any]]":
        return find_method(self.method)

    @property
    def config(self) -> Config:
        return self.trainer_type.config_type.parse_stored(self.settings)

    @property
    def rounds(self) -> int:
        return self.trainer_type.rounds(self.config)

    @property
    def split(self) -> Literal["test", "val"]:
        return "test" if self.fold is None else "val"

    @property
    def is_trial(self) -> bool:
        return self.study is not None and self.fold is not None

    def differences(self, other: "RunSpec") -> list[str]:
        """What this spec has otherwise than `other`, as in "seed is 1, not 0"."""
        mine, theirs = (
            spec.model_dump(exclude={"settings", "source", "group"}) | spec.config.model_dump()
            for spec in (self, other)
        )
        if not self.has_code_of(other):
            return ["method's code has changed since"]
        keys = mine if self.method == other.method else ["method"]
        return [f"{k} is {mine[k]!r}, not {theirs[k]!r}" for k in keys if mine[k] != theirs[k]]

    def has_code_of(self, other: "RunSpec") -> bool:
        """As far as both recorded it: a stored digest may lack its second part, or be None."""
        shorter, longer = sorted([self.source or "", other.source or ""], key=len)
        return longer.startswith(shorter)

    def is_edited(self) -> bool:
        """Whether today's code of a user's own method is another than the one recorded."""
        if self.source is None:
            return False
        from zslray.methods.own import source_digest

        return not (source_digest(self.trainer_type) or "").startswith(self.source)

    def digests(self) -> dict[str, str]:
        """What tells two runs apart that their settings do not."""
        shares = self.shares and hashlib.sha256(json.dumps(self.shares).encode()).hexdigest()[:12]
        found = {"shares": shares, "source": self.source, "tuned": self.tuned}
        return {key: value for key, value in found.items() if value}

    def stage_key(self) -> str:
        """Equal for runs whose shared rounds end in the same state.

        The fold is part of it: a final run has seen the validation classes.
        """
        ignored = self.trainer_type.late_settings | {"eval_every", "checkpoint_seconds"}
        early = self.config.model_dump(mode="json", exclude=set(ignored))
        task = self.model_dump(
            exclude={"name", "settings", "data", "oracle", "group", "study", "refit_of", "refits"}
        )
        return hashlib.sha256(json.dumps([task, early], sort_keys=True).encode()).hexdigest()[:24]
