"""A model that knows its classes before it meets the pool, and so needs no seen class."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from zslray.data.dataset import Floats
from zslray.methods.model import ConfigT, Model


class PretrainedModel(Model[ConfigT]):
    """Without seen classes there are no episodes, so calibration asks the model itself.

    Any other model is then judged by its own logits.
    """

    @abstractmethod
    def unrefined(self, features: Tensor) -> Tensor | None:
        """[n, classes] logits that owe nothing to the pool, from which the probabilities come.

        Similar samples share their mistakes, so their agreement is no evidence.
        """

    @abstractmethod
    def affinity(self, features: Tensor) -> Tensor:
        """[n] how well each sample fits any class, on which its novelty rests."""

    @abstractmethod
    def doubts(self, features: Tensor) -> list[str]:
        """Notes for the user, from some samples of a pool whose labels nothing has checked."""


def unrefined_logits(model: Model[Any], features: Floats) -> Tensor | None:
    if not isinstance(model, PretrainedModel):
        return None
    logits = model.unrefined(on_device(model, features))
    return None if logits is None else logits.cpu()


def affinity(model: Model[Any], features: Floats) -> Tensor:
    if isinstance(model, PretrainedModel):
        return model.affinity(on_device(model, features)).cpu()
    return model.forward(on_device(model, features)).all.amax(1).cpu()


def on_device(model: Model[Any], features: Floats) -> Tensor:
    return torch.tensor(features).to(model.device).float()
