"""The trainer and the model of `prototypes`."""

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from zslray.methods.config import Recipes
from zslray.methods.logits import spread_rows
from zslray.methods.model import Model, Scores
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.fitting import PrototypeHead, fit_prototypes
from zslray.methods.trainer import Trainer
from zslray.methods.whitening import centred, fit_whitening, whiten, whitened_width


class PrototypesModel(Model[PrototypesConfig]):
    def forward(self, features: Tensor) -> Scores:
        tensors = self.tensors
        white = whiten(features, tensors["centre"], tensors["projection"])
        scores = PrototypeHead.among(tensors).logits(white, self.config.scale)
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        vectors = centred(class_vectors, self.tensors["class_centre"])
        return PrototypeHead.among(self.tensors).extended(vectors).named()


def seen_loss(head: PrototypeHead, seen: Tensor, labels: Tensor, scale: float) -> dict[str, float]:
    prototypes = head.prototypes[: int(labels.max()) + 1]
    rows = spread_rows(len(seen), len(prototypes))
    return {"cross_entropy": cross_entropy(scale * seen[rows] @ prototypes.T, labels[rows]).item()}


class Prototypes(Trainer[PrototypesConfig]):
    """Regressed class prototypes, refined on the pool: the baseline that takes seconds."""

    config_type = PrototypesConfig
    model_type = PrototypesModel
    recipes: ClassVar[Recipes] = {"tiny": {"iterations": 3}}
    uses_examples = True
    may_memorise = False

    def set_up(self) -> None:
        task, device = self.task, self.device
        (width,), self.class_vectors = task.schema.feature_shape, self.tensor(task.class_vectors)
        kept = whitened_width(width, self.config.components)
        self._priors: list[Tensor] = []
        self.fitted = PrototypeHead.zeros(self.class_vectors, kept).named() | {
            "centre": torch.zeros(width, device=device),
            "projection": torch.zeros(width, kept, device=device),
            "prior": task.starting_prior(device),
            "class_centre": normalize(self.class_vectors[task.schema.seen]).mean(0),
        }

    def train_round(self, index: int) -> dict[str, float]:
        config, task = self.config, self.task
        seen, labels = self.tensor(task.train[:]), self.tensor(task.labels)
        batches = partial(task.pool.batches, self.device)
        maps = fit_whitening(seen, labels, batches(), config.shrinkage, config.components)
        seen = whiten(seen, *maps)
        pool = torch.cat([seen[:0], *(whiten(batch, *maps) for batch in batches())])
        vectors = centred(self.class_vectors, self.fitted["class_centre"])
        anchors = Anchors(seen, labels, vectors, config.ridge)
        if len(task.examples):
            examples = whiten(self.tensor(task.examples[:]), *maps)
            anchors.add_examples(examples, self.tensor(task.example_labels), config.example_weight)
        head, self._priors = fit_prototypes(config, task, anchors, pool)
        fitted = {"centre": maps[0], "projection": maps[1], "prior": self._priors[-1]}
        self.restore(fitted | head.named())
        return seen_loss(head, seen, labels, config.scale)

    def prior(self) -> Tensor | None:
        return self.fitted["prior"] if len(self.task.pool) else None

    def prior_by_iteration(self) -> list[Tensor]:
        return self._priors[1:] if self.config.estimates_prior else []

    def state(self) -> dict[str, Tensor]:
        return self.fitted
