"""Methods that tell what happens inside Ray's workers, and that fail on request."""

import hashlib
import json
import os
import signal
import time
import weakref
from pathlib import Path
from typing import Literal
from unittest import mock

import torch

from zslray.methods.bivaegan.trainer import BiVAEGAN
from zslray.methods.composition import training
from zslray.methods.composition.trainer import Composition
from zslray.methods.eszsl import ESZSL, ESZSLConfig
from zslray.methods.generative import adamw

TOY = "tests.toys:Toy"
TRAINERS = weakref.WeakSet()


def traced(folder):
    """What each worker wrote after each round, in the order of writing."""
    path = Path(folder, "trace")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def _trace(trainer, index, **more):
    entry = {"pid": os.getpid(), "rank": trainer.workers.rank, "round": index, **more}
    entry["seed"] = trainer.seed
    if trainer.config.trace:
        with Path(trainer.config.trace, "trace").open("a") as file:
            file.write(json.dumps(entry) + "\n")


class ToyConfig(ESZSLConfig):
    margin: float | Literal["auto"] = 0.0
    rounds: int = 4
    shared: int = 0
    noise: float = 0.0
    """The more, the worse it scores."""
    pause: float = 0.0
    fault: Literal["none", "diverge", "memory", "bug", "death", "deserter", "poison"] = "none"
    trace: str = ""
    eval_every: int = 1
    checkpoint_seconds: float = 0.0


class Toy(ESZSL):
    """ESZSL, with noise that depends on every round before."""

    config_type = ToyConfig
    late_settings = frozenset({"noise"})

    @classmethod
    def rounds(cls, config):
        return config.rounds

    @classmethod
    def shared_rounds(cls, config):
        return config.shared

    def train_round(self, index):
        config = self.config
        if index == 0:
            super().train_round(index)
            # A cycle, as a real trainer has, which only a collection frees.
            self.itself = self
            TRAINERS.add(self)
        if index >= config.shared:
            step = torch.randn(self.map.shape, generator=self.generator(index, self.workers.rank))
            self.workers.average(step)
            self.map += config.noise * self.map.std() * step
        time.sleep(config.pause)
        while config.trace and Path(config.trace, f"hold{index}").exists():
            time.sleep(0.1)
        _trace(
            self, index, noise=config.noise, threads=torch.get_num_threads(), alive=len(TRAINERS)
        )
        fault = config.fault if index == 1 else "none"
        if fault == "deserter" and self.workers.rank == 0:
            # As under NCCL, which does not notice that a rank has left.
            time.sleep(3600)
        if fault in ("memory", "deserter"):
            raise MemoryError
        if fault == "poison" or "POISONED" in os.environ:
            # As a CUDA fault does, it spoils all that the process tries afterwards.
            os.environ["POISONED"] = "yes"
            raise RuntimeError("device-side assert triggered")
        if fault == "bug":
            raise KeyError("slip")
        if fault == "death":
            os.kill(os.getpid(), signal.SIGKILL)
        return {"size": float("nan") if fault == "diverge" else float(self.map.norm())}


class Warming(Toy):
    @classmethod
    def warmup_rounds(cls, config):
        return 4


class _Watched:
    """Traces a real method's state, and its first gradient before and after averaging."""

    def train_round(self, index):
        own, first, average = [], {}, self.workers.average

        def averaging(tensor):
            own.append(tensor.flatten()[:500].tolist())
            average(tensor)

        def watching(update):
            def apply(weights, gradients, *more, **named):
                if own and not first:
                    first.update(own=own[0], applied=gradients[0].flatten()[:500].tolist())
                return update(weights, gradients, *more, **named)

            return apply

        with (
            mock.patch.object(self.workers, "average", averaging),
            mock.patch.object(adamw, "adamw", watching(adamw.adamw)),
            mock.patch.object(training, "rmsprop", watching(training.rmsprop)),
        ):
            losses = super().train_round(index)
        state = b"".join(t.detach().double().numpy().tobytes() for t in self.state().values())
        prior = None if self.prior() is None else self.prior().tolist()
        _trace(self, index, state=hashlib.sha256(state).hexdigest(), prior=prior, **first)
        time.sleep(self.config.pause)
        return losses


class WatchedBiVAEGAN(_Watched, BiVAEGAN):
    class config_type(BiVAEGAN.config_type):
        trace: str = ""
        pause: float = 0.0


class WatchedComposition(_Watched, Composition):
    class config_type(Composition.config_type):
        trace: str = ""
        pause: float = 0.0


class Unequal(BiVAEGAN):
    """Rank 0 alone has a processor with bfloat16."""

    config_type = WatchedBiVAEGAN.config_type

    def __init__(self, config, task, device, workers, seed):
        with mock.patch("zslray.methods.precision.has_bfloat16", lambda _: workers.rank == 0):
            super().__init__(config, task, device, workers, seed)
        _trace(self, 0, dtype=str(self.G.dtype))
