"""ESZSL (Romera-Paredes and Torr, 2015): a bilinear map between features and class vectors."""

from typing import ClassVar

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from zslray.methods.config import Config, Recipes
from zslray.methods.logits import fit_scale, spread_rows
from zslray.methods.model import Model, Scores
from zslray.methods.trainer import Trainer


class ESZSLConfig(Config):
    feature_ridge: PositiveFloat = 1.0
    """γ, the ridge weight on the features' side."""
    attribute_ridge: PositiveFloat = 0.1
    """λ, the ridge weight on the class vectors' side."""


class ESZSLModel(Model[ESZSLConfig]):
    def forward(self, features: Tensor) -> Scores:
        scores = normalize(features) @ self.tensors["map"] @ self.tensors["class_vectors"].T
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        known = self.tensors["class_vectors"]
        return {"class_vectors": torch.cat([known, normalize(class_vectors)])}


class ESZSL(Trainer[ESZSLConfig]):
    """A bilinear map in closed form: the baseline that takes a second."""

    config_type = ESZSLConfig
    model_type = ESZSLModel
    recipes: ClassVar[Recipes] = {"tiny": {}}
    may_memorise = False

    def set_up(self) -> None:
        self.class_vectors = normalize(self.tensor(self.task.class_vectors))
        shape = (*self.task.schema.feature_shape, self.class_vectors.shape[1])
        self.map = torch.zeros(shape, device=self.device)

    def train_round(self, index: int) -> dict[str, float]:
        """V = (XᵀX + γI)⁻¹ XᵀYS (SᵀS + λI)⁻¹, for one-hot labels Y and seen class vectors S."""
        features = normalize(self.tensor(self.task.train[:]))
        labels = self.tensor(self.task.labels)
        vectors = self.class_vectors[self.task.schema.seen]
        left = _ridge(features, self.config.feature_ridge, features.T @ vectors[labels])
        bilinear = _ridge(vectors, self.config.attribute_ridge, left.T).T

        # Least squares gives no logits. One scale makes them so, and changes no ranking.
        rows = spread_rows(len(features), len(vectors))
        scores, labels = features[rows] @ bilinear @ vectors.T, labels[rows]
        scale = fit_scale(scores, labels)
        self.map.copy_(scale * bilinear)
        return {"cross_entropy": cross_entropy(scale * scores, labels).item()}

    def state(self) -> dict[str, Tensor]:
        return {"map": self.map, "class_vectors": self.class_vectors}


def _ridge(rows: Tensor, weight: float, target: Tensor) -> Tensor:
    """(rowsᵀ·rows + weight·I)⁻¹ target"""
    gram = (rows.T @ rows).double()
    gram.diagonal().add_(weight)
    solution: Tensor = torch.linalg.solve(gram, target.double())
    return solution.float()
