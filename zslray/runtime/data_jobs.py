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
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import ray
import ray.data
import torch

from zslray.errors import InputError, TrainingError
from zslray.experiment.outcomes import RETRIES
from zslray.hardware import missing_cuda
from zslray.progress import muted
from zslray.runtime.cluster import Demand, may_grow, plan_demand, variable
from zslray.runtime.session import ray_session

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Large = TypeVar("Large")

GROWN_FOR = 8
"""The workers that a cluster is grown for, unless ZSLRAY_ENCODERS says how many."""
READERS = 2


def run_beside(work: Callable[[], tuple[Result, Large]]) -> tuple[Result, Callable[[], Large]]:
    """Run in another process of this node, which sees the user's paths.

    The large half of the result stays in Ray's object store, for any process that calls for it.
    """
    halves: Any = ray.remote(num_returns=2, **_on_this_node())(work).remote()
    with _failing_plainly():
        return ray.get(halves[0]), lambda: ray.get(halves[1])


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
    with ray_session(), _configured(in_order), _counting_tries() as tries:
        each, pool = _plan_pool(max(1, len(items) // least), gpus)
        job = _dataset(items, fetch).map(
            _Worker,
            # In a list, a reference stays one until the worker gets it.
            fn_constructor_args=([ray.put(work)], tries, int(each.cpus)),
            compute=pool,
            num_cpus=each.cpus,
            num_gpus=each.gpus,
        )
        # Unless it is closed, a traceback that a notebook keeps would hold the job and its CPUs.
        with closing(row for row in job.iter_rows()) as rows, _failing_plainly():
            # Ray's C++ core prints a harmless error about restarts when the actors start.
            with muted():
                first = next(rows)
            if first["warning"]:
                log.warning("%s", first["warning"])
            for row in chain([first], rows):
                if row["given_up"]:
                    raise TrainingError(
                        f"{name(items[row['number']])} was lost with its worker {RETRIES + 1} "
                        "times, perhaps for lack of memory. What was finished is kept."
                    )
                if isinstance(result := pickle.loads(row["item"]), InputError | TrainingError):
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
        if isinstance(refusal := getattr(error, "cause", None), InputError):
            raise refusal from None
        # Ray's message is a chain of tracebacks, which starts from the cause.
        cause = re.search(r"^[\w.]*Error: .*", str(error), re.MULTILINE)
        raise TrainingError(
            f"A worker failed: {cause[0] if cause else error}\nRun it again to resume."
        ) from error


def _plan_pool(wanted: int, gpus: float | None) -> tuple[Demand, ray.data.ActorPoolStrategy]:
    """What each worker gets, and as many of those `wanted` as the cluster holds or may grow for."""
    cap = int(variable("ZSLRAY_ENCODERS", 0, math.inf))
    wanted, grown_for = min(wanted, cap or wanted), cap or GROWN_FOR
    each = plan_demand(1, gpus, min(wanted, grown_for))
    count = min(wanted, max(each.places(), grown_for if may_grow() else 1))
    return each, ray.data.ActorPoolStrategy(
        min_size=1, max_size=count, initial_size=count, max_tasks_in_flight_per_actor=2
    )


def _dataset(items: Sequence[Any], fetch: Callable[[Any], Any] | None) -> Any:
    """Each item is one row of the Ray Dataset, and each row is one task."""
    rows = [{"number": number, "item": pickle.dumps(item)} for number, item in enumerate(items)]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    if fetch is None:
        return dataset
    return dataset.map(
        # A lambda is sent by value, so its workers needn't import torch.
        lambda row: row | {"item": pickle.dumps(fetch(pickle.loads(row["item"])))},
        compute=ray.data.TaskPoolStrategy(min(READERS, len(rows))),
        **_on_this_node(),
    )


def _on_this_node() -> dict[str, Any]:
    """No CPU is reserved, since the workers may hold them all, or this node may have none."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return {"num_cpus": 0, "label_selector": here}


class _Worker:
    def __init__(self, work: list[Any], tries: Any, cpus: int) -> None:
        torch.set_num_threads(max(1, cpus))
        if not (given := ray.get_gpu_ids()):
            # Ray leaves a node's GPUs in sight of a worker that asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._warning = (missing_cuda(ray.util.get_node_ip_address()) or "") if given else ""
        (self._reference,), self._tries = work, tries

    @cached_property
    def _work(self) -> Any:
        """Fetched within a try, since the model alone may be too much for a worker."""
        return ray.get(self._reference)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        given_up = ray.get(self._tries.begin.remote(int(row["number"]))) > RETRIES + 1
        try:
            result = None if given_up else self._work(pickle.loads(row["item"]))
        except (InputError, TrainingError) as error:
            result = error
        return row | {"item": pickle.dumps(result), "given_up": given_up, "warning": self._warning}


@contextmanager
def _configured(in_order: bool) -> Iterator[None]:
    """Ray Data's settings for one job. Its own bars and log lines stay out of the terminal."""
    context, log = ray.data.DataContext.get_current().copy(), logging.getLogger("ray.data")
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = in_order
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with ray.data.DataContext.current(context):
            yield
    finally:
        log.setLevel(level)
