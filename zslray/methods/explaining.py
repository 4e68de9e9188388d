"""Models that can say why they chose a class."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from zslray.data.dataset import Floats
from zslray.methods.model import ConfigT, Model


class Explanation(NamedTuple):
    contributions: Floats
    """[n, attributes] each attribute's part in the class's lead over the average class."""
    attention: Floats
    """[n, attributes, regions] where the model looked for each attribute."""


class ExplainingModel(Model[ConfigT]):
    """It gets `predict --explain`, and its runs a figure of where it looks."""

    @property
    @abstractmethod
    def class_vectors(self) -> Floats:
        """[classes, attributes], as the explanations weigh them."""

    @abstractmethod
    def explain(self, features: ArrayLike, classes: Sequence[str]) -> Explanation:
        """What speaks for and against one named class for each sample."""
