"""The benchmark's core, which needs neither Ray nor MLflow."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from zslray.experiment.bench.probes import Floor, PeakMemory
from zslray.hardware import describe_hardware
from zslray.methods.graphs import WARM_UP_CALLS, Graphs
from zslray.methods.precision import Precision, product_dtype
from zslray.methods.timed_steps import SUBJECTS, Size, Subject
from zslray.methods.workers import Workers
from zslray.progress import progress

PAPER_SIZE = Size()


@dataclass(frozen=True)
class Timing:
    """Median seconds of one step, and the peak gigabytes of its tensors, the weights included."""

    step: float
    plain: float
    floor: float
    speedup: float
    """plain / step"""
    over_floor: float
    """step / floor"""
    step_gb: float
    plain_gb: float


@dataclass(frozen=True)
class BenchResult:
    """The times of the methods' training steps, and the machine that they were taken on."""

    hardware: str
    torch: str
    precision: str
    bivaegan: Timing
    composition: Timing


def run_bench(
    device: torch.device, precision: Precision = "auto", repeats: int = 5, size: Size = PAPER_SIZE
) -> BenchResult:
    timings = {
        name: _time(name, partial(make, size, device), device, precision, repeats)
        for name, make in SUBJECTS.items()
    }
    used = str(product_dtype(precision, device)).removeprefix("torch.")
    return BenchResult(describe_hardware(device), str(torch.__version__), used, **timings)


def _time(
    name: str, make: Callable[..., Subject], device: torch.device, precision: str, repeats: int
) -> Timing:
    with progress(f"Timing {name}", repeats) as advance:
        # The probes need every operation dispatched, so this copy of the step has no graph.
        with PeakMemory() as step_memory:
            probed = make({"precision": precision, "cuda_graphs": False}, plain=False)
            probed.run()
        with Floor(probed.state) as recorded:
            probed.run()
        with PeakMemory() as plain_memory:
            plain = make({}, plain=True)
            plain.run()
        step = make({"precision": precision, "cuda_graphs": True}, plain=False)
        graphs = Graphs(torch.Generator(device), Workers(), wanted=True)
        floor = Subject(partial(graphs, recorded.replay), probed.steps, ())
        for subject in (step, floor) * (WARM_UP_CALLS + 1 if device.type == "cuda" else 1):
            subject.run()

        # In alternation, so that a change in the machine's load touches all three alike.
        seconds = []
        for done in range(repeats):
            seconds.append([_seconds(subject, device) for subject in (step, plain, floor)])
            advance(done + 1)
    fast, slow, least = (statistics.median(column) for column in zip(*seconds, strict=True))
    return Timing(
        fast,
        slow,
        least,
        slow / fast,
        fast / least,
        step_memory.peak / 1e9,
        plain_memory.peak / 1e9,
    )


def _seconds(subject: Subject, device: torch.device) -> float:
    synchronize = partial(torch.get_device_module(device).synchronize, device)
    synchronize()
    start = time.perf_counter()
    subject.run()
    synchronize()
    return (time.perf_counter() - start) / subject.steps
