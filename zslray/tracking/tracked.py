"""What each MLflow run should show, described without MLflow."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zslray.experiment.groups import RunGroup
from zslray.experiment.outcomes import joint_outcome
from zslray.experiment.record import Outcome, Round, RunRecord, mean_round
from zslray.experiment.spec import RunSpec

Scored = Callable[[Mapping[str, float]], dict[str, float]]


@dataclass(eq=False, kw_only=True)
class Tracked:
    """One MLflow run. A group's owner sets `ending`, while the publisher's thread reads it."""

    id: str
    name: str
    created: float
    spec: RunSpec
    params: dict[str, Any]
    tags: dict[str, str]
    parent: "Tracked | None" = None
    ending: Outcome | None = None
    write_artifacts: Callable[[Path], None] | None = None
    objective: str | None = None
    varied: Sequence[str] = ()
    """With `objective`, the columns of the view that shows a group's runs."""
    chosen: Mapping[str, bool] = field(default_factory=dict)
    """By id, the runs that a search has chosen, and those that it chose before an extension."""
    scored: Scored = dict
    """Adds, to a trial's scores, what a search's objective function makes of them."""
    notes: Sequence[str] = ()
    """What a reader should know, beside its outcome's notes."""
    run_id: str | None = None
    table_link: str | None = None
    """Both are set once MLflow has the run. The link opens the view of a group's runs."""

    def description(self) -> Sequence[str]:
        """Paragraphs of Markdown."""
        return self.notes

    def rounds(self, after: int) -> list[Round]:
        return []

    def outcome(self) -> Outcome | None:
        return self.ending

    def caption(self, metrics: Mapping[str, float], state: str = "") -> str:
        """Its place in its group and its score, such as "#3: 61.2 val zsl" for a trial."""
        owner = self.parent.name if self.parent else self.spec.study
        place = re.sub(r"^trial0*(?=\d)", "#", self.name.removeprefix(f"{owner}-"))
        wanted = (self.parent and self.parent.objective, "test/zsl", "val/zsl")
        # The dashboard shows only what follows a slash.
        scores = [f"{metrics[k]:.1f} {k.replace('/', ' ')}" for k in wanted if k and k in metrics]
        scores = [f"pruned at {score}" for score in scores] if state == "pruned" else scores
        return ": ".join([place] * (place != self.name) + scores[:1]) or "zslray"


class TrackedRun(Tracked):
    """A run record, read from storage as it grows."""

    def __init__(self, record: RunRecord, parent: Tracked | None = None, kind: str = "") -> None:
        self.record, spec = record, record.spec
        tags = spec_tags(spec, kind or ("trial" if spec.is_trial else "run"))
        tags |= {f"version.{library}": version for library, version in record.versions.items()}
        tags |= {"mlflow.source.git.commit": record.commit.id} if record.commit else {}
        super().__init__(
            id=record.id,
            name=spec.name,
            created=record.created,
            spec=spec,
            params=spec_params(spec),
            tags=tags | {"group": spec.group or ""},
            parent=parent,
        )

    def rounds(self, after: int) -> list[Round]:
        return self.record.rounds(after)

    def outcome(self) -> Outcome | None:
        return self.record.outcome()


class TrackedGroup(Tracked):
    """The parent of several seeds, a trial's folds, a sweep's cells or a search's trials."""

    def __init__(
        self,
        group: RunGroup,
        varied: Sequence[str] = ("seed",),
        parent: Tracked | None = None,
        spec: RunSpec | None = None,
    ) -> None:
        spec, self.folds = spec or group.spec, group.records if group.kind == "trial" else []
        super().__init__(
            id=group.id,
            name=group.name,
            created=group.created,
            spec=spec,
            params={key: value for key, value in spec_params(spec).items() if key not in varied},
            tags=spec_tags(spec, group.kind),
            parent=parent,
            objective=None if parent else f"{spec.split}/zsl",
            varied=varied,
        )

    def rounds(self, after: int) -> list[Round]:
        """A trial shows its folds' means."""
        numbers = (n for last in self.folds[-1:] for n in last.round_numbers() if n > after)
        return [entry for number in numbers if (entry := mean_round(self.folds, number))]

    def outcome(self) -> Outcome | None:
        return joint_outcome(self.folds) if self.folds else self.ending


def spec_params(spec: RunSpec) -> dict[str, Any]:
    run = spec.model_dump(include={"method", "data", "seed", "workers", "fold"}, exclude_none=True)
    return spec.settings | run


def spec_tags(spec: RunSpec, kind: str) -> dict[str, str]:
    """Users search by these, so docs/tracking.md explains each."""
    pool = spec.settings["pool"]
    names = {"method", "data", "fingerprint", "refit_of", "study"}
    return {
        "kind": kind,
        "split": spec.split,
        "pool": pool,
        "oracle_prior": str(pool != "none" and spec.config.given_prior == "oracle").lower(),
        "refit": str(spec.refit_of is not None).lower(),
        **spec.model_dump(include=names, exclude_none=True),
        **spec.digests(),
    }
