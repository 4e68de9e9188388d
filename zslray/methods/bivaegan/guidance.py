"""Guidance, which the paper doesn't have: soft labels for the pool, starting from `prototypes`.

A classifier of generated samples gives every listed class its room, so an absent class takes
samples from its neighbours. The guide knows which classes are present, so a model may keep it.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.generative.model import GenerativeModel
from zslray.methods.generative.pool import Pool
from zslray.methods.generative.trainer import Batch, GenerativeTrainer
from zslray.methods.logits import balance
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.fitting import PrototypeHead, fit_prototypes
from zslray.methods.transductive import floored

GUIDE = "guide."
SPREAD = 7.0
"""The standard deviation that a classifier's logits get, since a short fit leaves them flat."""
SCALE = 35.0
"""Of the prototypes' cosines. Stored models rest on it, so it follows no default."""
RENEWAL = 0.3
"""The part of the assignments that the classifier replaces each epoch."""


def guide_among(tensors: Mapping[str, Tensor]) -> PrototypeHead | None:
    return PrototypeHead.among(tensors, GUIDE) if f"{GUIDE}biases" in tensors else None


def guided(guide: PrototypeHead, visual: Tensor, logits: Tensor, weight: float) -> Tensor:
    """With a classifier's [n, k] logits of the last k classes, which know of no prior."""
    last = slice(len(guide.biases) - logits.shape[1], None)
    guides = guide.logits(normalize(visual), SCALE)[:, last]
    return (logits + guide.biases[last]).lerp(guides, weight)


def spreading(logits: Tensor) -> Tensor:
    """The factor that gives logits the SPREAD."""
    return SPREAD / logits.std().nan_to_num().clamp(min=1e-12)


class GuidedPool(Pool):
    """Its samples come with likely classes, so Du is conditional and the VAE learns them too."""

    conditional = True
    config: BiVAEGANConfig

    def __init__(self, trainer: GenerativeTrainer[Any]) -> None:
        super().__init__(trainer)
        count, width = self.samples.shape
        self.assignments = self.prior.new_zeros(count, len(self.prior))
        """Each sample's chance of each of the pool's classes."""
        if self.config.guide_weight and count:
            trainer.maps |= PrototypeHead.zeros(trainer.class_vectors, width).named(GUIDE)

    def sift(self) -> None:
        """The guide labels every sample, and estimates the shares itself."""

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"assignments": self.assignments}

    def start(self, trainer: GenerativeTrainer[Any]) -> dict[str, Tensor]:
        """The first assignments, and any estimate of the prior, from `prototypes`."""
        config = PrototypesConfig.parse({"prior": self.config.prior, "scale": SCALE})
        seen, pool = normalize(trainer.seen), normalize(self.samples)
        anchors = Anchors(seen, trainer.labels, trainer.class_vectors, config.ridge)
        guide, priors = fit_prototypes(config, self.task, anchors, pool)
        assignments = guide.logits(pool, SCALE)[:, self.first :].softmax(1)
        kept = guide.named(GUIDE) if self.config.guide_weight else {}
        return {"prior": priors[-1], "assignments": assignments} | kept

    def renew(self, model: GenerativeModel[Any], random: torch.Generator) -> dict[str, Tensor]:
        """Move the assignments toward the classifier's. A given prior stays, and balances them."""
        logits = self.judge(model, self.fit_head(model, random)).scores
        logits = logits * spreading(logits)
        if guide := guide_among(model.tensors):
            logits = guided(guide, self.samples, logits, self.config.guide_weight)
        if not self.config.estimates_prior:
            logits = logits + balance(logits, self.prior)
        assignments = self.assignments.lerp(logits.softmax(1), RENEWAL)
        prior = floored(assignments.mean(0)) if self.config.estimates_prior else self.prior
        return {"prior": prior, "assignments": assignments}

    def is_ready(self, epoch: int) -> bool:
        return True

    def draw(self, count: int) -> Batch:
        """Samples, each with a class vector drawn by its assignments."""
        rows = self.draw_rows(count)
        return Batch(self.samples[rows], self.draw_classes(count, self.assignments[rows]))

    def labelled(self, seen: Batch) -> Batch:
        """Half of the VAE's batch comes from the pool."""
        half = len(seen.features) // 2
        pairs = zip(seen, self.draw(half), strict=True)
        return Batch(*(torch.cat([own[half:], drawn]) for own, drawn in pairs))
