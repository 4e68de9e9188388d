"""Class prototypes: regressed from the class vectors, then moved toward the pool's samples."""

from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.calibration import balance
from zslray.methods.config import Recipes
from zslray.methods.model import Model, Scores
from zslray.methods.trainer import Trainer
from zslray.methods.transductive import TransductiveConfig, starting_prior
from zslray.methods.whitening import class_means, fit_whitening, whiten


class PrototypesConfig(TransductiveConfig):
    shrinkage: PositiveFloat = 1.0
    ridge: PositiveFloat = 0.1
    scale: PositiveFloat = 20.0
    anchor: NonNegativeFloat = 0.3
    iterations: NonNegativeInt = 30


class PrototypesModel(Model[PrototypesConfig]):
    def forward(self, features: Tensor) -> Scores:
        t = self.tensors
        white = whiten(features, t["centre"], t["projection"])
        scores = self.config.scale * white @ t["prototypes"].T + t["biases"]
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        t = self.tensors
        added = normalize(normalize(normalize(class_vectors) - t["class_centre"]) @ t["map"])
        return {
            "prototypes": torch.cat([t["prototypes"], added]),
            "biases": torch.cat([t["biases"], added.new_zeros(len(added))]),
        }


class Prototypes(Trainer[PrototypesConfig]):
    """Regressed class prototypes, refined on the pool: the baseline that takes seconds."""

    config_type = PrototypesConfig
    model_type = PrototypesModel
    recipes: ClassVar[Recipes] = {"tiny": {"iterations": 3}}

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        (d,), (c, a) = self.task.schema.feature_shape, self.task.class_vectors.shape
        shapes = {
            "centre": (d,),
            "projection": (d, d),
            "class_centre": (a,),
            "map": (a, d),
            "prototypes": (c, d),
            "biases": (c,),
        }
        self.fitted = {k: torch.zeros(s, device=self.device) for k, s in shapes.items()}
        self.shares = starting_prior(self.task, self.device)

    def train_round(self, index: int) -> dict[str, float]:
        config, task = self.config, self.task
        train, labels, pool = map(self.tensor, (task.train[:], task.labels, task.pool[:]))
        centre, projection = fit_whitening(train, labels, pool, config.shrinkage, 0)
        train, pool = whiten(train, centre, projection), whiten(pool, centre, projection)
        vectors = normalize(self.tensor(task.class_vectors))
        class_centre = vectors[task.schema.seen].mean(0)
        vectors = normalize(vectors - class_centre)
        seen, means = vectors[task.schema.seen], class_means(train, labels, task.schema.seen_count)
        eye = torch.eye(len(seen), device=self.device)
        weights = seen.T @ torch.linalg.solve(seen @ seen.T + config.ridge * eye, means)
        prototypes = normalize(vectors @ weights)
        biases = torch.zeros_like(self.fitted["biases"])
        start, where = prototypes[task.pool_classes].clone(), task.pool_classes
        for _ in range(config.iterations if len(pool) else 0):
            logits = config.scale * pool @ prototypes[where].T
            biases[where] = (
                self.shares.log() / 2 if config.estimates_prior else balance(logits, self.shares)
            )
            q = (logits + biases[where]).softmax(1)
            if config.estimates_prior:
                self.shares.copy_(q.mean(0))
            prototypes[where] = normalize(
                q.T @ pool + (config.anchor * q.sum(0)[:, None] + 2) * start
            )
        for target, value in zip(
            self.fitted.values(),
            (centre, projection, class_centre, weights, prototypes, biases),
            strict=True,
        ):
            target.copy_(value)
        return {"regression": (seen @ weights - means).square().sum(1).mean().item()}

    def model(self) -> PrototypesModel:
        tensors = {name: tensor.clone() for name, tensor in self.fitted.items()}
        return PrototypesModel(self.config, self.task.schema, tensors)

    def prior(self) -> Tensor | None:
        return self.shares if len(self.task.pool) else None

    def state(self) -> dict[str, Tensor]:
        return self.fitted | {"prior": self.shares}
