"""A model that knows its classes before it meets the pool, and so needs no seen class."""

from abc import abstractmethod

from torch import Tensor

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
