"""The Trainer: what a method is to the one loop that drives them all."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from zslray.errors import InputError, TrainingError
from zslray.methods.config import Config, Recipes
from zslray.methods.model import ConfigT, Model
from zslray.methods.schema import Schema
from zslray.methods.task import Task
from zslray.methods.workers import Workers

OPTIMISER = "optimiser."
"""State under this prefix is needed only to train on, so a finished run drops it."""
CHECKED_SAMPLES = 64


def _seed_of(*parts: int | str) -> int:
    words = [int.from_bytes(str(part).encode()) for part in parts]
    return int(np.random.SeedSequence(words).generate_state(1)[0])


@contextmanager
def seeded(*parts: int | str) -> Iterator[None]:
    """PyTorch's global generator, which a user's modules and dropout draw from."""
    # Asking for a GPU's generator would start CUDA in a process that has no use for it.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed := _seed_of("global", *parts))
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield


class Trainer(ABC, Generic[ConfigT]):
    """Trains one method, a round at a time. It never scores itself.

    The first line of a subclass's docstring describes the method to users.
    """

    config_type: ClassVar[type[Config]]
    model_type: ClassVar[type[Model[Any]]]
    recipes: ClassVar[Recipes] = {}
    features: ClassVar[Literal["pooled", "regions", "pixels"]] = "pooled"
    refit_settings: ClassVar[frozenset[str]] = frozenset({"margin"})
    """Settings that `model` can apply to a trained state."""
    late_settings: ClassVar[frozenset[str]] = frozenset()
    """Settings that the first `shared_rounds` rounds never read."""
    uses_examples: ClassVar[bool] = False
    """Whether it learns from `task.examples`. If not, they are added to its finished model."""
    may_memorise: ClassVar[bool] = True
    """Whether its model may know the training samples far better than others of their classes.

    Without a pool, `margin=auto` then trains it once more, briefly, on some of the seen classes.
    """

    def __init__(
        self, config: ConfigT, task: Task, device: torch.device, workers: Workers, seed: int
    ) -> None:
        self.config = config
        self.task = task
        self.device = device
        self.workers = workers
        self.seed = seed
        self.set_up()

    def set_up(self) -> None:
        """Make the tensors and networks, from `config` and `task`. `__init__` ends with this."""

    @classmethod
    def check(cls, schema: Schema) -> None:
        """Refuse, before anything starts, a task that this method can't learn."""
        if not schema.seen_count:
            raise InputError(
                "This method learns from seen classes, and the data set has none. "
                "Import labelled samples, or start from names alone with: zslray label"
            )

    @classmethod
    def rounds(cls, config: ConfigT) -> int:
        return 1

    @classmethod
    def shared_rounds(cls, config: ConfigT) -> int:
        """How many first rounds a search's trials can share, if only `late_settings` differ."""
        return 0

    @classmethod
    def warmup_rounds(cls, config: ConfigT) -> int:
        """How many first rounds say too little of the settings for a search to prune by."""
        return cls.shared_rounds(config)

    @abstractmethod
    def train_round(self, index: int) -> dict[str, float]:
        """Train round `index`, counted from 0, and return its mean losses."""

    def model(self) -> Model[ConfigT]:
        """The model so far, sharing no changing tensor with the trainer: by default, of its state.

        Like `prior` and `arrays`, it is called on rank 0 alone and must not alter the training.
        """
        tensors = {name: tensor.detach().clone() for name, tensor in weights_of(self).items()}
        return self.model_type(self.config, self.task.schema, tensors)

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """Every tensor that training changes, live, with the same keys and shapes throughout.

        PyTorch's optimisers and schedulers need not be in it, if they are the trainer's attributes.
        """

    @torch.no_grad()
    def restore(self, saved: Mapping[str, Tensor]) -> None:
        state = self.state()
        for name, tensor in saved.items():
            if name not in state:
                raise InputError(
                    f"The checkpoint holds {name!r}, which state() lacks before training. "
                    "Give state() the same keys throughout, and train under a new name."
                )
            state[name].copy_(tensor)

    def agree_on(self, tensors: Mapping[str, Tensor]) -> None:
        """Take rank 0's values into the state: workers' hardware may round differently."""
        state = self.state()
        for name, tensor in tensors.items():
            self.workers.broadcast(state[name].copy_(tensor))

    def prior(self) -> Tensor | None:
        """The shares of the task's `pool_classes` that the method now assumes."""
        return None

    def prior_by_iteration(self) -> list[Tensor]:
        """What `prior` was at each of the last round's iterations, if a round has several."""
        return []

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Arrays for the method's own figures."""
        return {}

    def seed_for(self, *purpose: int | str) -> int:
        """A seed of its own for each purpose.

        Generators are seeded anew each round, from the round and the rank. So a checkpoint needs
        no generator's state, and a run can resume on another device.
        """
        return _seed_of(self.seed, *purpose)

    def generator(self, *purpose: int | str) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(self.seed_for(*purpose))

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """A copy of an array on this trainer's device."""
        return torch.tensor(array, device=self.device)


def weights_of(trainer: Trainer[Any]) -> dict[str, Tensor]:
    return {name: t for name, t in trainer.state().items() if not name.startswith(OPTIMISER)}


def checked_model(trainer: Trainer[ConfigT]) -> Model[ConfigT]:
    """Weights that are merely huge give scores that nothing can be fitted to."""
    model, task = trainer.model(), trainer.task
    for scores in model.stream((task.pool or task.train)[:CHECKED_SAMPLES]):
        if not all(logits.isfinite().all() for logits in scores):
            raise diverged("the model's scores are not finite")
    return model


def diverged(sign: str) -> TrainingError:
    return TrainingError(f"Training diverged: {sign}. Try a lower learning rate.")
