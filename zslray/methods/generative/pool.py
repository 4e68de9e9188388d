"""The pool as the papers know it: unlabelled samples, and the shares of their classes."""

from dataclasses import InitVar, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from zslray.methods.generative.classifier import CHUNK, Head
from zslray.methods.generative.config import AdversarialConfig
from zslray.methods.generative.model import GenerativeModel
from zslray.methods.logits import spread_rows
from zslray.methods.task import Task
from zslray.methods.transductive import ESTIMATORS, Evidence, estimate_prior


@dataclass(eq=False)
class Pool:
    """`start` and `renew` return new values for tensors of its `state`."""

    conditional: ClassVar[bool] = False
    """Whether Du is given a class vector beside each sample."""

    config: AdversarialConfig
    samples: Tensor
    all_class_vectors: InitVar[Tensor]
    prior: Tensor
    """The pool may hold the last `len(prior)` of the classes."""
    random: torch.Generator

    def __post_init__(self, class_vectors: Tensor) -> None:
        self.first = len(class_vectors) - len(self.prior)
        self.class_vectors = class_vectors[self.first :]
        # What a model needs of it.
        self.kept: dict[str, Tensor] = {}

    def state(self) -> dict[str, Tensor]:
        return {"prior": self.prior}

    def start(self, task: Task, seen: Tensor, class_vectors: Tensor) -> dict[str, Tensor]:
        """What is known before any training."""
        return {}

    def renew(self, model: GenerativeModel[Any], random: torch.Generator) -> dict[str, Tensor]:
        """Estimate the prior: a classifier of generated samples labels the pool."""
        if self.config.prior not in ESTIMATORS:
            return {}
        head = self.fit_head(model, random)
        features, labels, _ = model.synthesise(self.class_vectors, random)
        # All their scores would be classes × classes, and only bbse needs them.
        if (prior := self.config.prior) == "mlls":
            rows = spread_rows(len(labels), len(self.prior))
            features, labels = features[rows], labels[rows]
        scored = features[:1] if prior in ("counts", "cpe") else features
        generated = Evidence(features, torch.cat([head(p.float()) for p in scored.split(CHUNK)]))
        judged = self.judge(model, head)
        return {"prior": estimate_prior(prior, judged, generated, labels)}

    def is_ready(self, epoch: int) -> bool:
        """A prior that is still to be estimated would mislead Du."""
        return self.config.prior not in ESTIMATORS or epoch >= self.config.warmup_epochs

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Samples, and as many class vectors by the prior, which say nothing of those samples."""
        return self.samples[self.draw_rows(count)], self.draw_classes(count, self.prior)

    def condition(self, class_vectors: Tensor) -> Tensor | None:
        """Du's second input."""
        return class_vectors if self.conditional else None

    def labelled(self, features: Tensor, class_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The VAE's batch, given one of seen samples."""
        return features, class_vectors

    def draw_rows(self, count: int) -> Tensor:
        random = self.random
        return torch.randint(len(self.samples), (count,), generator=random, device=random.device)

    def draw_classes(self, count: int, shares: Tensor) -> Tensor:
        """Class vectors, drawn by one row of shares or by a row for each."""
        uniform = torch.rand(count, 1, generator=self.random, device=self.random.device)
        return self.class_vectors[(shares.cumsum(-1)[..., :-1] <= uniform).sum(1)]

    def fit_head(self, model: GenerativeModel[Any], random: torch.Generator) -> Head:
        """A classifier of the pool's classes, fitted on equally many generated samples of each."""
        examples = model.synthesise(self.class_vectors, random)
        return model.fit_head(examples, self.class_vectors, random)

    def judge(self, model: GenerativeModel[Any], head: Head) -> Evidence:
        features = torch.cat([model.classified(part) for part in self.samples.split(CHUNK)])
        return Evidence(features, head(features))
