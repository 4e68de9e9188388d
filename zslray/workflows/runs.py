"""List and remove runs and studies."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from zslray.errors import InputError, unknown
from zslray.experiment.record import RUN, RunRecord
from zslray.experiment.study import STUDY, StudyRecord
from zslray.storage import Workspace, check_name
from zslray.storage.claims import claim, is_claimed
from zslray.tracking.location import without_credentials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunInfo:
    name: str
    kind: str
    """run, trial or search."""
    method: str
    data: str
    state: str
    """running, finished, failed, pruned or interrupted."""
    started: datetime
    metrics: dict[str, float]
    """Empty for a search, whose final runs are listed too."""


def list_runs(*, trials: bool = False) -> list[RunInfo]:
    """The runs and searches in storage, oldest first; with `trials`, searches' trials too."""
    workspace = Workspace.from_environment()
    found = []
    for record in _records(workspace):
        spec = record.spec
        if trials or not spec.is_trial:
            outcome = record.outcome()
            state = outcome.state if outcome else _liveness(workspace, spec.study or spec.name)
            kind, metrics = "trial" if spec.is_trial else "run", outcome.metrics if outcome else {}
            started = datetime.fromtimestamp(record.created, UTC)
            found.append(RunInfo(spec.name, kind, spec.method, spec.data, state, started, metrics))
    for name in STUDY.names(workspace.studies):
        study = StudyRecord.open(workspace, name)
        state, base = _liveness(workspace, name), study.spec.base
        state = "finished" if state != "running" and study.choice() else state
        started = datetime.fromtimestamp(study.created, UTC)
        found.append(RunInfo(name, "search", base.method, base.data, state, started, {}))
    return sorted(found, key=lambda info: info.started)


def remove_run(name: str) -> list[str]:
    """Delete a run, or a study with its trials and final runs, and return the names deleted.

    MLflow keeps its copies under "Deleted" until `mlflow gc` is run.
    """
    workspace = Workspace.from_environment()
    check_name("run", name)
    if STUDY.exists(workspace.studies / name):
        study = StudyRecord.open(workspace, name)
        records = [record for record in _records(workspace) if record.spec.study == name]
        owner, ids = name, [study.id]
    elif RUN.exists(workspace.runs / name):
        study, records = None, [RunRecord.open(workspace, name)]
        owner, ids = records[0].spec.study or name, []
    else:
        raise unknown("run", name, RUN.names(workspace.runs) + STUDY.names(workspace.studies))
    with claim(workspace, [owner]):
        for record in records:
            RUN.remove(record.folder)
            # Without its method, a trial's shared stage can't be found.
            with suppress(InputError):
                if study and record.spec.is_trial:
                    (workspace.stages / record.spec.stage_key()).remove()
        if study:
            STUDY.remove(study.folder)
    _forget(workspace, ids + [record.id for record in records])
    return [record.spec.name for record in records] + ([name] if study else [])


def _records(workspace: Workspace) -> list[RunRecord]:
    return [RunRecord.open(workspace, name) for name in RUN.names(workspace.runs)]


def _liveness(workspace: Workspace, name: str) -> str:
    return "running" if is_claimed(workspace, name) else "interrupted"


def _forget(workspace: Workspace, ids: list[str]) -> None:
    from zslray.tracking.upload import Uploader

    try:
        uploader = Uploader(workspace)
        for record_id in ids:
            uploader.delete(record_id)
    except Exception as error:
        log.warning("MLflow still shows what was removed: %s", without_credentials(str(error)))
