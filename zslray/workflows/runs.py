"""List and remove runs, groups of seeds, studies and sweeps. Both work on damaged ones too."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from zslray.errors import InputError, unknown
from zslray.experiment.endings import joint_outcome
from zslray.experiment.record import RUN, RunRecord
from zslray.experiment.seeds import SeedGroup, group_name
from zslray.experiment.study import STUDY, StudyRecord
from zslray.experiment.sweep import SWEEP, SweepRecord
from zslray.storage import Folder, Workspace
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
    found, seeds = [], defaultdict(list)
    for name in RUN.names(workspace.runs):
        try:
            record = RunRecord.at(workspace.runs / name)
        except InputError as error:
            found.append(_damaged(workspace.runs / name, name, "run", error))
            continue
        spec = record.spec
        if trials or not spec.is_trial:
            found.append(_info(workspace, name, "trial" if spec.is_trial else "run", [record]))
        if (group := group_name(name)) and not spec.study:
            seeds[group].append(record)
    for name, records in seeds.items():
        if (together := SeedGroup.of(name, records)) and len(together.records) > 1:
            found.append(_info(workspace, name, "seeds", together.records))
    for name in STUDY.names(workspace.studies):
        try:
            study = StudyRecord.at(workspace.studies / name)
        except InputError as error:
            found.append(_damaged(workspace.studies / name, name, "search", error))
            continue
        state, base = _liveness(workspace, name), study.spec.base
        state = "finished" if state != "running" and study.choice() else state
        started = datetime.fromtimestamp(study.created, UTC)
        found.append(RunInfo(name, "search", base.method, base.data, state, started, {}))
    for name in SWEEP.names(workspace.sweeps):
        try:
            sweep = SweepRecord.at(workspace.sweeps / name)
        except InputError as error:
            found.append(_damaged(workspace.sweeps / name, name, "sweep", error))
            continue
        cells = (RunRecord.whole(workspace.runs / run) for run in sweep.runs)
        done = all(record and record.finished for record in cells)
        state, started = _liveness(workspace, name), datetime.fromtimestamp(sweep.created, UTC)
        state = "finished" if done and state != "running" else state
        found.append(RunInfo(name, "sweep", sweep.base.method, sweep.base.data, state, started, {}))
    return sorted(found, key=lambda info: info.started)


def remove_run(name: str) -> list[str]:
    """Delete a run, a group of seeds, or a study or a sweep with its own runs.

    Returns the names deleted. MLflow keeps its copies under "Deleted" until `mlflow gc` is run.
    """
    workspace = Workspace.from_environment()
    # Looked up among the stored names, so a name never leads out of the storage.
    studies, sweeps = STUDY.names(workspace.studies), SWEEP.names(workspace.sweeps)
    runs = {run: RunRecord.whole(workspace.runs / run) for run in _candidates(workspace, name)}
    owners, ids = [name], []
    if name in studies:
        runs = {
            run: r for run, r in runs.items() if run != name and (not r or r.spec.study == name)
        }
        runs = {run: r for run, r in runs.items() if r or group_name(run) != name}
        with suppress(InputError):
            ids.append(StudyRecord.at(workspace.studies / name).id)
    elif name in sweeps:
        runs = {run: r for run, r in runs.items() if run.startswith(f"{name}-cell")}
        runs = {run: r for run, r in runs.items() if not r or r.spec.study == name}
        with suppress(InputError):
            ids.append(SweepRecord.at(workspace.sweeps / name).id)
    elif name in runs:
        runs = {name: (record := runs[name])}
        owners = [(record and record.spec.study) or name]
    elif group := SeedGroup.find(workspace, name):
        members = {record.spec.name for record in group.records}
        runs = {k: r for k, r in runs.items() if k in members or (not r and group_name(k) == name)}
        owners = [study] if (study := group.records[0].spec.study) else [name, *runs]
        # A command's seeds have a parent in MLflow, which is named after the first of them.
        ids += [SeedGroup(name, [record]).id for record in group.records]
    else:
        raise unknown("run", name, RUN.names(workspace.runs) + studies + sweeps)
    with claim(workspace, owners):
        for run, record in runs.items():
            RUN.remove(workspace.runs / run)
            # Without its method, a trial's shared stage can't be found.
            with suppress(InputError):
                if record and record.spec.study == name:
                    (workspace.stages / record.spec.stage_key()).remove()
        if name in studies:
            STUDY.remove(workspace.studies / name)
        elif name in sweeps:
            SWEEP.remove(workspace.sweeps / name)
    damaged = [run for run, record in runs.items() if not record]
    ids += [record.id for run, record in runs.items() if record and record.spec.name == run]
    _forget(workspace, ids, damaged)
    return [run for run in runs if run != name] + [name]


def _candidates(workspace: Workspace, name: str) -> list[str]:
    """The runs that a name may stand for."""
    pattern = rf"{re.escape(name)}(-trial\d+(-fold\d+)?|(-(final|cell)\d+)?(-seed\d+)?)"
    named = (run for run in workspace.runs.names() if re.fullmatch(pattern, run))
    return [run for run in named if RUN.exists(workspace.runs / run)]


def _info(workspace: Workspace, name: str, kind: str, records: list[RunRecord]) -> RunInfo:
    spec, outcome = records[0].spec, joint_outcome(records)
    state = outcome.state if outcome else _liveness(workspace, spec.study or name)
    started = datetime.fromtimestamp(min(record.created for record in records), UTC)
    metrics = outcome.metrics if outcome else {}
    return RunInfo(name, kind, spec.method, spec.data, state, started, metrics)


def _damaged(folder: Folder, name: str, kind: str, error: InputError) -> RunInfo:
    log.warning("%s", error)
    return RunInfo(name, kind, "", "", "damaged", folder.modified(MANIFEST), {})


def _liveness(workspace: Workspace, name: str) -> str:
    return "running" if is_claimed(workspace, name) else "interrupted"


def _forget(workspace: Workspace, ids: list[str], damaged: list[str]) -> None:
    from zslray.tracking.upload import Uploader

    try:
        uploader = Uploader(workspace)
        for record_id in ids:
            uploader.delete(record_id)
    except Exception as error:
        log.warning("MLflow still shows what was removed: %s", without_credentials(str(error)))
    if damaged:
        log.warning("MLflow may still show %s, whose id was lost.", ", ".join(damaged))
