"""The Model: class scores for a batch of features."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from math import prod
from typing import Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from zslray.data.dataset import Floats
from zslray.data.samples import read_features
from zslray.errors import InputError, unknown
from zslray.methods.config import Config
from zslray.methods.task import Samples, Schema

ConfigT = TypeVar("ConfigT", bound=Config)
Among = Literal["all", "unseen"]

BATCH_ROWS = 1024
BATCH_NUMBERS = 1 << 23


class Scores(NamedTuple):
    """Logits for the two questions that a model answers; a method may fit each apart."""

    all: Tensor
    """[n, classes]"""
    unseen: Tensor
    """[n, unseen classes], for samples known to be of an unseen class."""


class Model(ABC, Generic[ConfigT]):
    """A trained classifier. A sample's scores never depend on the rest of its batch.

    A model is its config, its schema and its tensors, so any method's can be stored.
    """

    def __init__(self, config: ConfigT, schema: Schema, tensors: dict[str, Tensor]) -> None:
        self.config = config
        self.schema = schema
        self.tensors = tensors

    @abstractmethod
    def forward(self, features: Tensor) -> Scores:
        """Scores of float32 features as the data set holds them, before the margin."""

    @abstractmethod
    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        """The tensors that change when these unseen classes are appended."""

    @property
    def device(self) -> torch.device:
        return next(iter(self.tensors.values())).device

    def classes(self, among: Among = "all") -> tuple[str, ...]:
        """The names of the columns of `scores`."""
        if among not in Scores._fields:
            raise unknown("group of classes", among, Scores._fields)
        return self.schema.classes if among == "all" else self.schema.classes[self.schema.unseen]

    def scores(self, features: ArrayLike, among: Among = "all") -> Floats:
        """[n, classes] logits; their softmax gives probabilities.

        A DataFrame's columns are matched by name, if the model was trained on a table.
        """
        array = self._checked(features)
        scores = np.empty((len(array), len(self.classes(among))), np.float32)
        done = 0
        for batch in self.stream(array):
            scores[done : done + len(batch.all)] = getattr(batch, among).cpu()
            done += len(batch.all)
        if not (finite := np.isfinite(scores).all(1)).all():
            raise InputError(f"Row {finite.argmin()} of the features has a non-finite value.")
        return scores

    def predict(self, features: ArrayLike, among: Among = "all") -> list[str]:
        """The most likely class of each sample."""
        names = self.classes(among)
        return [names[best] for best in self.scores(features, among).argmax(1)]

    def with_classes(self, names: Sequence[str], class_vectors: ArrayLike) -> Self:
        """A model that also knows these classes, from their [k, attributes] vectors alone."""
        vectors = np.asarray(class_vectors, np.float64)
        expected = (len(names), len(self.schema.attributes))
        if vectors.shape != expected or not np.isfinite(vectors).all():
            raise InputError(f"The new classes need finite vectors of shape {expected}.")
        classes = (*self.schema.classes, *names)
        if len(set(classes)) < len(classes):
            repeated = next(name for name in names if classes.count(name) > 1)
            raise InputError(f"The model would have two classes named {repeated!r}.")
        prepared = torch.tensor(self.schema.source.prepare_attributes(vectors), dtype=torch.float32)
        changed = self.extend(prepared.to(self.device)) if len(names) else {}
        schema = self.schema.model_copy(update={"classes": classes})
        return type(self)(self.config, schema, self.tensors | changed)

    @torch.no_grad()
    def stream(self, features: Samples | Floats) -> Iterator[Scores]:
        """Scores with the margin, in batches small enough for any number of samples."""
        margin = torch.full((len(self.schema.classes),), self.config.margin, device=self.device)
        margin[self.schema.seen] *= -1
        size = min(BATCH_ROWS, max(1, BATCH_NUMBERS // prod(self.schema.feature_shape)))
        for start in range(0, len(features), size):
            batch = torch.from_numpy(np.array(features[start : start + size], order="C"))
            scores = self.forward(batch.to(self.device).float())
            yield Scores(scores.all + margin, scores.unseen)

    def _checked(self, features: ArrayLike) -> Floats:
        """A user's features as a data set would hold them."""
        columns = self.schema.source.columns
        if columns is not None and isinstance(features, pd.DataFrame):
            features = read_features(features, columns, len(columns))[1]
        array = np.asarray(features)
        if array.shape[1:] != self.schema.feature_shape:
            expected = ", ".join(map(str, self.schema.feature_shape))
            raise InputError(
                f"This model takes features of shape (n, {expected}), not {array.shape}."
            )
        return self.schema.source.prepare(array)
