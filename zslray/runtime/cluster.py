"""What work asks of the cluster, and the wait for the autoscaler to provide it."""

import logging
import math
import os
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psutil
import ray
from ray.util import placement_group, remove_placement_group

from zslray.errors import InputError
from zslray.runtime.session import is_job, is_private

log = logging.getLogger(__name__)

CPUS_PER_GPU_WORKER = 4
WAIT_SECONDS = 900
STATUS_SECONDS = 30


@dataclass(frozen=True)
class Demand:
    """One run's workers, and what each gets."""

    workers: int
    cpus: float
    gpus: float
    always_train: bool = False
    """Whether even a single worker goes through Ray Train."""

    def __str__(self) -> str:
        return f"{self.workers} × " + (f"{self.gpus:g} GPU" if self.gpus else f"{self.cpus:g} CPU")

    @property
    def uses_train(self) -> bool:
        """Whether Ray Train starts the workers. If not, Tune's own actor is the one worker."""
        return self.always_train or self.workers > 1

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})

    def places(self) -> int:
        """How many such runs the living nodes hold at once."""
        fits = (min(cpus / self.cpus + 1e-9, _shares(gpus, self.gpus)) for cpus, gpus in _nodes())
        return sum(map(int, fits)) // self.workers


class Waiting:
    """Says what work waits for, and ends a wait for nodes that never come."""

    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        self.limit = variable("ZSLRAY_WAIT_SECONDS", WAIT_SECONDS, math.inf)
        self._said = -math.inf
        self._held = self._worked = time.monotonic()

    def check(self, working: bool = False) -> None:
        """Call it often. Resources that are only busy are waited for without end."""
        now, status = time.monotonic(), None
        if not self.demand.places():
            if now - self._held >= self.limit:
                raise InputError(
                    f"No node came in {self.limit:g} seconds. {_shortage(self.demand)} Or raise "
                    "the cluster's max_workers or ZSLRAY_WAIT_SECONDS; `ray status` may say more."
                )
            left = self._held + self.limit - now
            status = f"Waiting for the cluster to grow to {self.demand} (up to {left:.0f} s)."
        else:
            self._held, self._worked = now, now if working else self._worked
            if now - self._worked > STATUS_SECONDS:
                status = f"Waiting for {self.demand} to start; `ray status` shows if it is busy."
        if status and now - self._said > STATUS_SECONDS:
            log.info(status)
            self._said = now


def plan_demand(workers: int, gpus: float | None, runs: int) -> Demand:
    """Share the nodes among `runs` runs at a time. If there are too few for one, ask for more."""
    if gpus is None and os.environ.get("ZSLRAY_GPUS"):
        gpus = variable("ZSLRAY_GPUS", 0, 1)
    if gpus is None:
        _await_nodes(Demand(1, 1, 0), workers * runs)
        gpus = 1 if any(count for _, count in _nodes()) else 0
    _await_nodes(Demand(workers, 0.01 if gpus else 1, gpus), runs)
    threads = _asked_threads()
    if gpus:
        shares = [cpus / _shares(count, gpus) for cpus, count in _nodes() if count >= 1]
        share = min([threads or CPUS_PER_GPU_WORKER, *shares])
        return Demand(workers, math.floor(share) or math.floor(100 * share) / 100, gpus)
    # No more than the smallest node has, so that any node can stand in for a lost one.
    most = int(min((cpus for cpus, _ in _nodes()), default=1))
    if threads:
        # Results depend on the threads, so runs rather wait for each other than get fewer.
        most, runs = min(most, threads), 1
    demands = (Demand(workers, cpus, 0) for cpus in range(most, 1, -1))
    return next((demand for demand in demands if demand.places() >= runs), Demand(workers, 1, 0))


def may_grow() -> bool:
    """Whether the cluster autoscales. Ray has no call for it, so its monitor's options tell."""
    if is_private():
        return False
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        options = dict(word.partition("=")[::2] for word in process.info["cmdline"] or [])
        if "--monitor-ip" in options and options.get("--gcs-address", "").endswith(f":{port}"):
            return "--autoscaling-config" in options
    return True


def spans_nodes() -> bool:
    return sum(node["Alive"] for node in ray.nodes()) > 1 or may_grow()


def _asked_threads() -> int:
    """OMP_NUM_THREADS, or 0. Ray sets it for a job's driver, so there only the job's own counts."""
    own = ray.get_runtime_context().runtime_env.get("env_vars", {}) if is_job() else os.environ
    threads = own.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(threads) if threads.isdecimal() else 0


def _await_nodes(least: Demand, runs: int) -> None:
    """A driver can't see node types that have not started, so it asks for the least and looks."""
    if least.places():
        return
    if not may_grow():
        raise InputError(_shortage(least))
    waiting = Waiting(least)
    with ExitStack() as asking:
        for _ in range(min(runs, 100)):
            asking.callback(remove_placement_group, placement_group([least.bundle] * least.workers))
        while not least.places():
            waiting.check()
            time.sleep(0.2)


def _nodes() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each living node that takes work."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [(node["CPU"], node.get("GPU", 0)) for node in nodes if node.get("CPU")]


def _shares(gpus: float, share: float) -> float:
    """A share never spans two GPUs."""
    return int(gpus) * int(1 / share + 1e-9) if share else math.inf


def _shortage(demand: Demand) -> str:
    cpus, gpus = map(sum, zip((0, 0), *_nodes(), strict=True))
    return (
        f"This needs {demand}, and the cluster has at most {cpus:g} CPU, {gpus:g} GPU. "
        "Lower --workers or --gpus."
    )


def variable(name: str, default: float, most: float) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(os.environ.get(name) or default)) <= most:
            return value
    raise InputError(f"{name} is a number from 0 to {most:g}, not {os.environ[name]!r}.")
