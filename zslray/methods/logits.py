"""Turning scores into probabilities: one scale for all classes, or one bias for each."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

MOST_SCORES = 1 << 24


def spread_rows(samples: int, classes: int) -> slice:
    """All samples, or evenly spaced ones where their scores would fill the memory."""
    return slice(None, None, max(1, -(-samples * classes // MOST_SCORES)))


def fit_scale(scores: Tensor, labels: Tensor) -> Tensor:
    """The factor, from a grid, that gives [n, c] scores the least cross-entropy."""
    scales = torch.logspace(-1, 1.25, 10, device=scores.device) / scores.std().clamp(min=1e-12)
    return scales[torch.stack([cross_entropy(scores * s, labels) for s in scales]).argmin()]


def balance(logits: Tensor, shares: Tensor, start: Tensor | None = None, steps: int = 50) -> Tensor:
    """The class biases under which [n, c] logits' mean probabilities are `shares` (Sinkhorn).

    The biases average 0 under `shares`, so they favour no group of classes as a whole.
    """
    kernel, target = logits.double().softmax(1).clamp(min=1e-200), shares.double().clamp(min=1e-9)
    weights = torch.ones_like(target) if start is None else start.double().exp()
    for _ in range(steps):
        weights = target / ((kernel @ weights).reciprocal() @ kernel)
        weights /= weights.max()
    biases = weights.log()
    return (biases - target @ biases).float()
