"""The linear softmax classifier that is fitted on generated samples."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslray.methods.bivaegan.adamw import FlatAdamW
from zslray.methods.bivaegan.spaces import CHUNK, Spaces
from zslray.methods.workers import Workers

COSINE_SCALE = 20.0


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return linear(features, self.weight, self.bias)


class Examples(NamedTuple):
    features: Tensor
    """[n, width] in the classifier's space; bfloat16, since the paper's sets are large."""
    labels: Tensor


def synthesise(
    spaces: Spaces,
    class_vectors: Tensor,
    random: torch.Generator,
    seen: tuple[Tensor, Tensor] | None = None,
) -> Examples:
    """`synthesis_count` samples of each class, in order, then any real `seen` ones.

    `seen` holds visual features and their labels; the generated classes are numbered from 0.
    """
    classes = torch.arange(len(class_vectors), device=random.device)
    labels = classes.repeat_interleave(spaces.config.synthesis_count)
    parts: Iterator[Tensor] = (
        spaces.generate(class_vectors[part], random) for part in labels.split(CHUNK)
    )
    if seen is not None:
        parts, labels = chain(parts, seen[0].split(CHUNK)), torch.cat([labels, seen[1]])
    table, done = torch.empty(0), 0
    for part in map(spaces.classified, parts):
        if done == 0:
            table = part.new_empty(len(labels), part.shape[1], dtype=torch.bfloat16)
        table[done : (done := done + len(part))] = part
    return Examples(table, labels)


def fit_head(
    spaces: Spaces,
    examples: Examples,
    class_vectors: Tensor,
    random: torch.Generator,
    fixed: Head | None = None,
) -> Head:
    """Fit a row for each class vector with Adam. The first rows may be given as `fixed`."""
    config, (features, labels) = spaces.config, examples
    if config.space == "regressor":
        known = 0 if fixed is None else len(fixed.bias)
        bias = class_vectors.new_zeros(len(class_vectors) - known)
        return Head(
            COSINE_SCALE * class_vectors, bias if fixed is None else torch.cat([fixed.bias, bias])
        )

    count, width = len(class_vectors), features.shape[1]
    flat = torch.zeros(count * (width + 1), device=features.device)
    dtype = spaces.layers("generator").first.dtype

    def views(buffer: Tensor) -> Head:
        return Head(buffer[:-count].view(count, width), buffer[-count:])

    known = 0 if fixed is None else len(fixed.bias)
    for target, given in zip(views(flat), fixed or (), strict=False):
        target[:known] = given
    optimiser = FlatAdamW(flat, dtype, config.classifier_rate, Workers(), decay=0.0)
    head, gradient = views(optimiser.working), views(optimiser.gradient)
    shape = (config.classifier_steps, config.classifier_batch)
    minus_one = flat.new_full((config.classifier_batch, 1), -1)
    for rows in torch.randint(len(labels), shape, generator=random, device=random.device):
        batch = features.index_select(0, rows).to(dtype)
        # The cross-entropy's gradient at the logits is softmax − one-hot.
        error = head(batch).float().softmax(1).scatter_add_(1, labels[rows, None], minus_one)
        error = (error[:, known:] / len(rows)).to(dtype)
        torch.mm(error.T, batch, out=gradient.weight[known:])
        torch.sum(error, 0, out=gradient.bias[known:])
        optimiser.step()
    return views(flat)
