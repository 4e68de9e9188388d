"""Models that can say why they chose a class."""

from zslray.methods.composition.attention import AttentionModel as ExplainingModel
from zslray.methods.composition.attention import Explanation

__all__ = ["ExplainingModel", "Explanation"]
