"""Carrying planned runs out: their records, Ray, the progress bar and the uploads."""

import re
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Literal

import torch

from zslray.background import every
from zslray.data.store import open_dataset, push_dataset
from zslray.errors import InputError, TrainingError
from zslray.experiment.endings import end_open, failure, recording_failure
from zslray.experiment.loop import Run
from zslray.experiment.record import RUN, Outcome, RunRecord
from zslray.experiment.spec import RunSpec
from zslray.progress import progress
from zslray.storage import Workspace
from zslray.storage.claims import claim
from zslray.tracking.pages import Page, RunPage, spec_params
from zslray.tracking.publisher import Publisher
from zslray.tracking.tags import spec_tags
from zslray.workflows.results import run_result

if TYPE_CHECKING:
    from zslray.runtime.work import Order

MOST = 1000
"""Seeds, folds or workers."""

Engine = Literal["process", "train", "tasks"]
"""This process, Ray Train, or a Ray task a run. Runs of several workers always get Ray Train."""


def new_name(*parts: str) -> str:
    words = re.sub(r"[^A-Za-z0-9.-]+", "-", "-".join(p.rpartition(":")[2] for p in parts))
    return f"{words.strip('.-')[:80]}-{secrets.token_hex(3)}"


def seed_names(name: str, first: int, count: int) -> dict[int, str]:
    """Each seed's run's name."""
    if count == 1:
        return {first: name}
    return {seed: f"{name}-seed{seed}" for seed in range(first, first + count)}


def check_request(gpus: float | None, **counts: int) -> None:
    if gpus is not None and not (gpus == 0 or 0.01 <= gpus <= 1):
        raise InputError(
            f"--gpus is each worker's share: 0, or from 0.01 to 1, not {gpus:g}. "
            "For several GPUs, raise --workers."
        )
    for option, count in counts.items():
        if count < 1:
            raise InputError(f"--{option} is 1 or more, not {count}.")
        if count > MOST:
            raise InputError(f"--{option} is at most {MOST}, not {count}.")


def run_many(
    workspace: Workspace, specs: Sequence[RunSpec], *, gpus: float | None = None
) -> list[RunRecord]:
    """Run in parallel on Ray those that have not finished, and upload all.

    If some fail, the others still finish before TrainingError is raised.
    """
    check_request(gpus)
    with claim(workspace, [spec.name for spec in specs]), Publisher(workspace) as publisher:
        return [page.record for page in execute(publisher, specs, "tasks", gpus)]


def execute(
    publisher: Publisher,
    specs: Sequence[RunSpec],
    engine: Engine,
    gpus: float | None,
    group: str | None = None,
) -> list[RunPage]:
    """Finish runs whose names are claimed. Several seeds go under a parent named `group`."""
    workspace = publisher.workspace
    # A name that exists with other settings is refused here, before Ray starts.
    known = [RunRecord.start(workspace, s) for s in specs if RUN.exists(workspace.runs / s.name)]
    finished = {record.spec.name for record in known if record.finished}
    unfinished = [spec for spec in specs if spec.name not in finished]
    with ExitStack() as stack:
        order = None
        if unfinished and engine != "process":
            stack.enter_context(on_ray(workspace, unfinished))
            workers = max(spec.workers for spec in unfinished)
            order = plan_order(workspace, workers, gpus, len(unfinished) if workers == 1 else 1)
        records = [RunRecord.start(workspace, spec) for spec in specs]
        parent = publisher.follow(_seeds_page(group, records)) if group else None
        pages = [publisher.follow(RunPage(record, parent)) for record in records]
        todo = [record for record in records if record.spec.name not in finished]
        with ending(parent, todo):
            title = todo[0].spec.name if len(todo) == 1 else f"{len(todo)} runs"
            with watching(todo, title, sum(record.spec.rounds for record in todo)):
                if order:
                    run_on_ray(todo, order, engine)
                else:
                    _run_here(workspace, todo, gpus)
            check_finished(todo)
            if parent:
                parent.ending = summary_of(pages)
    return pages


@contextmanager
def on_ray(workspace: Workspace, specs: Sequence[RunSpec]) -> Iterator[None]:
    """A Ray whose every node can reach these runs' methods, data sets and records."""
    packages = {spec.trainer_type.__module__.partition(".")[0] for spec in specs} - {"zslray"}
    if "__main__" in packages:
        raise InputError(
            "Ray's workers can't import a method from a script or a notebook. "
            "Move it to a module, or train in process."
        )
    from zslray.runtime.placement import check_shared, check_tracking, has_several_nodes
    from zslray.runtime.session import ray_session

    with ray_session(workspace, modules=[sys.modules[package] for package in packages]):
        check_shared(workspace)
        check_tracking(workspace)
        for name in {spec.data for spec in specs} if has_several_nodes() else ():
            push_dataset(workspace, name)
        yield


def plan_order(workspace: Workspace, workers: int, gpus: float | None, runs: int) -> "Order":
    from zslray.runtime.placement import Site, plan_resources
    from zslray.runtime.work import Order

    return Order(Site.of(workspace), plan_resources(workers, gpus, runs=runs))


def run_on_ray(records: Sequence[RunRecord], order: "Order", engine: Engine) -> None:
    if engine == "tasks" and all(record.spec.workers == 1 for record in records):
        from zslray.runtime.work import run_as_tasks

        run_as_tasks(records, order)
    else:
        from zslray.runtime.train import run_under_train

        for record in records:
            run_under_train(record, order)


def check_finished(records: Sequence[RunRecord]) -> None:
    if failed := [record for record in records if failure([record]) is not None]:
        more = f"\n{len(failed) - 1} more failed too." if len(failed) > 1 else ""
        raise TrainingError(f"The run {failed[0].spec.name} failed. {failure(failed)}{more}")


@contextmanager
def ending(parent: Page | None, records: Sequence[RunRecord] = ()) -> Iterator[None]:
    """Leave nothing looking alive when an error or Ctrl-C ends the block."""
    try:
        yield
    except BaseException as error:
        outcome = Outcome(state="interrupted")
        if isinstance(error, Exception):
            outcome = Outcome(state="failed", notes=[str(error)])
        if parent:
            parent.ending = outcome
        assert outcome.state != "finished"
        end_open(records, outcome.state, *outcome.notes)
        raise


def summary_of(pages: Sequence[RunPage]) -> Outcome:
    """Finished runs' mean metrics, with their spreads under `std/`."""
    result = run_result(pages, "")
    spreads = {f"std/{name}": value for name, value in result.std.items()}
    ended = max(outcome.time for page in pages if (outcome := page.outcome()))
    metrics, notes = result.metrics | spreads, list(result.notes)
    return Outcome(state="finished", metrics=metrics, notes=notes, time=ended)


def _seeds_page(name: str, records: Sequence[RunRecord]) -> Page:
    first = records[0]
    return Page(
        id=f"seeds-{first.id}",
        name=name,
        created=first.created,
        spec=first.spec,
        params=spec_params(first.spec),
        tags=spec_tags(first.spec, "seeds"),
    )


def _run_here(workspace: Workspace, records: Sequence[RunRecord], gpus: float | None) -> None:
    device = torch.device("cuda" if gpus != 0 and torch.cuda.is_available() else "cpu")
    for record in records:
        with recording_failure([record]):
            dataset = open_dataset(workspace, record.spec.data, record.spec.fingerprint)
            for _ in Run(record, dataset, workspace, device).rounds():
                pass


@contextmanager
def watching(records: Sequence[RunRecord], title: str, total: int) -> Iterator[None]:
    """A progress bar that reads the rounds in storage, wherever they are trained."""

    def done() -> int:
        latest = ((record.folder / "rounds").names()[-1:] for record in records)
        return sum(int(name.partition(".")[0]) for names in latest for name in names)

    seconds = max(0.5, len(records) / 10)
    with progress(title, total) as update, every(seconds, lambda: update(done())):
        yield
