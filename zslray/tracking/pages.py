"""What each MLflow run should show, described without MLflow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zslray.experiment.endings import joint_outcome
from zslray.experiment.record import Outcome, Round, RunRecord, mean_round
from zslray.experiment.seeds import SeedGroup
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import SweepRecord
from zslray.tracking.tags import run_tags, spec_tags


@dataclass(eq=False, kw_only=True)
class Page:
    """A run that groups others: a search, a sweep, a trial's folds, or several seeds.

    Its owner sets `ending`, while the publisher's thread reads it.
    """

    id: str
    name: str
    created: float
    spec: RunSpec
    params: dict[str, Any]
    tags: dict[str, str]
    parent: "Page | None" = None
    ending: Outcome | None = None
    write_artifacts: Callable[[Path], None] | None = None
    objective: str | None = None
    varied: Sequence[str] = ()
    """With `objective`, the columns of the view that shows a group's runs."""
    notes: Sequence[str] = ()
    """What a reader should know, beside its outcome's notes."""
    run_id: str | None = None
    """Set once MLflow has the run."""

    def rounds(self, after: int) -> list[Round]:
        return []

    def outcome(self) -> Outcome | None:
        return self.ending


class RunPage(Page):
    """A run record, read from storage as it grows."""

    def __init__(self, record: RunRecord, parent: Page | None = None, kind: str = "") -> None:
        spec = record.spec
        kind = kind or ("trial" if spec.is_trial else "run")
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


class FoldsPage(Page):
    """A trial of several folds, with their means."""

    def __init__(self, name: str, records: Sequence[RunRecord], parent: Page) -> None:
        first = records[0]
        super().__init__(
            id=f"trial-{first.id}",
            name=name,
            created=first.created,
            spec=first.spec,
            params=spec_params(first.spec.model_copy(update={"fold": None})),
            tags=spec_tags(first.spec, "trial"),
            parent=parent,
        )
        self.records = records

    def rounds(self, after: int) -> list[Round]:
        numbers = (number for number in self.records[-1].round_numbers() if number > after)
        return [entry for number in numbers if (entry := mean_round(self.records, number))]

    def outcome(self) -> Outcome | None:
        outcome = joint_outcome(self.records)
        # Its last round holds the metrics already.
        return outcome and outcome.model_copy(update={"metrics": {}})


def seeds_page(group: SeedGroup) -> Page:
    first = group.records[0]
    return Page(
        id=group.id,
        name=group.name,
        created=first.created,
        spec=first.spec,
        params=spec_params(first.spec),
        tags=spec_tags(first.spec, "seeds"),
        objective=f"{first.spec.split}/zsl",
        varied=["seed"],
    )


def sweep_page(record: SweepRecord) -> Page:
    base, varied = record.base, list(record.cells[0].settings)
    return Page(
        id=record.id,
        name=base.name,
        created=record.created,
        spec=base,
        params={key: value for key, value in spec_params(base).items() if key not in varied},
        tags=spec_tags(base, "sweep"),
        objective=f"{base.split}/zsl",
        varied=[key for key in varied if key in base.settings] + ["seed"],
    )


def spec_params(spec: RunSpec) -> dict[str, Any]:
    run = spec.model_dump(include={"method", "data", "seed", "workers", "fold"}, exclude_none=True)
    return spec.settings | run
