"""The trainer and the model of `names`."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import chunks
from zslray.errors import InputError
from zslray.methods.config import Recipes
from zslray.methods.model import Model, Scores
from zslray.methods.names.config import NamesConfig
from zslray.methods.names.fitting import around, fit_names
from zslray.methods.task import Schema, Task
from zslray.methods.trainer import Trainer
from zslray.methods.workers import Workers

SAME = 0.9
"""From this cosine on, a sample is taken for a copy of an example."""
INSISTENCE = 8.0
"""In logits, how far an example's class leads on the example itself."""


class NamesModel(Model[NamesConfig]):
    def forward(self, features: Tensor) -> Scores:
        tensors, unit = self.tensors, normalize(features)
        logits, z = _logits(tensors, unit), around(unit, tensors["centre"])
        copies = ((z @ tensors["examples"].T - SAME) / (1 - SAME)).clamp(min=0)
        classes = tensors["example_labels"].expand(len(z), -1)
        gains = copies * tensors["corrections"]
        logits += torch.zeros_like(logits).scatter_reduce_(1, classes, gains, "amax")
        return Scores(logits, logits[:, self.schema.unseen])

    def affinity(self, features: Tensor) -> Tensor:
        """By the words alone: strangers may well form a cluster of their own."""
        return (normalize(features) @ self.tensors["texts"].T + self.tensors["offsets"]).amax(1)

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        tensors = self.tensors
        texts, attributes = _parts(class_vectors, self.schema, tensors)
        added = {
            "texts": texts,
            "weights": attributes @ tensors["regression"],
            "biases": texts.new_zeros(len(texts)),
            "offsets": texts.new_zeros(len(texts)),
        }
        return {name: torch.cat([tensors[name], rows]) for name, rows in added.items()}


class Names(Trainer[NamesConfig]):
    """Classes known by their words alone, refined on the pool: what zslray label trains."""

    config_type = NamesConfig
    model_type = NamesModel
    recipes: ClassVar[Recipes] = {"plain": {"iterations": 0}}
    uses_examples = True

    def __init__(
        self, config: NamesConfig, task: Task, device: torch.device, workers: Workers, seed: int
    ) -> None:
        super().__init__(config, task, device, workers, seed)
        vectors, (width,) = self.tensor(task.class_vectors), task.schema.feature_shape
        raw = vectors[:, width:]
        spread = (raw.amax(0) - raw.amin(0)).clamp(min=1e-12)
        self.given = {"attribute_centre": raw.mean(0), "attribute_range": spread}
        self.texts, self.attributes = _parts(vectors, task.schema, self.given)
        shapes = {
            "centre": (width,),
            **dict.fromkeys(("texts", "weights"), (len(vectors), width)),
            **dict.fromkeys(("offsets", "biases", "prior"), (len(vectors),)),
            "temperature": (),
            "regression": (raw.shape[1], width),
        }
        self.fitted = {name: torch.zeros(size, device=device) for name, size in shapes.items()}
        labelled = [each[:] for each in (task.train, task.examples) if len(each)]
        self.examples = normalize(self.tensor(np.vstack([task.pool[:0], *labelled])))
        self.labels = self.tensor(np.concatenate([task.labels, task.example_labels]))

    @classmethod
    def check(cls, schema: Schema) -> None:
        if "names" not in schema.source.preprocessing:
            raise InputError(
                "This method needs the classes' words as vectors, and the data set has none. "
                "It takes the data sets that zslray label makes."
            )

    def train_round(self, index: int) -> dict[str, float]:
        pool, classes = normalize(self.tensor(self.task.pool[:])), (self.texts, self.attributes)
        fitted = fit_names(self.config, *classes, pool, self.examples, self.labels)
        self.restore(fitted._asdict())
        return {}

    def model(self) -> NamesModel:
        tensors = self.given | {name: tensor.clone() for name, tensor in self.fitted.items()}
        return NamesModel(self.config, self.task.schema, tensors | self._remembered(tensors))

    def _remembered(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The examples that the model would doubt, so that a corrected picture stays corrected."""
        examples, labels = self.examples, self.labels
        corrections = torch.zeros(len(labels), device=self.device)
        for rows in chunks((len(labels), len(self.texts))):
            logits, own = _logits(tensors, examples[rows]), labels[rows, None]
            rival = logits.scatter(1, own, -torch.inf).amax(1)
            corrections[rows] = rival - logits.gather(1, own)[:, 0] + INSISTENCE
        kept = corrections > INSISTENCE / 2
        return {
            "examples": around(examples[kept], tensors["centre"]),
            "example_labels": labels[kept],
            "corrections": corrections[kept],
        }

    def prior(self) -> Tensor | None:
        shares = self.fitted["prior"][self.task.pool_classes]
        return shares / shares.sum() if len(self.task.pool) else None

    def state(self) -> dict[str, Tensor]:
        return self.fitted


def _logits(tensors: dict[str, Tensor], unit: Tensor) -> Tensor:
    words = unit @ tensors["texts"].T + tensors["offsets"]
    likeness = around(unit, tensors["centre"]) @ tensors["weights"].T + tensors["biases"]
    return (words + likeness) / tensors["temperature"]


def _parts(vectors: Tensor, schema: Schema, tensors: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Class vectors are text vectors, then attributes. Each attribute gets the same range."""
    (width,), scale = schema.feature_shape, schema.source.preprocessing["names"]["scale"]
    attributes = (vectors[:, width:] - tensors["attribute_centre"]) / tensors["attribute_range"]
    return scale * normalize(vectors[:, :width]), normalize(attributes)
