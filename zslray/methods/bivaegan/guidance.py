"""Guidance, which the paper doesn't have: soft labels for the pool, starting from `prototypes`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.bivaegan.guide import GUIDE, SCALE, guide_among, guided, spreading
from zslray.methods.generative.model import GenerativeModel
from zslray.methods.generative.pool import Pool
from zslray.methods.logits import balance
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.fitting import fit_prototypes
from zslray.methods.prototypes.head import PrototypeHead
from zslray.methods.task import Task
from zslray.methods.transductive import floored

RENEWAL = 0.3
"""The part of the assignments that the classifier replaces each epoch."""


class GuidedPool(Pool):
    """Its samples come with likely classes, so Du is conditional and the VAE learns them too."""

    conditional = True
    config: BiVAEGANConfig

    def __post_init__(self, class_vectors: Tensor) -> None:
        super().__post_init__(class_vectors)
        count, width = self.samples.shape
        # Each sample's chance of each of the pool's classes.
        self.assignments = self.prior.new_zeros(count, len(self.prior))
        if self.config.guide_weight and count:
            self.kept = PrototypeHead.zeros(class_vectors, width).named(GUIDE)

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"assignments": self.assignments}

    def start(self, task: Task, seen: Tensor, class_vectors: Tensor) -> dict[str, Tensor]:
        """The first assignments, and any estimate of the prior, from `prototypes`."""
        config = PrototypesConfig.parse({"prior": self.config.prior, "scale": SCALE})
        pool = normalize(self.samples)
        guide, prior = fit_prototypes(config, task, normalize(seen), pool, class_vectors)
        assignments = guide.logits(pool, SCALE)[:, self.first :].softmax(1)
        return {"prior": prior, "assignments": assignments, **(self.kept and guide.named(GUIDE))}

    def renew(self, model: GenerativeModel[Any], random: torch.Generator) -> dict[str, Tensor]:
        """Move the assignments toward the classifier's. A given prior stays, and balances them."""
        logits = self.judge(model, self.fit_head(model, random)).scores
        logits = logits * spreading(logits)
        if guide := guide_among(self.kept):
            logits = guided(guide, self.samples, logits, self.config.guide_weight)
        if not self.config.estimates_prior:
            logits = logits + balance(logits, self.prior)
        assignments = self.assignments.lerp(logits.softmax(1), RENEWAL)
        prior = floored(assignments.mean(0)) if self.config.estimates_prior else self.prior
        return {"prior": prior, "assignments": assignments}

    def is_ready(self, epoch: int) -> bool:
        return True

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Samples, each with a class vector drawn by its assignments."""
        rows = self.draw_rows(count)
        return self.samples[rows], self.draw_classes(count, self.assignments[rows])

    def labelled(self, features: Tensor, class_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Half of the VAE's batch comes from the pool."""
        half = len(features) // 2
        samples, assigned = self.draw(half)
        return torch.cat([features[half:], samples]), torch.cat([class_vectors[half:], assigned])
