"""The one way to drive a trainer: for a run, an estimator, a calibration and a review alike."""

import math
from typing import Any, TypeVar

import torch

from zslray.methods.config import Config
from zslray.methods.task import Task
from zslray.methods.trainer import Trainer, diverged, seeded, weights_of
from zslray.methods.workers import Workers

TrainerT = TypeVar("TrainerT", bound=Trainer[Any])
CPU = torch.device("cpu")


def fit(
    method: type[TrainerT],
    config: Config,
    task: Task,
    seed: int = 0,
    device: torch.device = CPU,
    rounds: int | None = None,
) -> TrainerT:
    """A trainer after all its rounds, or so many. A run takes the same steps, and records them."""
    trainer = start(method, config, task, seed, device, Workers())
    for index in range(rounds or method.rounds(config)):
        advance(trainer, index)
    return trainer


def start(
    method: type[TrainerT],
    config: Config,
    task: Task,
    seed: int,
    device: torch.device,
    workers: Workers,
) -> TrainerT:
    if device.type == "cuda":
        torch.cuda.init()  # Only then are the GPU's generators seeded.
    with seeded(seed):
        return method(config, task, device, workers, seed)


def advance(trainer: Trainer[Any], index: int) -> dict[str, float]:
    """Train one round, and return the workers' mean losses."""
    with seeded(trainer.seed, index, trainer.workers.rank):
        losses = trainer.train_round(index)
    # Averaged first, so that all workers fail together.
    trainer.workers.average(means := torch.tensor(list(losses.values()), device=trainer.device))
    named = dict(zip(losses, means.tolist(), strict=True))
    for name, value in named.items():
        if not math.isfinite(value):
            raise diverged(f"the loss {name!r} became {value} in round {index + 1}")
    # The losses were taken before the round's last step, so they may be finite all the same.
    for name, tensor in weights_of(trainer).items():
        if tensor.isnan().any():
            raise diverged(f"the tensor {name!r} became nan in round {index + 1}")
    return named
