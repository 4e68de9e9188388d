"""Carrying planned runs out: their records, Ray, the progress bar and the uploads."""

import logging
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TypeVar

import torch

from zslray.background import every
from zslray.data.dataset import Dataset
from zslray.data.store import push_dataset
from zslray.errors import InputError, TrainingError
from zslray.experiment.checkpoints import Checkpoints
from zslray.experiment.groups import all_groups, find
from zslray.experiment.lockstep import train_in_lockstep
from zslray.experiment.outcomes import end_open, failure
from zslray.experiment.planning import problem_of
from zslray.experiment.protocol import leak_notes
from zslray.experiment.record import RUN, Outcome, RunRecord, State, report_workers
from zslray.experiment.spec import RunSpec
from zslray.hardware import best_device, require_cuda, usable_cpus
from zslray.methods.workers import Workers
from zslray.progress import progress
from zslray.runtime.training import Training
from zslray.storage import Folder, Workspace, check_name
from zslray.storage.claims import claim
from zslray.storage.workspace import SHARE_STORAGE
from zslray.tracking.location import is_on_disk, tracking_uri
from zslray.tracking.publisher import Publisher
from zslray.tracking.tracked import Tracked, TrackedGroup, TrackedRun
from zslray.workflows.results import run_result

log = logging.getLogger(__name__)

GroupT = TypeVar("GroupT", bound=Tracked)

MOST = 1000
"""The limit on seeds, folds, workers, and trials at once."""
NAME_LENGTH = 90


def new_name(*parts: str) -> str:
    """These words, with a random ending. Give a group few: the dashboard shows 25 characters."""
    words = re.sub(r"[^A-Za-z0-9.-]+", "-", "-".join(p.rpartition(":")[2] for p in parts))
    return f"{words.strip('.-')[:80]}-{secrets.token_hex(3)}"


def check_owner_name(workspace: Workspace, kind: str, name: str) -> None:
    """Refuse a name that another kind has, or that leaves no room for a group's runs' endings."""
    check_name(kind, name)
    if kind != "run" and len(name) > NAME_LENGTH:
        raise InputError(f"A {kind}'s name has up to {NAME_LENGTH} characters.")
    found = find(workspace, name)
    if found and (other := {"search": "study", "sweep": "sweep"}.get(found.kind, "run")) != kind:
        raise InputError(f"{name!r} names a {other}. Choose another name.")


def check_request(gpus: float | None, **counts: int | None) -> None:
    if gpus is not None and not (gpus == 0 or 0.01 <= gpus <= 1):
        raise InputError(
            f"--gpus is each worker's share: 0, or from 0.01 to 1, not {gpus:g}. "
            "For several GPUs, raise --workers."
        )
    for option, count in counts.items():
        if count is not None and not 1 <= count <= MOST:
            limit = "1 or more" if count < 1 else f"at most {MOST}"
            raise InputError(f"--{option} is {limit}, not {count}.")


def check_placement(gpus: float | None, workers: int, in_process: bool) -> None:
    check_request(gpus, workers=workers)
    if in_process and workers > 1:
        raise InputError("Several workers need Ray: drop --in-process or --workers.")
    if in_process and gpus:
        require_cuda("Drop --gpus to use the CPU.")


def leak_warnings(specs: Sequence[RunSpec], dataset: Dataset) -> list[str]:
    """Say, before a search or a sweep begins, if the features saw its validation classes."""
    problems = ((spec.split, problem_of(spec, dataset)) for spec in specs if spec.tuned)
    notes = [note for split, found in problems for note in leak_notes(found.task.schema, split)]
    for note in notes[:1]:
        log.warning("%s", note)
    return notes[:1]


def run_all(
    workspace: Workspace, specs: Sequence[RunSpec], gpus: float | None, in_process: bool = False
) -> list[TrackedRun]:
    """Finish a run, or a group of seeds side by side, and upload them.

    If some fail, the others still finish before TrainingError is raised.
    """
    names = {name for spec in specs for name in (spec.name, spec.group) if name}
    with running(workspace, names, gpus, in_process) as runner:
        runner.ray_train = True
        runner.prepare(specs, "--in-process trains without it." if specs[0].workers == 1 else "")
        if (group := specs[0].group) is None:
            return runner.finish(specs)
        for spec in specs:
            RunRecord.start(workspace, spec)
        # The parent stands for the whole group, with the seeds that earlier commands trained.
        *_, seeds = (each for each in all_groups(workspace, group) if each.name == group)
        parent = runner.follow(TrackedGroup(seeds))
        uploads = runner.finish(specs, {spec.name: parent for spec in specs})
        earlier = (run for run in seeds.records if run.spec.name not in names and run.finished)
        parent.ending = summary_of([*uploads, *map(TrackedRun, earlier)])
    return uploads


@contextmanager
def running(
    workspace: Workspace, names: Iterable[str], gpus: float | None, in_process: bool = False
) -> Iterator["Runner"]:
    """Claim some names for one command. At its end Ray stops first, and then the uploads do."""
    with claim(workspace, sorted(names)), Publisher(workspace) as publisher, ExitStack() as stack:
        runner = Runner(workspace, publisher, gpus, in_process, stack)
        try:
            yield runner
        except Exception as error:
            runner.abandon("failed", str(error))
            raise
        except BaseException:
            runner.abandon("interrupted")
            raise


@dataclass
class Runner:
    """Starts every run, whether it stands alone or belongs to seeds, a sweep or a search."""

    workspace: Workspace
    publisher: Publisher
    gpus: float | None
    in_process: bool
    _stack: ExitStack
    ray_train: bool = False
    """Whether, on a cluster, even one worker is worth Ray Train's start."""
    _groups: list[Tracked] = field(default_factory=list)
    _begun: list[RunRecord] = field(default_factory=list)

    def prepare(self, specs: Sequence[RunSpec], remedy: str = "") -> list[RunSpec]:
        """Return the runs that are not finished, and have Ray ready for them.

        No record is made, so what a name or the cluster refuses leaves nothing behind.
        """
        stored = (spec for spec in specs if RUN.exists(self.workspace.runs / spec.name))
        known = [RunRecord.start(self.workspace, spec) for spec in stored]
        finished = {record.spec.name for record in known if record.finished}
        if 0 < len(finished) < len(specs):
            log.info("Resuming: %d of %d runs are finished already.", len(finished), len(specs))
        for record in known:
            spec = record.spec
            if spec.name not in finished and (done := record.checkpoints.latest()[0]):
                log.info("Resuming %s after round %d of %d.", spec.name, done, spec.rounds)
        if todo := [spec for spec in specs if spec.name not in finished]:
            self.use_ray(todo, len(todo), remedy)
        return todo

    def use_ray(self, specs: Sequence[RunSpec], at_once: int, remedy: str = "") -> None:
        """Have a Ray with room for one of these runs, whose nodes reach their methods and data."""
        if self.in_process:
            return
        from zslray.runtime.cluster import plan_demand, spans_nodes
        from zslray.runtime.session import ray_session

        # Importing MLflow takes seconds, which can pass while Ray starts.
        importer = self._stack.enter_context(ThreadPoolExecutor(1))
        importer.submit(import_module, "zslray.tracking.upload")
        self._stack.enter_context(ray_session({spec.trainer_type for spec in specs}, remedy))
        cluster, workspace = "The cluster has several nodes, or may get them", self.workspace
        if workspace.location is None and spans_nodes():
            raise InputError(f"{cluster}, and ZSLRAY_HOME is on one. {SHARE_STORAGE}")
        if is_on_disk(tracking_uri(workspace)) and spans_nodes():
            raise InputError(
                f"{cluster}, and MLflow's store is a file on one. "
                "Set MLFLOW_TRACKING_URI to an MLflow server."
            )
        # A node may join a fixed cluster too.
        for name in {spec.data for spec in specs} if workspace.location else ():
            push_dataset(workspace, name)
        plan_demand(specs[0].workers, self.gpus, at_once)

    def follow(self, group: GroupT) -> GroupT:
        """Show a group in MLflow. If an error or Ctrl-C ends the command, the group ends so."""
        self._groups.append(group)
        return self.publisher.follow(group)

    def abandon(self, state: State, *notes: str) -> None:
        """Leave nothing looking alive."""
        for group in self._groups:
            group.ending = Outcome(state=state, notes=list(notes))
        end_open(self._begun, state, *notes)

    def finish(
        self,
        specs: Sequence[RunSpec],
        parents: Mapping[str, Tracked] | None = None,
        may_fail: bool = False,
    ) -> list[TrackedRun]:
        """Train and upload prepared runs. `parents` are by the runs' names."""
        records = [RunRecord.start(self.workspace, spec) for spec in specs]
        uploads = [
            self.publisher.follow(TrackedRun(record, (parents or {}).get(record.spec.name)))
            for record in records
        ]
        if todo := [record for record in records if not record.finished]:
            title = todo[0].spec.name if len(todo) == 1 else f"{len(todo)} runs"
            self._begun += todo
            self._train(todo, title, sum(record.spec.rounds for record in todo))
            report_workers(todo)
        if not may_fail:
            check_finished(todo)
        return uploads

    def share_stages(self, owner: Folder, specs: Sequence[RunSpec], least: int = 1) -> None:
        """Train once each first stage that `least` of these runs have in common."""
        sharing = defaultdict(list)
        for spec in specs:
            if spec.study and not spec.refit_of and spec.trainer_type.shared_rounds(spec.config):
                sharing[spec.stage_key()].append(spec)
        records = [
            RunRecord.create(owner / "staging" / key, users[0])
            for key, users in sharing.items()
            if len(users) >= least and not Checkpoints(self.workspace.stages / key).latest()[0]
        ]
        if records:
            total = sum(r.spec.trainer_type.shared_rounds(r.spec.config) for r in records)
            self._train(records, "The shared stage", total, stage_only=True)
            check_finished(records)

    def _train(
        self, records: Sequence[RunRecord], title: str, rounds: int, stage_only: bool = False
    ) -> None:
        """The progress bar reads the rounds in storage, wherever they are trained."""

        def done() -> int:
            return sum(max(record.round_numbers(), default=0) for record in records)

        seconds = max(0.5, len(records) / 10)
        with progress(title, rounds) as update, every(seconds, lambda: update(done())):
            if self.in_process:
                return _train_here(self.workspace, records, self.gpus)
            from zslray.runtime.cluster import plan_demand
            from zslray.runtime.launcher import launch
            from zslray.runtime.session import is_private

            demand = plan_demand(records[0].spec.workers, self.gpus, len(records))
            demand = replace(demand, always_train=self.ray_train and not is_private())
            trainings = (Training([record]) for record in records)
            launch(self.workspace, trainings, demand, len(records), stage_only=stage_only)


def _train_here(workspace: Workspace, records: Sequence[RunRecord], gpus: float | None) -> None:
    share = float(best_device().type == "cuda") if gpus is None else gpus
    threads = min(torch.get_num_threads(), usable_cpus())
    for record in records:
        for _ in train_in_lockstep([record], workspace, Workers(), threads, share):
            pass


def check_finished(records: Sequence[RunRecord]) -> None:
    if failed := [record for record in records if failure([record]) is not None]:
        more = f"\n{len(failed) - 1} more failed too." if len(failed) > 1 else ""
        raise TrainingError(f"The run {failed[0].spec.name} failed. {failure(failed)}{more}")


def summary_of(uploads: Sequence[TrackedRun]) -> Outcome:
    """Finished runs' mean metrics, with their spreads under `std/`."""
    result = run_result(uploads, "")
    spreads = {f"std/{name}": value for name, value in result.std.items()}
    ended = max(outcome.time for tracked in uploads if (outcome := tracked.outcome()))
    metrics, notes = result.metrics | spreads, list(result.notes)
    return Outcome(state="finished", metrics=metrics, notes=notes, time=ended)
