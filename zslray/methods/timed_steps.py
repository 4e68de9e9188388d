"""The steps that `zslray bench` times, on random data."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zslray.data.dataset import Source, unit_regions
from zslray.methods.bivaegan.trainer import LEVEL_ONE_EVERY, BiVAEGAN
from zslray.methods.composition.plain import PlainComposition
from zslray.methods.composition.trainer import Composition
from zslray.methods.generative.plain import make_plain
from zslray.methods.schema import Schema
from zslray.methods.task import Samples, Task
from zslray.methods.workers import Workers

PLAIN = {"precision": "float32", "cuda_graphs": False}


@dataclass(frozen=True)
class Size:
    """CUB's, as in both papers. A step's cost does not depend on the number of samples."""

    features: int = 2048
    regions: int = 49
    attributes: int = 312
    seen: int = 150
    unseen: int = 50
    hidden: int = 4096


@dataclass(frozen=True)
class Subject:
    run: Callable[[], object]
    steps: int
    """How many steps one call takes."""
    state: Iterable[Tensor]


def bivaegan(size: Size, device: torch.device, settings: dict[str, Any], plain: bool) -> Subject:
    """Five level-2 steps and the level-1 step that goes with them."""
    chosen = {**BiVAEGAN.recipes["cub"], "hidden": size.hidden, "prior": "uniform", **settings}
    config = BiVAEGAN.config_type.parse(chosen | (PLAIN if plain else {}))
    trainer = BiVAEGAN(config, _task(size, (size.features,)), device, Workers(), 0)
    trainer.begin_epoch(0)
    if plain:
        make_plain(trainer)

    def run() -> None:
        for number in range(LEVEL_ONE_EVERY):
            trainer.step(number)

    return Subject(run, LEVEL_ONE_EVERY, () if plain else trainer.state().values())


def composition(size: Size, device: torch.device, settings: dict[str, Any], plain: bool) -> Subject:
    """Stage-2 steps, with the reading of their batches."""
    steps, method = (1, PlainComposition) if plain else (10, Composition)
    config = method.config_type.parse(
        {**method.recipes["cub"], **settings, **(PLAIN if plain else {})}
    )
    trainer = method(config, _task(size, (size.regions, size.features)), device, Workers(), 0)
    rounds = itertools.count()
    return Subject(
        lambda: trainer.run_steps(trainer.composition_step, steps, next(rounds)),
        steps,
        trainer.state().values(),
    )


SUBJECTS = {"bivaegan": bivaegan, "composition": composition}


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
