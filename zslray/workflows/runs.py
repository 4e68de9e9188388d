"""List and remove runs, groups of seeds, studies and sweeps. Both work on damaged ones too."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from zslray.errors import InputError
from zslray.experiment.groups import OWNERS, RunGroup, all_groups, damaged_members, resolve
from zslray.experiment.outcomes import joint_outcome
from zslray.experiment.record import RUN
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import SweepRecord
from zslray.methods.registry import FINETUNING
from zslray.storage import Workspace
from zslray.storage.claims import claim, is_claimed
from zslray.storage.formats import MANIFEST
from zslray.tracking.location import without_credentials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunInfo:
    name: str
    kind: str
    """run, seeds, trial, search or sweep."""
    method: str
    data: str
    state: str
    """running, finished, failed, pruned, interrupted or damaged."""
    started: datetime
    metrics: dict[str, float]
    """The means for a group of seeds. Empty for a search, whose final runs are listed too."""


def list_runs(*, trials: bool = False) -> list[RunInfo]:
    """The runs and searches in storage, oldest first; with `trials`, searches' trials too."""
    workspace = Workspace.from_environment()

    def is_listed(group: RunGroup) -> bool:
        if group.damaged or group.owner:
            return True
        if group.spec.name == group.name or group.kind == "run":
            return trials or group.kind == "run"
        return len(group.records) > 1 and not group.spec.study

    found = [_info(workspace, group) for group in all_groups(workspace) if is_listed(group)]
    return sorted(found, key=lambda info: info.started)


def remove_run(name: str) -> list[str]:
    """Delete a run, a group of seeds, or a study or a sweep with its own runs.

    Returns the names deleted. MLflow keeps its copies under "Deleted" until `mlflow gc` is run.
    """
    workspace = Workspace.from_environment()
    group = resolve(workspace, name)
    damaged = [other.name for other in damaged_members(workspace, group)]
    runs = [record.folder.name for record in group.records] + damaged
    study = group.records[0].spec.study if group.records else None
    with claim(workspace, [study] if study else sorted({name, *runs})):
        for run in [name] if group.kind == "run" else runs:
            RUN.remove(workspace.runs / run)
        # Only a finished fine-tuning has removed its decoded images itself.
        for spec in (record.spec for record in group.records if record.spec.method == FINETUNING):
            _remove_pixels(workspace, spec)
        if owner := OWNERS.get(group.kind):
            for record in group.records:
                # Without its method, a trial's shared stage can't be found.
                with suppress(InputError):
                    (workspace.stages / record.spec.stage_key()).remove()
            owner.format.remove(workspace.storage / owner.directory / name)
    # A folder that was copied by hand has its original's id, which must stay in MLflow. The parent
    # of some seeds has an id made from its first seed's, which may be any of these.
    own = [record for record in group.records if record.spec.name == record.folder.name]
    ids = {id for record in own for id in (record.id, replace(group, records=[record]).id)}
    _forget(workspace, ids | ({group.id} if group.owner else set()))
    if lost := damaged + [name] * bool(group.damaged):
        log.warning("MLflow may still show %s, whose id was lost.", ", ".join(lost))
    return [*sorted(set(runs) - {name}), name]


def _remove_pixels(workspace: Workspace, spec: RunSpec) -> None:
    from zslray.data import store

    with suppress(InputError):
        store.open_dataset(workspace, spec.data, spec.fingerprint)
        store.remove_dataset(workspace, spec.data)


def state_of(workspace: Workspace, group: RunGroup) -> str:
    state = group.state(workspace)
    # A finished search may be being extended.
    if (group.owner or not state) and is_claimed(workspace, group.spec.study or group.name):
        return "running"
    return state or "interrupted"


def _info(workspace: Workspace, group: RunGroup) -> RunInfo:
    if group.damaged:
        log.warning("%s", group.error)
        return RunInfo(
            group.name, group.kind, "", "", "damaged", group.damaged.modified(MANIFEST), {}
        )
    outcome = None if group.owner else joint_outcome(group.records)
    subject = group.owner if isinstance(group.owner, SweepRecord) else group.spec
    about = (
        subject.method,
        subject.data,
        state_of(workspace, group),
        datetime.fromtimestamp(group.created, UTC),
    )
    return RunInfo(group.name, group.kind, *about, outcome.metrics if outcome else {})


def _forget(workspace: Workspace, ids: set[str]) -> None:
    from zslray.tracking.upload import Uploader

    try:
        uploader = Uploader(workspace)
        for record_id in ids:
            uploader.delete(record_id)
    except Exception as error:
        log.warning("MLflow still shows what was removed: %s", without_credentials(str(error)))
