"""Dense feature composition's two stages.

A composition's attribute scores are its donors' scores, so composing is a gather on the batch's
[samples, attributes] table, and no dense feature is ever made.
"""

import math
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from zslray.methods.composition.attention import attend
from zslray.methods.composition.config import COMPOSITION_RECIPES, CompositionConfig
from zslray.methods.composition.pursuit import Related, matching_pursuit
from zslray.methods.composition.training import AttentionTrainer


class Composition(AttentionTrainer[CompositionConfig]):
    """Attention to each attribute, trained on unseen classes composed from seen samples."""

    config_type = CompositionConfig
    recipes = COMPOSITION_RECIPES
    late_settings = frozenset({"stage2_steps", "k", "temperature", "candidates", "margin"})

    @classmethod
    def shared_rounds(cls, config: CompositionConfig) -> int:
        return math.ceil(config.stage1_steps / config.round_steps)

    @classmethod
    def rounds(cls, config: CompositionConfig) -> int:
        return cls.shared_rounds(config) + math.ceil(config.stage2_steps / config.round_steps)

    def train_round(self, index: int) -> dict[str, float]:
        config, first = self.config, Composition.shared_rounds(self.config)
        if index < first:
            step, left = self.attention_step, config.stage1_steps - index * config.round_steps
        else:
            step = self.composition_step
            left = config.stage2_steps - (index - first) * config.round_steps
        return self.run_steps(step, min(left, config.round_steps), index)

    def attention_step(self) -> None:
        """Stage 1: cross-entropy over the seen classes."""
        logits = self.attend().scores() @ self.class_vectors[self.task.schema.seen].T
        loss = self.losses.add("attention", cross_entropy(logits, self.labels))
        self.descend(loss, self.config.momentum)

    def composition_step(self) -> None:
        """Stage 2: cross-entropy over all classes, on the real batch and on a composed one."""
        attended = self.attend(frozen="attention_map")
        scores = attended.scores()
        targets = self.draw_targets(self.random)
        donors, _ = self.compose(scores, self.labels, targets, self.random)
        made = attended.donated_scores().gather(0, donors)
        real_loss = self.losses.add("real", self._cross_entropy(scores, self.labels))
        made_loss = self.losses.add("composed", self._cross_entropy(made, targets))
        self.descend(real_loss + made_loss, momentum=0.0)

    def draw_targets(self, random: torch.Generator) -> Tensor:
        """An unseen class for each sample of a batch."""
        unseen, shape = self.task.schema.unseen, self.labels.shape
        return torch.randint(unseen.start, unseen.stop, shape, generator=random, device=self.device)

    @torch.no_grad()
    def compose(
        self, scores: Tensor, labels: Tensor, targets: Tensor, random: torch.Generator
    ) -> tuple[Tensor, Related]:
        """Compose a sample of each target class, from a batch's [b, attributes] `scores`.

        Returns the [targets, attributes] donors, which are rows of the batch, and their pursuit.
        """
        config, vectors = self.config, self.class_vectors
        wanted, offered = vectors[targets], vectors[labels]
        likeness = config.temperature * wanted @ offered.T
        if config.k:
            related = matching_pursuit(wanted, offered, config.k)
        else:
            related = Related(torch.ones_like(likeness, dtype=torch.bool), likeness.softmax(1))
        log_prior = likeness.masked_fill(~related.chosen, -torch.inf).log_softmax(1)
        # [targets, k]: the related samples first, likeliest first.
        log_prior, samples = log_prior.topk(min(config.k or len(labels), len(labels)))

        shape = (len(targets), config.candidates, scores.shape[1])
        draws = torch.rand(shape, generator=random, device=self.device)
        slots = _slots(draws.flatten(1), log_prior)
        fit = log_prior.gather(1, slots).view(shape).sum(2)
        slots = slots.view(shape)
        logits = scores[samples].gather(1, slots) @ vectors.T + self.margins
        fit += logits.log_softmax(2).take_along_dim(targets[:, None, None], 2)[..., 0]
        best = slots.take_along_dim(fit.argmax(1)[:, None, None], 1)[:, 0]
        return samples.gather(1, best), related

    @torch.no_grad()
    def arrays(self) -> dict[str, NDArray[Any]]:
        """One composed sample: its related samples, and which of them gave each attribute."""
        if not self.config.stage2_steps:
            return {}
        (samples,) = self.batches.draw(1, self.seed_for("figures"))
        regions, labels = map(self.tensor, (self.task.train[samples], self.task.labels[samples]))
        scores = attend(regions.float(), self.weights | self.fixed, self.config).scores()
        targets = self.draw_targets(random := self.generator("figures"))
        donors, related = self.compose(scores, labels, targets, random)
        chosen = related.chosen[0]
        arrays = {
            "target": targets[0],
            "strength": self.class_vectors[targets[0]],
            "classes": labels[chosen],
            "weights": related.weights[0, chosen],
            "donors": (chosen.cumsum(0) - 1)[donors[0]],
            "samples": self.tensor(samples)[chosen],
        }
        return {f"composed.{name}": tensor.cpu().numpy() for name, tensor in arrays.items()}

    def _cross_entropy(self, scores: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(scores @ self.class_vectors.T + self.margins, labels)


def _slots(draws: Tensor, log_prior: Tensor) -> Tensor:
    """Turn each row's uniform draws into draws from that row's distribution."""
    bounds = log_prior.exp().cumsum(1)
    slots, passed = torch.zeros_like(draws), torch.empty_like(draws)
    # A pass for each of the few bounds is several times faster than a binary search. They are
    # scaled so that the last is exactly 1, and no draw falls on an empty slot.
    for bound in (bounds / bounds[:, -1:]).T[:-1]:
        slots += torch.ge(draws, bound[:, None], out=passed)
    return slots.long()
