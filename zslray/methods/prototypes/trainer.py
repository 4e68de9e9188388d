"""The trainer and the model of `prototypes`."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from zslray.methods.config import Recipes
from zslray.methods.logits import spread_rows
from zslray.methods.model import Model, Scores
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.fitting import fit_prototypes
from zslray.methods.task import Task
from zslray.methods.trainer import Trainer
from zslray.methods.transductive import starting_prior
from zslray.methods.whitening import centred, fit_whitening, whiten, whitened_width
from zslray.methods.workers import Workers


class PrototypesModel(Model[PrototypesConfig]):
    def forward(self, features: Tensor) -> Scores:
        tensors = self.tensors
        white = whiten(features, tensors["centre"], tensors["projection"])
        scores = self.config.scale * white @ tensors["prototypes"].T + tensors["biases"]
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        tensors = self.tensors
        added = normalize(centred(class_vectors, tensors["class_centre"]) @ tensors["regression"])
        return {
            "prototypes": torch.cat([tensors["prototypes"], added]),
            "biases": torch.cat([tensors["biases"], added.new_zeros(len(added))]),
        }


class Prototypes(Trainer[PrototypesConfig]):
    """Regressed class prototypes, refined on the pool: the baseline that takes seconds."""

    config_type = PrototypesConfig
    model_type = PrototypesModel
    recipes: ClassVar[Recipes] = {"tiny": {"iterations": 3}}
    uses_examples = True

    def __init__(
        self,
        config: PrototypesConfig,
        task: Task,
        device: torch.device,
        workers: Workers,
        seed: int,
    ) -> None:
        super().__init__(config, task, device, workers, seed)
        schema, (classes, attributes) = self.task.schema, self.task.class_vectors.shape
        (width,) = schema.feature_shape
        kept = whitened_width(width, self.config.components)
        shapes = {
            "centre": (width,),
            "projection": (width, kept),
            "prototypes": (classes, kept),
            "biases": (classes,),
            "regression": (attributes, kept),
        }
        self.fitted = {name: torch.zeros(size, device=self.device) for name, size in shapes.items()}
        self.fitted["prior"] = starting_prior(self.task, self.device)
        self.class_vectors = self.tensor(self.task.class_vectors)
        self.fitted["class_centre"] = normalize(self.class_vectors[schema.seen]).mean(0)

    def train_round(self, index: int) -> dict[str, float]:
        config, task = self.config, self.task
        seen, labels, pool = map(self.tensor, (task.train[:], task.labels, task.pool[:]))
        centre, projection = fit_whitening(seen, labels, pool, config.shrinkage, config.components)
        seen, pool = whiten(seen, centre, projection), whiten(pool, centre, projection)
        vectors = centred(self.class_vectors, self.fitted["class_centre"])
        examples, prior = None, self.fitted["prior"]
        if len(task.examples):
            given = whiten(self.tensor(task.examples[:]), centre, projection)
            examples = given, self.tensor(task.example_labels)
        fitted = fit_prototypes(config, seen, labels, pool, vectors, prior, examples=examples)
        self.restore({"centre": centre, "projection": projection, **fitted._asdict()})
        rows = spread_rows(len(seen), task.schema.seen_count)
        logits = config.scale * seen[rows] @ fitted.prototypes[task.schema.seen].T
        return {"cross_entropy": cross_entropy(logits, labels[rows]).item()}

    def model(self) -> PrototypesModel:
        tensors = {name: tensor.clone() for name, tensor in self.fitted.items()}
        return PrototypesModel(self.config, self.task.schema, tensors)

    def prior(self) -> Tensor | None:
        return self.fitted["prior"] if len(self.task.pool) else None

    def state(self) -> dict[str, Tensor]:
        return self.fitted
