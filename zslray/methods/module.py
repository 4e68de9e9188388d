"""A method that is a PyTorch module, a loss and an optimiser."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from zslray.methods.config import Config
from zslray.methods.model import Model, Scores
from zslray.methods.schema import Schema
from zslray.methods.steps import Losses
from zslray.methods.trainer import Trainer, seeded

PREFIX = "module."


class ModuleConfig(Config):
    """The settings of a `ModuleTrainer`. Add your own in a subclass."""

    epochs: PositiveInt = 20
    """Passes over the labelled samples."""
    batch_size: PositiveInt = 64
    """Samples in a step, for each worker."""
    learning_rate: PositiveFloat = 1e-3
    """The optimiser's."""


class ModuleModel(Model[ModuleConfig]):
    module_type: ClassVar[Callable[[Any, Schema], nn.Module]]

    def __init__(self, config: ModuleConfig, schema: Schema, tensors: dict[str, Tensor]) -> None:
        super().__init__(config, schema, tensors)
        with seeded("module"):
            self.module = type(self).module_type(config, schema).to(self.device).eval()
        weights = {k.removeprefix(PREFIX): v for k, v in tensors.items() if k.startswith(PREFIX)}
        self.module.requires_grad_(False).load_state_dict(weights, assign=True)

    def forward(self, features: Tensor) -> Scores:
        scores = self.module(features, self.tensors["class_vectors"])
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        return {"class_vectors": torch.cat([self.tensors["class_vectors"], class_vectors])}


class ModuleTrainer(Trainer[ModuleConfig]):
    """Trains a PyTorch module on the labelled samples, an epoch a round.

    `module_type(config, schema)` makes the module. Called with a batch of features and some
    classes' vectors, it gives [samples, classes] logits.
    """

    config_type = ModuleConfig
    module_type: ClassVar[Callable[[Any, Schema], nn.Module]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "module_type" in vars(cls) and "model_type" not in vars(cls):
            cls.model_type = type("Model", (ModuleModel,), {"module_type": cls.module_type})

    @classmethod
    def rounds(cls, config: ModuleConfig) -> int:
        return config.epochs

    @cached_property
    def module(self) -> nn.Module:
        return type(self).module_type(self.config, self.task.schema).to(self.device)

    @cached_property
    def class_vectors(self) -> Tensor:
        """[classes, attributes], the seen classes first."""
        return self.tensor(self.task.class_vectors).float()

    @property
    def seen_vectors(self) -> Tensor:
        return self.class_vectors[self.task.schema.seen]

    def set_up(self) -> None:
        """Make `self.optimiser`, and any scheduler or further module."""
        self.optimiser = torch.optim.Adam(self.module.parameters(), self.config.learning_rate)

    @abstractmethod
    def loss(self, features: Tensor, labels: Tensor) -> Tensor | Mapping[str, Tensor]:
        """A batch's loss, or its terms by name. The labels are rows of `seen_vectors`."""

    def train_round(self, index: int) -> dict[str, float]:
        losses = Losses()
        for features, labels in self.batches(index):
            loss = self.loss(features, labels)
            terms = loss if isinstance(loss, Mapping) else {"total": loss}
            self.step(torch.stack([losses.add(name, term) for name, term in terms.items()]).sum())
        return losses.take()

    def batches(self, index: int) -> Iterator[tuple[Tensor, Tensor]]:
        """This worker's part of an epoch. All take as many steps, on batches of even size."""
        task, rank, count = self.task, self.workers.rank, self.workers.count
        order = np.random.default_rng(self.seed_for("batches", index)).permutation(len(task.train))
        steps = min(math.ceil(len(order) / count / self.config.batch_size), len(order) // count)
        for rows in np.array_split(order, max(1, steps) * count)[rank::count]:
            yield self.tensor(task.train[rows]).float(), self.tensor(task.labels[rows])

    def step(self, loss: Tensor) -> None:
        """Descend on the workers' mean gradient."""
        self.optimiser.zero_grad()
        loss.backward()
        groups = self.optimiser.param_groups
        self.workers.average_gradients(p for group in groups for p in group["params"])
        self.optimiser.step()

    def model(self) -> Model[ModuleConfig]:
        weights = {k: v.clone() for k, v in self.module.state_dict(prefix=PREFIX).items()}
        tensors = weights | {"class_vectors": self.class_vectors}
        return self.model_type(self.config, self.task.schema, tensors)

    def state(self) -> dict[str, Tensor]:
        """That of every module and parameter that is an attribute."""
        parts = {"module": self.module} | vars(self)
        state: dict[str, Tensor] = {k: v for k, v in parts.items() if isinstance(v, nn.Parameter)}
        for name, part in parts.items():
            state |= part.state_dict(prefix=f"{name}.") if isinstance(part, nn.Module) else {}
        return state
