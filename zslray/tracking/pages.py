"""What each MLflow run should show, described without MLflow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zslray.experiment.record import Outcome, Round, RunRecord
from zslray.experiment.spec import RunSpec
from zslray.tracking.tags import run_tags


@dataclass(eq=False, kw_only=True)
class Page:
    """A run that groups others: a search, a trial's folds, or several seeds.

    Its owner adds to `history` and sets `ending`, while the publisher's thread reads them.
    """

    id: str
    name: str
    created: float
    spec: RunSpec
    params: dict[str, Any]
    tags: dict[str, str]
    parent: "Page | None" = None
    history: list[Round] = field(default_factory=list)
    ending: Outcome | None = None
    write_artifacts: Callable[[Path], None] | None = None
    run_id: str | None = None
    """Set once MLflow has the run."""

    def rounds(self, after: int) -> list[Round]:
        return [entry for entry in self.history if entry.number > after]

    def outcome(self) -> Outcome | None:
        return self.ending


class RunPage(Page):
    """A run record, read from storage as it grows."""

    def __init__(self, record: RunRecord, parent: Page | None = None, kind: str = "run") -> None:
        spec = record.spec
        super().__init__(
            id=record.id,
            name=spec.name,
            created=record.created,
            spec=spec,
            params=spec_params(spec),
            tags=run_tags(record, kind),
            parent=parent,
        )
        self.record = record

    def rounds(self, after: int) -> list[Round]:
        return self.record.rounds(after)

    def outcome(self) -> Outcome | None:
        return self.record.outcome()


def spec_params(spec: RunSpec) -> dict[str, Any]:
    run = spec.model_dump(include={"method", "data", "seed", "workers", "fold"}, exclude_none=True)
    return spec.settings | run
