"""Whatever a name can stand for: a run, seeds, a trial's folds, a search or a sweep."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from zslray.errors import InputError, unknown
from zslray.experiment.outcomes import failure, joint_outcome
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec
from zslray.experiment.study import StudyRecord
from zslray.experiment.sweep import SweepRecord
from zslray.storage import Folder, Workspace
from zslray.storage.claims import is_claimed

Kind = Literal["run", "seeds", "trial", "search", "sweep"]
OWNERS: dict[Kind, type[StudyRecord | SweepRecord]] = {"search": StudyRecord, "sweep": SweepRecord}


def seed_places(name: str, first: int, count: int) -> list[dict[str, Any]]:
    """What sets each seed's spec apart. A single seed needs no group."""
    if count == 1:
        return [{"name": name, "seed": first}]
    return [seed_place(name, seed) for seed in range(first, first + count)]


def seed_place(group: str, seed: int) -> dict[str, Any]:
    return {"name": f"{group}-seed{seed}", "seed": seed, "group": group}


@dataclass(frozen=True)
class RunGroup:
    """Each run's record says which groups it is in, so a group never disagrees with its runs."""

    name: str
    kind: Kind
    records: list[RunRecord]
    """By seed and fold. Those of a search or a sweep are all the runs that it started."""
    owner: StudyRecord | SweepRecord | None = None
    folder: Folder | None = None
    """Where its own manifest lies. Seeds and a trial's folds have none."""
    error: InputError | None = None
    """Why that manifest can't be read."""

    @property
    def id(self) -> str:
        """The id that its MLflow run carries as a tag."""
        if self.owner:
            return self.owner.id
        first = min(self.records, key=lambda record: record.created)
        return first.id if first.spec.name == self.name else f"{self.kind}-{first.id}"

    @property
    def spec(self) -> RunSpec:
        return self.owner.base if self.owner else self.records[0].spec

    @property
    def request(self) -> RunSpec:
        """What its name was first asked to do. A pool left to `auto` is the one its runs had."""
        if self.error:
            raise self.error
        spec = self.spec
        pools = (record.spec.settings["pool"] for record in self.records)
        had = next((pool for pool in pools if pool != "none"), None)
        if spec.settings["pool"] != "auto" or had is None:
            return spec
        return spec.model_copy(update={"settings": spec.settings | {"pool": had}})

    @property
    def created(self) -> float:
        return min(record.created for record in [self.owner, *self.records] if record)

    def state(self, workspace: Workspace) -> str:
        if self.error:
            return "damaged"
        ending = self._ending(workspace)
        # A finished search may be being extended.
        if (self.owner or not ending) and is_claimed(workspace, self.spec.study or self.name):
            return "running"
        return ending or "interrupted"

    def _ending(self, workspace: Workspace) -> str | None:
        if isinstance(self.owner, StudyRecord):
            return "finished" if self.owner.choice() else None
        if isinstance(self.owner, SweepRecord):
            # The papers' tables share their runs, so those are found through the cells.
            cells = [RunRecord.whole(workspace.runs / run) for run in self.owner.runs]
            if failure(filter(None, cells)) is not None:
                return "failed"
            return "finished" if all(cell and cell.finished for cell in cells) else None
        outcome = joint_outcome(self.records)
        return outcome.state if outcome else None

    def refuse_folds(self) -> None:
        """A trial's folds were scored on different samples, so only their means can be used."""
        if self.kind == "trial" and len(self.records) > 1:
            first = self.records[0].spec.name
            raise InputError(f"{self.name!r} has several folds. Name one, such as {first}.")

    def chosen(self, workspace: Workspace) -> "RunGroup":
        """The run or the seeds that stand for it: a search's final runs, or else itself."""
        if self.error:
            raise self.error
        if isinstance(self.owner, SweepRecord):
            raise InputError(
                f"{self.name!r} is a sweep. Name one run, such as {self.owner.runs[0]}."
            )
        if self.owner is None:
            return self
        runs = choice.runs if (choice := self.owner.choice()) else []
        if not (final := [RunRecord.open(workspace, run) for run in runs]):
            raise InputError(
                f"The search {self.name!r} has no final run yet. Run it again to finish it."
            )
        spec = final[0].spec
        return RunGroup(spec.group or spec.name, "seeds" if spec.group else "run", final)


def resolve(workspace: Workspace, name: str) -> RunGroup:
    """What a name stands for. It is looked up among the stored ones, so never leads outside."""
    if (found := find(workspace, name)) is None:
        raise unknown("run", name, (group.name for group in all_groups(workspace)))
    return found


def find(workspace: Workspace, name: str) -> RunGroup | None:
    return next((group for group in all_groups(workspace, name) if group.name == name), None)


def find_run(workspace: Workspace, name: str) -> RunRecord | None:
    """The one run whose model a name stands for: of several seeds, the first."""
    return group.chosen(workspace).records[0] if (group := find(workspace, name)) else None


def all_groups(workspace: Workspace, prefix: str = "") -> Iterator[RunGroup]:
    """Runs, then searches and sweeps, then seeds and folds. A group's name begins its runs'."""
    grouped, owned = defaultdict(list), defaultdict(list)
    for name, folder in _folders(workspace, RunRecord, prefix):
        try:
            record = RunRecord.at(folder)
        except InputError as error:
            yield RunGroup(name, "run", [], None, folder, error)
            continue
        yield RunGroup(name, "trial" if record.spec.is_trial else "run", [record], None, folder)
        # A folder that was copied by hand is in none of the original's groups.
        if name == record.spec.name:
            grouped[record.spec.group].append(record)
            owned[record.spec.study].append(record)
    for kind, owner in OWNERS.items():
        for name, folder in _folders(workspace, owner, prefix):
            try:
                yield RunGroup(name, kind, _ordered(owned[name]), owner.at(folder), folder)
            except InputError as error:
                yield RunGroup(name, kind, owned[name], None, folder, error)
    for group, records in grouped.items():
        if group and group.startswith(prefix):
            first = (records := _ordered(records))[0].spec
            alike = [record for record in records if _agree(first, record.spec)]
            yield RunGroup(group, "trial" if alike[-1].spec.fold != first.fold else "seeds", alike)


def damaged_members(workspace: Workspace, group: RunGroup) -> list[Folder]:
    """A record that can't be read says nothing, so only its name can tell where it belongs."""
    parts = {"search": "(trial|final|start)", "sweep": "cell", "seeds": "seed", "trial": "fold"}
    pattern = rf"{re.escape(group.name)}-{parts.get(group.kind, '$')}\d+(-(fold|seed)\d+)?"
    named = _folders(workspace, RunRecord, f"{group.name}-")
    return [at for name, at in named if re.fullmatch(pattern, name) and not RunRecord.whole(at)]


def _folders(
    workspace: Workspace, kind: type[RunRecord | StudyRecord | SweepRecord], prefix: str
) -> Iterator[tuple[str, Folder]]:
    parent = workspace.storage / kind.directory
    named = (name for name in parent.names() if name.startswith(prefix))
    return ((name, parent / name) for name in named if kind.format.exists(parent / name))


def _ordered(records: list[RunRecord]) -> list[RunRecord]:
    return sorted(records, key=lambda record: (record.spec.seed, record.spec.fold or 0))


def _agree(one: RunSpec, other: RunSpec) -> bool:
    """Whether two runs are seeds or folds of one request. A setting that one lacks is ignored."""
    shared = one.settings.keys() & other.settings.keys()
    apart = {"name", "seed", "refit_of", "settings", "source"} | ({"fold"} if one.study else set())
    same = one.model_dump(exclude=apart) == other.model_dump(exclude=apart)
    same = same and one.has_code_of(other)
    return same and all(one.settings[key] == other.settings[key] for key in shared)
