"""List, describe and remove runs and their groups. Damaged ones are listed and removed too."""

import logging
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from zslray.errors import InputError
from zslray.experiment.groups import RunGroup, all_groups, damaged_members, resolve
from zslray.experiment.outcomes import joint_outcome
from zslray.experiment.record import RUN, Outcome, RunRecord
from zslray.experiment.spec import RunSpec
from zslray.experiment.sweep import SweepRecord
from zslray.methods.registry import FINETUNING, RUNS
from zslray.storage import Workspace
from zslray.storage.claims import claim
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


@dataclass(frozen=True)
class RunDetails:
    """A run, or several seeds. What was not recorded, or is not known yet, is None."""

    name: str
    state: str
    method: str
    data: str
    fingerprint: str
    seeds: list[int]
    workers: int
    fold: int | None
    """The validation fold; None for a run that is scored on the test set."""
    refit_of: str | None
    settings: dict[str, Any]
    metrics: dict[str, float]
    """The means of several seeds. The fields that follow are their first's."""
    versions: dict[str, str]
    commit: str | None
    """Of the git repository that held the user's method, or else the working directory."""
    uncommitted: bool | None
    """Whether there were changes that the commit lacks."""
    source: str | None
    """The folder with the copy of a user's own method."""
    hardware: str | None
    threads: int | None
    precision: str | None
    command: str | None
    """A shell's line that repeats it under a new name, if a command can."""
    notes: list[str]


def list_runs(*, trials: bool = False) -> list[RunInfo]:
    """The runs and searches in storage, oldest first; with `trials`, searches' trials too."""
    workspace = Workspace.from_environment()
    listed = (group for group in all_groups(workspace) if _is_listed(group, trials))
    return sorted((_info(workspace, group) for group in listed), key=lambda info: info.started)


def _is_listed(group: RunGroup, trials: bool) -> bool:
    if group.folder:
        return trials or group.kind != "trial"
    return len(group.records) > 1 and not group.spec.study


def _info(workspace: Workspace, group: RunGroup) -> RunInfo:
    name, kind, state = group.name, group.kind, group.state(workspace)
    if group.folder and group.error:
        log.warning("%s", group.error)
        return RunInfo(name, kind, "", "", state, group.folder.modified(MANIFEST), {})
    outcome = None if group.owner else joint_outcome(group.records)
    asked = group.owner if isinstance(group.owner, SweepRecord) else group.spec
    started = datetime.fromtimestamp(group.created, UTC)
    metrics = outcome.metrics if outcome else {}
    return RunInfo(name, kind, asked.method, asked.data, state, started, metrics)


def show_run(name: str) -> RunDetails:
    """Describe a run, a trial, several seeds, or a search's final runs."""
    workspace = Workspace.from_environment()
    (group := resolve(workspace, name).chosen(workspace)).refuse_folds()
    first, joint = group.records[0], joint_outcome(group.records)
    trained = RunRecord.find(workspace, first.spec.refit_of) if first.spec.refit_of else None
    outcome = (trained or first).outcome() or Outcome(state="interrupted")
    notes = list(joint.notes if joint else [])
    with suppress(InputError):
        if first.spec.is_edited():
            notes.append("The method's code has changed since. To repeat the run, restore it.")
    asked = {"method", "data", "fingerprint", "workers", "fold", "refit_of", "settings"}
    return RunDetails(
        name=group.name,
        state=group.state(workspace),
        seeds=[record.spec.seed for record in group.records],
        metrics=joint.metrics if joint else {},
        versions=first.versions,
        commit=first.commit.id if first.commit else None,
        uncommitted=first.commit.modified if first.commit else None,
        source=str(first.source_folder) if first.source_folder.names() else None,
        command=_command(workspace, group, outcome),
        notes=notes,
        **first.spec.model_dump(include=asked),
        **outcome.model_dump(include={"hardware", "threads", "precision"}),
    )


def _command(workspace: Workspace, group: RunGroup, outcome: Outcome) -> str | None:
    from zslray.experiment.given import is_review

    spec, seeds = group.spec, [record.spec.seed for record in group.records]
    is_unnamed = spec.method.startswith("__main__:")
    if spec.method in RUNS or is_unnamed or spec.fold or is_review(group.records[0]):
        return None
    words = ["zslray", "train", spec.method, "--data", spec.data]
    words += _settings(workspace, spec, outcome.precision)
    words += ["--workers", str(spec.workers)] * (spec.workers > 1)
    words += ["--validate"] * (spec.fold is not None) + ["--oracle"] * spec.oracle
    words += ["--gpus", "0"] * ({worker.device for worker in outcome.workers} == {"cpu"})
    threads = f"OMP_NUM_THREADS={outcome.threads} " if outcome.threads else ""
    line = f"{threads}{shlex.join(words)} --seed"
    if len(seeds) > 1 and seeds == list(range(seeds[0], seeds[-1] + 1)):
        return f"{line} {seeds[0]} --seeds {len(seeds)}"
    return " && ".join(f"{line} {seed}" for seed in seeds)


def _settings(workspace: Workspace, spec: RunSpec, precision: str | None) -> list[str]:
    """Those that are not today's defaults. Where text can't say them, the run is the recipe."""
    from zslray.experiment.recipes import RUN_PREFIX, settings_of

    is_auto = spec.settings.get("precision") == "auto"
    used = {"precision": precision} if precision and is_auto else {}
    words, texts = ["--recipe", RUN_PREFIX + spec.name], {}
    with suppress(InputError):
        config = spec.config.parse(settings_of(workspace, spec))
        changed = config.model_dump(mode="json", exclude_defaults=True)
        own = {key: str(value).strip() for key, value in changed.items()}
        is_said = config.parse(own) == config and config.given_prior == spec.config.given_prior
        # An edit may have changed the defaults, and will be undone first.
        if is_said and not spec.is_edited():
            words, texts = [], own
    return words + [word for pair in (texts | used).items() for word in ("--set", "=".join(pair))]


def remove_run(name: str) -> list[str]:
    """Delete a run, a group of seeds, or a study or a sweep with its own runs.

    Returns the names deleted. MLflow keeps its copies under "Deleted" until `mlflow gc` is run.
    """
    workspace = Workspace.from_environment()
    damaged = damaged_members(workspace, group := resolve(workspace, name))
    folders = [record.folder for record in group.records] + damaged
    names = [*sorted({folder.name for folder in folders} - {name}), name]
    study = group.records[0].spec.study if group.records else None
    with claim(workspace, [study] if study else sorted(names)):
        # A search's or a sweep's own goes last, so that an interrupted removal can be repeated.
        # Every format is removed alike.
        for folder in filter(None, [*folders, group.folder]):
            RUN.remove(folder)
        for record in group.records:
            _remove_leavings(workspace, record.spec, group.kind in ("search", "sweep"))
    _forget(workspace, group)
    if lost := [folder.name for folder in damaged] + [name] * bool(group.error):
        log.warning("MLflow may still show %s, whose id was lost.", ", ".join(lost))
    return names


def _remove_leavings(workspace: Workspace, spec: RunSpec, stage: bool) -> None:
    """A run's shared `stage`, and the images that an unfinished fine-tuning decoded."""
    # Its method or its data set may be gone.
    with suppress(InputError):
        if stage:
            (workspace.stages / spec.stage_key()).remove()
        if spec.method == FINETUNING:
            from zslray.data import store

            store.open_dataset(workspace, spec.data, spec.fingerprint)
            store.remove_dataset(workspace, spec.data)


def _forget(workspace: Workspace, group: RunGroup) -> None:
    from zslray.tracking.upload import Uploader

    # A folder that was copied by hand has its original's id, which must stay in MLflow. The parent
    # of some seeds has an id made from its first seed's, which may be any of these.
    own = [record for record in group.records if record.spec.name == record.folder.name]
    ids = {id for record in own for id in (record.id, replace(group, records=[record]).id)}
    try:
        uploader = Uploader(workspace)
        for record_id in ids | ({group.id} if group.owner else set()):
            uploader.delete(record_id)
    except Exception as error:
        log.warning("MLflow still shows what was removed: %s", without_credentials(str(error)))
