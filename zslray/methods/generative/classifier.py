"""The linear classifiers that are fitted on generated samples."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslray.methods.generative.adamw import FlatAdamW
from zslray.methods.generative.config import GenerativeConfig
from zslray.methods.workers import Workers

CHUNK = 2048
LDA_SHRINKAGE = 3.0
"""In mean eigenvalues. It is large since generated samples vary in fewer ways than real ones."""


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return linear(features, self.weight, self.bias)


class TrainingSet(NamedTuple):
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
    examples: TrainingSet,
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


def fit_lda(examples: TrainingSet, count: int, fixed: Head | None = None) -> Head:
    """Gaussian classes with one shrunk covariance. The first rows may be given as `fixed`."""
    features, labels, class_weights = examples
    parts = list(zip(features.split(CHUNK), labels.split(CHUNK), strict=True))
    sizes = labels.bincount(minlength=count).float().clamp(min=1)
    means = sizes.new_zeros(count, features.shape[1])
    for part, classes in parts:
        means.index_add_(0, classes, part.float() / sizes[classes, None])
    covariance = means.new_zeros(means.shape[1], means.shape[1])
    for part, classes in parts:
        residuals = part.float() - means[classes]
        covariance.addmm_(residuals.T, residuals, alpha=1 / len(labels))
    covariance.diagonal().add_(LDA_SHRINKAGE * covariance.diagonal().mean() + 1e-6)
    weight = torch.linalg.solve(covariance, means.T).T.contiguous()
    shares = sizes if class_weights is None else class_weights
    head = Head(weight, (shares / shares.mean()).log() - (weight * means).sum(1) / 2)
    # Logits are free up to a common term, which the new rows take from the fixed ones.
    for rows, given in zip(head, fixed or (), strict=False):
        rows += (given - rows[: len(given)]).mean(0)
        rows[: len(given)] = given
    return head
