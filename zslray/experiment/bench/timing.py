"""The steps that `zslray bench` times, on random data. It needs neither Ray nor MLflow."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zslray.data.dataset import Source, unit_regions
from zslray.experiment.bench.plain import PlainComposition, make_plain
from zslray.experiment.bench.probes import Floor, PeakMemory
from zslray.hardware import describe_hardware
from zslray.methods.bivaegan.trainer import LEVEL_ONE_EVERY, BiVAEGAN
from zslray.methods.composition.trainer import Composition
from zslray.methods.precision import Precision, product_dtype
from zslray.methods.schema import Schema
from zslray.methods.steps import WARM_UP_CALLS, Graphs
from zslray.methods.task import Samples, Task
from zslray.methods.workers import Workers
from zslray.progress import progress


class Size(NamedTuple):
    """CUB's, as in both papers. A step's cost does not depend on the number of samples."""

    features: int = 2048
    regions: int = 49
    attributes: int = 312
    seen: int = 150
    unseen: int = 50
    hidden: int = 4096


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


class Subject(NamedTuple):
    run: Callable[[], object]
    steps: int
    """How many steps one call takes."""
    state: Iterable[Tensor] = ()


def run_bench(
    device: torch.device, precision: Precision = "auto", repeats: int = 5, size: Size = PAPER_SIZE
) -> BenchResult:
    timings = {
        name: _time(name, partial(make, size, device), device, precision, repeats)
        for name, make in (("bivaegan", _bivaegan), ("composition", _composition))
    }
    used = str(product_dtype(precision, device)).removeprefix("torch.")
    return BenchResult(describe_hardware(device), str(torch.__version__), used, **timings)


def _bivaegan(size: Size, device: torch.device, plain: bool = False, **settings: Any) -> Subject:
    """Five level-2 steps and the level-1 step that goes with them."""
    paper = {**BiVAEGAN.recipes["cub"], "hidden": size.hidden, "prior": "uniform"}
    config = BiVAEGAN.config_type.parse(paper | settings)
    trainer = BiVAEGAN(config, _task(size, (size.features,)), device, Workers(), 0)
    trainer.begin_epoch(0)
    if plain:
        make_plain(trainer)

    def run() -> None:
        for number in range(LEVEL_ONE_EVERY):
            trainer.step(number)

    return Subject(run, LEVEL_ONE_EVERY, trainer.state().values())


def _composition(size: Size, device: torch.device, plain: bool = False, **settings: Any) -> Subject:
    """Stage-2 steps, with the reading of their batches."""
    steps, method = (1, PlainComposition) if plain else (10, Composition)
    config = method.config_type.parse({**method.recipes["cub"], **settings})
    trainer = method(config, _task(size, (size.regions, size.features)), device, Workers(), 0)
    run_round, rounds = partial(trainer.run_steps, trainer.composition_step), itertools.count()
    return Subject(lambda: run_round(steps, next(rounds)), steps, trainer.state().values())


def _task(size: Size, shape: tuple[int, ...]) -> Task:
    random, classes = np.random.default_rng(0), size.seen + size.unseen
    rows = np.arange(2 * size.seen)
    features = random.random((len(rows), *shape), np.float32)
    samples = Samples(unit_regions(features) if len(shape) == 2 else features, rows)
    schema = Schema(
        classes=tuple(map(str, range(classes))),
        seen_count=size.seen,
        attributes=tuple(map(str, range(size.attributes))),
        feature_shape=shape,
        source=Source(),
    )
    # Skewed toward zero, as real attributes are, so that the pursuit needs all its picks.
    vectors = random.random((classes, size.attributes), np.float32) ** 4
    return Task(schema, samples, rows % size.seen, vectors, None, samples, "unseen", None)


def _time(
    name: str, make: Callable[..., Subject], device: torch.device, precision: str, repeats: int
) -> Timing:
    with progress(f"Timing {name}", repeats) as advance:
        # The probes need every operation dispatched, so this copy of the step has no graph.
        with PeakMemory() as step_memory:
            probed = make(precision=precision)
            probed.run()
        with Floor(probed.state) as recorded:
            probed.run()
        with PeakMemory() as plain_memory:
            plain = make(plain=True, precision="float32")
            plain.run()
        step = make(precision=precision, cuda_graphs=True)
        graphs = Graphs(torch.Generator(device), Workers(), wanted=True)
        floor = Subject(partial(graphs, recorded.replay), probed.steps)
        for subject in (step, floor) * (WARM_UP_CALLS + 1 if device.type == "cuda" else 1):
            subject.run()

        # In alternation, so that a change in the machine's load touches all three alike.
        seconds = []
        for done in range(repeats):
            seconds.append([_seconds(subject, device) for subject in (step, plain, floor)])
            advance(done + 1)
    fast, slow, least = (statistics.median(column) for column in zip(*seconds, strict=True))
    gigabytes = step_memory.peak / 1e9, plain_memory.peak / 1e9
    return Timing(fast, slow, least, slow / fast, fast / least, *gigabytes)


def _seconds(subject: Subject, device: torch.device) -> float:
    synchronize = partial(torch.get_device_module(device).synchronize, device)
    synchronize()
    start = time.perf_counter()
    subject.run()
    synchronize()
    return (time.perf_counter() - start) / subject.steps
