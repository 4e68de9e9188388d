"""The Model: class scores for a batch of features."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from math import prod
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import Floats
from zslray.data.names import NameIndex, text_of
from zslray.errors import InputError, suggest, unknown
from zslray.methods.config import Config
from zslray.methods.schema import Schema
from zslray.methods.task import Samples, slices
from zslray.readers.samples.reader import read_features

ConfigT = TypeVar("ConfigT", bound=Config)
ModelT = TypeVar("ModelT", bound="Model[Any]")
Group = Literal["all", "unseen"]
Among = Group | Sequence[str]
"""The candidates: all classes, the unseen ones, or those named."""

UNCALIBRATED = (
    "This model has no calibration, since zslray 0.1 made it. "
    "`zslray evaluate RUN` gives its run one, without training."
)
BATCH_ROWS = 1024
BATCH_NUMBERS = 1 << 23


class Scores(NamedTuple):
    """Logits for the two questions that a model answers; a method may fit each apart."""

    all: Tensor
    """[n, classes]"""
    unseen: Tensor
    """[n, unseen classes], for samples known to be of an unseen class."""


class Assessed(NamedTuple):
    probabilities: Tensor
    """[n, candidates]"""
    novelty: Tensor
    """[n] the share of listed classes' samples that are less strange."""
    is_example: Tensor
    """[n] whether the model was given the sample with its label, which is then final."""


class Calibrator(Protocol):
    """What `zslray.calibration` adds to a model. Features are as the data set holds them."""

    def corrected(self, features: Floats, scores: Scores) -> Scores:
        """The method's scores, with what examples say."""

    def assess(
        self, model: "Model[Any]", features: Floats, logits: Tensor, columns: Tensor
    ) -> Assessed:
        """For the method's logits of one group of classes, and the candidates' columns."""

    def extended(self, class_vectors: Tensor) -> Self: ...

    def with_examples(self, model: ModelT, features: Floats, names: Sequence[str]) -> ModelT:
        """The model, having learnt that these samples are of the classes so named."""


class Model(ABC, Generic[ConfigT]):
    """A trained classifier. A sample's scores never depend on the rest of its batch.

    A model is its config, its schema and its tensors, so any method's can be stored.
    """

    calibration: Calibrator | None = None
    """Fitted after training, whatever the method. Models of zslray 0.1 have none."""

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
        group, columns = candidates(self.schema, among)
        names = self.schema.classes[0 if group == "all" else self.schema.seen_count :]
        return tuple(names[column] for column in columns.tolist())

    def scores(self, features: ArrayLike, among: Among = "all") -> Floats:
        """[n, classes] logits, before calibration.

        A DataFrame's columns are matched by name, if the model was trained on a table.
        """
        group, columns = candidates(self.schema, among)
        batches = (logits[:, columns] for _, logits in self._logits(features, group))
        return torch.cat([torch.empty(0, len(columns)), *batches]).numpy()

    def probabilities(self, features: ArrayLike, among: Among = "all") -> Floats:
        """[n, classes] calibrated probabilities. The best score is the likeliest class."""
        empty = torch.empty(0, len(self.classes(among)))
        batches = (batch.probabilities for batch in assess(self, features, among))
        return torch.cat([empty, *batches]).numpy()

    def predict(self, features: ArrayLike, among: Among = "all") -> list[str]:
        """The most likely class of each sample."""
        names, (group, columns) = self.classes(among), candidates(self.schema, among)
        batches = (logits[:, columns] for _, logits in self._logits(features, group))
        return [names[best] for logits in batches for best in logits.argmax(1).tolist()]

    def with_margin(self, margin: float) -> Self:
        """The same model, under another margin."""
        model = copy(self)
        model.config = self.config.model_copy(update={"margin": margin})
        return model

    def with_classes(self, names: Sequence[str], class_vectors: ArrayLike) -> Self:
        """A model that also knows these classes, from their [k, attributes] vectors alone.

        A DataFrame's columns are matched by name, if the attributes have names.
        """
        if isinstance(class_vectors, pd.DataFrame):
            class_vectors = _by_attribute(class_vectors, self.schema.attributes)
        vectors = np.asarray(class_vectors, np.float64)
        expected = (len(names), len(self.schema.attributes))
        if vectors.shape != expected or not np.isfinite(vectors).all():
            raise InputError(f"The new classes need finite vectors of shape {expected}.")
        prepared = torch.tensor(self.schema.source.prepare_attributes(vectors), dtype=torch.float32)
        return self.with_prepared_classes(names, prepared)

    def with_examples(self, features: ArrayLike, labels: Iterable[object]) -> Self:
        """A model that has also learnt from these samples, without training.

        `labels` are class names. One that the model lacks becomes a new, unseen class.
        """
        if self.calibration is None:
            raise InputError(f"Examples need a calibrated model. {UNCALIBRATED}")
        array = self._checked(features)
        names = ["" if pd.isna(label) else text_of(label) for label in labels]
        if isinstance(labels, str) or not len(array) or len(names) != len(array):
            raise InputError(f"Give one label for each example, of which there are {len(array)}.")
        if "" in names:
            raise InputError(f"Row {names.index('')} of the examples has no label.")
        if not (finite := np.isfinite(array).reshape(len(array), -1).all(1)).all():
            raise InputError(f"Row {finite.argmin()} of the examples has a non-finite value.")
        return self.calibration.with_examples(self, array, names)

    def with_prepared_classes(self, names: Sequence[str], prepared: Tensor) -> Self:
        """`with_classes`, for vectors as a data set holds them."""
        classes = (*self.schema.classes, *names)
        if len(set(classes)) < len(classes):
            repeated = next(name for name, count in Counter(classes).items() if count > 1)
            raise InputError(f"The model would have two classes named {repeated!r}.")
        changed = self.extend(prepared.to(self.device)) if len(names) else {}
        schema = self.schema.model_copy(update={"classes": classes})
        model = type(self)(self.config, schema, self.tensors | changed)
        if self.calibration is not None:
            model.calibration = self.calibration.extended(prepared)
        return model

    @torch.no_grad()
    def stream(self, features: Samples | Floats, examples: bool = True) -> Iterator[Scores]:
        """Scores with the margin and any examples, in batches that suit any number of samples."""
        margin = margins(self.config.margin_or(0.0), self.schema, self.device)
        width = max(prod(self.schema.feature_shape), len(self.schema.classes))
        size = min(BATCH_ROWS, max(1, BATCH_NUMBERS // width))
        for rows in slices(len(features), size):
            batch = torch.from_numpy(np.array(features[rows], order="C"))
            scores = self.forward(batch.to(self.device).float())
            scores = Scores(scores.all + margin, scores.unseen)
            if examples and self.calibration is not None:
                scores = self.calibration.corrected(batch.numpy(), scores)
            yield scores

    def _logits(
        self, features: ArrayLike | Samples, group: Group, examples: bool = True
    ) -> Iterator[tuple[Floats, Tensor]]:
        """Batches of features, as a data set holds them, with their logits."""
        array, done = features if isinstance(features, Samples) else self._checked(features), 0
        for scores in self.stream(array, examples):
            logits = getattr(scores, group).cpu().float()
            if not (finite := logits.isfinite().all(1)).all():
                row = done + finite.int().argmin()
                raise InputError(f"Row {row} of the features has a non-finite value.")
            yield array[done : (done := done + len(logits))], logits

    def _checked(self, features: ArrayLike) -> Floats:
        """A user's features as a data set would hold them."""
        columns = self.schema.source.columns
        if columns is not None and isinstance(features, pd.DataFrame):
            features = read_features(features, self.schema.source, len(columns))[1]
        array = np.asarray(features)
        if array.shape[1:] != self.schema.feature_shape:
            expected = ", ".join(map(str, self.schema.feature_shape))
            raise InputError(
                f"This model takes features of shape (n, {expected}), not {array.shape}."
            )
        return self.schema.source.prepare(array)


def margins(margin: float, schema: Schema, device: torch.device) -> Tensor:
    """What a margin adds to each class's score."""
    added = torch.full((len(schema.classes),), margin, device=device)
    added[schema.seen] *= -1
    return added


def candidates(schema: Schema, among: Among) -> tuple[Group, Tensor]:
    """The group of classes whose scores apply, and the candidates' columns in them."""
    if isinstance(among, str):
        if among not in Scores._fields:
            raise unknown("group of classes", among, Scores._fields)
        first = 0 if among == "all" else schema.seen_count
        return "unseen" if first else "all", torch.arange(len(schema.classes) - first)
    index, labels = NameIndex(schema.classes), []
    for name in map(str, among):
        if (label := index.find(name)) is None:
            raise unknown("class", name, schema.classes)
        labels.append(label)
    if not labels or len(set(labels)) < len(labels):
        raise InputError("among needs one class or more, each named once.")
    first = 0 if min(labels) < schema.seen_count else schema.seen_count
    return "unseen" if first else "all", torch.tensor(labels) - first


def assess(model: Model[Any], features: ArrayLike | Samples, among: Among) -> Iterator[Assessed]:
    """A user's features, or a task's samples, in batches. Without a calibration, novelty is NaN."""
    group, columns = candidates(model.schema, among)
    for batch, logits in model._logits(features, group, examples=False):
        if model.calibration is None:
            novelty, is_example = torch.full((len(batch),), torch.nan), torch.zeros(len(batch))
            found = Assessed(logits[:, columns].softmax(1), novelty, is_example.bool())
        else:
            found = model.calibration.assess(model, batch, logits, columns)
        yield found._replace(probabilities=normalize(found.probabilities.double(), p=1))


def _by_attribute(frame: pd.DataFrame, attributes: Sequence[str]) -> Floats:
    """A frame whose columns are only numbered has no names to go by."""
    if isinstance(frame.columns, pd.RangeIndex):
        return np.asarray(frame)
    headings = [str(column) for column in frame.columns]
    columns = list(map(NameIndex(headings).find, attributes))
    if None in columns:
        missing = attributes[columns.index(None)]
        raise InputError(
            f"The new classes' table has no column {missing!r}. {suggest(missing, headings)}"
        )
    return np.asarray(frame.iloc[:, columns])
