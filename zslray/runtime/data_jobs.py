"""Encoding and predicting as Ray Data jobs: a pool of workers, each of which loads a model once."""

import logging
import math
import os
import pickle
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar, cast

import ray
import ray.data
import torch

from zslray.errors import InputError, TrainingError
from zslray.experiment.outcomes import RETRIES
from zslray.hardware import missing_cuda
from zslray.progress import muted
from zslray.runtime.cluster import may_grow, plan_demand, variable
from zslray.runtime.session import ray_session

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Large = TypeVar("Large")

GROWN_FOR = 8
"""The workers that a cluster is grown for, unless ZSLRAY_ENCODERS says how many."""
READERS = 2


@dataclass(frozen=True)
class Held(Generic[Result]):
    """A value in Ray's object store. Only a process that gets it holds it."""

    reference: "ray.ObjectRef[Result]"

    def get(self) -> Result:
        return ray.get(self.reference)


@dataclass(frozen=True)
class _GivenUp:
    number: int


def run_beside(work: Callable[[], tuple[Result, Large]]) -> tuple[Result, Held[Large]]:
    """Run in another process of this node, which sees the user's paths, and hold its large half."""

    def task() -> tuple[Any, Any]:
        try:
            return work()
        except InputError as error:
            return error, None

    halves: Any = ray.remote(num_returns=2, **_on_this_node())(task).remote()
    with _failing_plainly():
        if isinstance(result := ray.get(halves[0]), InputError):
            raise result
    return cast(Result, result), Held(halves[1])


def map_on_ray(
    work: Callable[[Any], Result],
    items: Sequence[Any],
    *,
    gpus: float | None,
    least: int = 1,
    fetch: Callable[[Any], Any] | None = None,
    in_order: bool = False,
    name: Callable[[Any], str] = reprlib.repr,
) -> Generator[Result, None, None]:
    """`work` of each item. A lost worker's item is done again by another, a few times.

    Args:
        least: The items that repay a worker's start.
        fetch: Makes what `work` takes from an item, on this node. It is sent by value.
        name: What to call an item that is given up.
    """
    with ray_session(), _quiet(), _counting_tries() as tries:
        job = _job(work, items, tries, gpus, least, fetch, in_order)
        # Unless it is closed, a traceback that a notebook keeps would hold the job and its CPUs.
        with closing(row for row in job.iter_rows()) as rows, _failing_plainly():
            # Ray's C++ core prints a harmless error about restarts when the actors start.
            with muted():
                first = next(rows)
            if first["warning"]:
                log.warning("%s", first["warning"])
            for row in chain([first], rows):
                if isinstance(result := pickle.loads(row["result"]), _GivenUp):
                    raise TrainingError(
                        f"{name(items[result.number])} was lost with its worker {RETRIES + 1} "
                        "times, perhaps for lack of memory. What was finished is kept."
                    )
                if isinstance(result, InputError | TrainingError):
                    raise result
                yield result


@contextmanager
def _counting_tries() -> Iterator[Any]:
    """Ray's own limit would not say which item it was, and counts those that only waited too."""

    class Tries:
        """Nested, so that it is sent by value and its process needn't import torch."""

        def __init__(self) -> None:
            self.begun = Counter[int]()

        def begin(self, number: int) -> int:
            self.begun[number] += 1
            return self.begun[number]

    tries: Any = ray.remote(**_on_this_node())(Tries).remote()
    try:
        yield tries
    finally:
        ray.kill(tries)


@contextmanager
def _failing_plainly() -> Iterator[None]:
    try:
        yield
    except ray.exceptions.RayError as error:
        # Ray's message is a chain of tracebacks, which starts from the cause.
        cause = re.search(r"^[\w.]*Error: .*", str(error), re.MULTILINE)
        raise TrainingError(
            f"A worker failed: {cause[0] if cause else error}\nRun it again to resume."
        ) from error


def _job(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    tries: Any,
    gpus: float | None,
    least: int,
    fetch: Callable[[Any], Any] | None,
    in_order: bool,
) -> ray.data.Dataset:
    """Each item is one row of the Ray Dataset, and each row is one task."""
    cap = int(variable("ZSLRAY_ENCODERS", 0, math.inf))
    wanted = min(max(1, len(items) // least), cap or len(items))
    each = plan_demand(1, gpus, min(wanted, cap or GROWN_FOR))
    count = min(wanted, max(each.places(), (cap or GROWN_FOR) if may_grow() else 1))
    ray.data.DataContext.get_current().execution_options.preserve_order = in_order
    rows = [{"number": number, "item": pickle.dumps(item)} for number, item in enumerate(items)]
    job: ray.data.Dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    if fetch:

        def read(row: dict[str, Any]) -> dict[str, Any]:
            """Nested, so that it is sent by value and its workers needn't import torch."""
            return row | {"item": pickle.dumps(fetch(pickle.loads(row["item"])))}

        readers = ray.data.TaskPoolStrategy(min(READERS, len(rows)))
        job = job.map(read, compute=readers, **_on_this_node())
    return job.map(
        _Worker,
        fn_constructor_args=(Held(ray.put(work)), tries, int(each.cpus)),
        compute=ray.data.ActorPoolStrategy(
            min_size=1, max_size=count, initial_size=count, max_tasks_in_flight_per_actor=2
        ),
        num_cpus=each.cpus,
        num_gpus=each.gpus,
    )


def _on_this_node() -> dict[str, Any]:
    """No CPU is reserved, since the workers may hold them all, or this node may have none."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return {"num_cpus": 0, "label_selector": here}


class _Worker:
    def __init__(self, work: Held[Callable[[Any], Any]], tries: Any, cpus: int) -> None:
        torch.set_num_threads(max(1, cpus))
        if not (given := ray.get_gpu_ids()):
            # Ray leaves a node's GPUs in sight of a worker that asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._warning = missing_cuda(ray.util.get_node_ip_address()) if given else None
        self._held, self._tries = work, tries

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        """Fetched within a try, since the model alone may be too much for a worker."""
        return self._held.get()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        result: object = _GivenUp(number := int(row["number"]))
        try:
            if ray.get(self._tries.begin.remote(number)) <= RETRIES + 1:
                result = self._work(pickle.loads(row["item"]))
        except (InputError, TrainingError) as error:
            result = error
        return {"result": pickle.dumps(result), "warning": self._warning or ""}


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray Data's own bars and log lines stay out of the terminal."""
    context, log = ray.data.DataContext.get_current().copy(), logging.getLogger("ray.data")
    context.enable_progress_bars = context.print_on_execution_start = False
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with ray.data.DataContext.current(context):
            yield
    finally:
        log.setLevel(level)
