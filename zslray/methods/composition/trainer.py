"""Dense feature composition's two stages."""

import math
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from zslray.methods.composition.attention import attend
from zslray.methods.composition.composer import Composed, compose
from zslray.methods.composition.config import COMPOSITION_RECIPES, CompositionConfig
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
        targets, composed = self._compose(scores, self.labels, self.random)
        made = attended.donated_scores().gather(0, composed.donors)
        real_loss = self.losses.add("real", self._cross_entropy(scores, self.labels))
        made_loss = self.losses.add("composed", self._cross_entropy(made, targets))
        self.descend(real_loss + made_loss, momentum=0.0)

    @torch.no_grad()
    def arrays(self) -> dict[str, NDArray[Any]]:
        """One composed sample: its related samples, and which of them gave each attribute."""
        if not self.config.stage2_steps:
            return {}
        (samples,) = self.batches.draw(1, self.seed_for("figures"))
        regions, labels = map(self.tensor, (self.task.train[samples], self.task.labels[samples]))
        scores = attend(regions.float(), self.weights | self.fixed, self.config).scores()
        targets, (donors, related) = self._compose(scores, labels, self.generator("figures"))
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

    def draw_targets(self, count: int, random: torch.Generator) -> Tensor:
        unseen = self.task.schema.unseen
        return torch.randint(
            unseen.start, unseen.stop, (count,), generator=random, device=self.device
        )

    def _compose(
        self, scores: Tensor, labels: Tensor, random: torch.Generator
    ) -> tuple[Tensor, Composed]:
        """Draw an unseen class for each sample of a batch, and compose it."""
        targets, vectors = self.draw_targets(len(labels), random), self.class_vectors
        return targets, compose(scores, labels, targets, vectors, self.margins, self.config, random)

    def _cross_entropy(self, scores: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(scores @ self.class_vectors.T + self.margins, labels)
