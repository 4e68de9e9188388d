"""Labelled examples that a trained model is given, whatever its method.

Each class has a mean in the atlas's space, which its examples move. A model's logit is taken as
the Gaussian logit of that mean plus the model's own opinion, and examples outweigh the opinion as
they outweigh the mean.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class ClassMeans:
    means: Tensor
    """[classes, d] as the model's training left them."""
    worth: Tensor
    """[classes] how many examples each is worth; 0 for a class that only examples describe."""
    sums: Tensor
    """[classes, d] of the examples."""
    counts: Tensor
    """[classes]"""
    scale: Tensor
    """[] turns Gaussian logits into the model's."""

    @classmethod
    def of(cls, means: Tensor, worth: Tensor) -> Self:
        return cls(means, worth, torch.zeros_like(means), torch.zeros_like(worth), torch.ones(()))

    def scaled_to(self, white: Tensor, logits: Tensor) -> Self:
        """With the scale at which its logits of some samples spread as a model's do."""
        own, other = (t.std(1, correction=0).mean() for t in (_logits(white, self.means), logits))
        return replace(self, scale=(other + 1e-3) / (own + 1e-3))

    def extended(self, places: Tensor, described: bool) -> Self:
        """With classes at their regressed places, worth as little as any, or with none at all."""
        means, worth = described * places, described * float(self.worth[self.worth > 0].min())
        return replace(
            self,
            means=torch.cat([self.means, means]),
            worth=pad(self.worth, (0, len(means)), value=worth),
            sums=pad(self.sums, (0, 0, 0, len(means))),
            counts=pad(self.counts, (0, len(means))),
        )

    def taught(self, white: Tensor, labels: Tensor) -> Self:
        counts = self.counts + torch.bincount(labels, minlength=len(self.counts))
        return replace(self, sums=self.sums.index_add(0, labels, white), counts=counts)

    def moved(self) -> Tensor:
        """[classes, d] the means after the examples. A new class starts from the centre of all."""
        worth = self.worth.clamp(min=1)[:, None]
        return (worth * self.means + self.sums) / (worth + self.counts[:, None])

    def corrected(self, white: Tensor, logits: Tensor) -> Tensor:
        """A model's [n, k] logits of the last k classes. Those without examples stay."""
        last = slice(len(self.means) - logits.shape[1], None)
        worth, counts = self.worth[last], self.counts[last]
        before, after = (self.scale * _logits(white, m[last]) for m in (self.means, self.moved()))
        opinion = logits - before
        # Logits have no zero of their own, so they are aligned where the choice is made.
        level = (logits.masked_fill(worth == 0, -1e9).softmax(1) * opinion).sum(1, keepdim=True)
        kept = worth / (worth + counts).clamp(min=1e-6)
        return logits.where(counts == 0, after + level + kept * (opinion - level))


def _logits(white: Tensor, means: Tensor) -> Tensor:
    return white @ means.T - means.square().sum(1) / 2
