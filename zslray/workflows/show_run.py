"""What a run was asked, what it ran on, and the command that repeats it."""

import shlex
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from zslray.errors import InputError
from zslray.experiment.given import is_review
from zslray.experiment.groups import RunGroup, resolve
from zslray.experiment.outcomes import joint_outcome
from zslray.experiment.record import Outcome, RunRecord
from zslray.experiment.spec import RunSpec
from zslray.methods.registry import RUNS
from zslray.storage import Workspace
from zslray.workflows.runs import state_of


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
        state=state_of(workspace, group),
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
