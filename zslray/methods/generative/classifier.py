"""The linear softmax classifier that is fitted on generated samples."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslray.methods.generative.adamw import FlatAdamW
from zslray.methods.generative.config import GenerativeConfig
from zslray.methods.workers import Workers


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return linear(features, self.weight, self.bias)


class Examples(NamedTuple):
    features: Tensor
    """[n, width] in the classifier's space; bfloat16, since the papers' sets are large."""
    labels: Tensor
    class_weights: Tensor | None = None
    """How often to draw each class, whatever its size. Without them, every sample is as likely."""

    def draw(self, shape: tuple[int, int], random: torch.Generator) -> Tensor:
        """Rows, with replacement."""
        if self.class_weights is None:
            return torch.randint(len(self.labels), shape, generator=random, device=random.device)
        chances = self.class_weights[self.labels] / self.labels.bincount()[self.labels]
        bounds = chances.double().cumsum(0)
        drawn = torch.rand(shape, generator=random, device=random.device, dtype=torch.float64)
        return torch.searchsorted(bounds[:-1], drawn * bounds[-1])


def fit_softmax(
    examples: Examples,
    count: int,
    config: GenerativeConfig,
    dtype: torch.dtype,
    random: torch.Generator,
    fixed: Head | None = None,
) -> Head:
    """Fit a row for each of `count` classes with Adam. The first rows may be given as `fixed`."""
    features, labels, width = examples.features, examples.labels, examples.features.shape[1]
    flat = torch.zeros(count * (width + 1), device=features.device)

    def views(buffer: Tensor) -> Head:
        return Head(buffer[:-count].view(count, width), buffer[-count:])

    known = 0 if fixed is None else len(fixed.bias)
    for target, given in zip(views(flat), fixed or (), strict=False):
        target[:known] = given
    optimiser = FlatAdamW(flat, dtype, config.classifier_rate, Workers(), decay=0.0)
    head, gradient = views(optimiser.working), views(optimiser.gradient)
    minus_one = flat.new_full((config.classifier_batch, 1), -1)
    for rows in examples.draw((config.classifier_steps, config.classifier_batch), random):
        batch = features.index_select(0, rows).to(dtype)
        # The cross-entropy's gradient at the logits is softmax − one-hot.
        error = head(batch).float().softmax(1).scatter_add_(1, labels[rows, None], minus_one)
        error = (error[:, known:] / len(rows)).to(dtype)
        torch.mm(error.T, batch, out=gradient.weight[known:])
        torch.sum(error, 0, out=gradient.bias[known:])
        optimiser.step()
    return views(flat)
