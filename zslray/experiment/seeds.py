"""A group of seeds: the runs `NAME-seedS` that differ in nothing but S."""

import re
from dataclasses import dataclass

from zslray.experiment.record import RunRecord
from zslray.storage import Workspace


def seed_names(name: str, first: int, count: int) -> dict[int, str]:
    """Each seed's run's name."""
    if count == 1:
        return {first: name}
    return {seed: f"{name}-seed{seed}" for seed in range(first, first + count)}


def group_name(run: str) -> str | None:
    found = re.fullmatch(r"(.+)-seed\d+", run)
    return found[1] if found else None


@dataclass(frozen=True)
class SeedGroup:
    """Its runs' records are all that it stores, so it never disagrees with them."""

    name: str
    records: list[RunRecord]
    """By rising seed."""

    @classmethod
    def of(cls, name: str, records: list[RunRecord]) -> "SeedGroup | None":
        named = [
            record for record in records if record.spec.name == f"{name}-seed{record.spec.seed}"
        ]
        named.sort(key=lambda record: record.spec.seed)
        shared = [record.spec.model_dump(exclude={"name", "seed", "refit_of"}) for record in named]
        # A later zslray may record more settings for a seed that it adds.
        alike = [r for r, spec in zip(named, shared, strict=True) if _agree(spec, shared[0])]
        return cls(name, alike) if alike else None

    @classmethod
    def find(cls, workspace: Workspace, name: str) -> "SeedGroup | None":
        folders = [
            workspace.runs / run for run in workspace.runs.names() if group_name(run) == name
        ]
        return cls.of(name, [record for folder in folders if (record := RunRecord.whole(folder))])

    @property
    def id(self) -> str:
        return f"seeds-{self.records[0].id}"


def _agree(one: object, other: object) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(one[key], other[key]) for key in one.keys() & other.keys())
    return one == other
