"""Arrays for Bi-VAEGAN's figures: a few samples of a few classes."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.generative.model import GenerativeModel
from zslray.methods.generative.pool import Pool
from zslray.methods.task import Samples

CLASSES = 10
SAMPLES = 30
"""Of each class."""


def generated_arrays(
    model: GenerativeModel[Any], pool: Pool, random: torch.Generator
) -> dict[str, Tensor]:
    """The pool's samples, by their predicted classes, against generated ones."""
    vectors = model.tensors["class_vectors"]
    predicted = pool.judge(model, pool.fit_head(model, random)).scores.argmax(1) + pool.first
    shown = torch.arange(len(vectors), device=vectors.device)[model.schema.unseen][:CLASSES]
    rows, labels = _some_rows(predicted, shown), shown.repeat_interleave(SAMPLES)
    return {
        "generated.real": pool.samples[rows],
        "generated.real_labels": predicted[rows],
        "generated.features": model.generate(vectors[labels], random),
        "generated.labels": labels,
    }


def pretuning_arrays(
    model: GenerativeModel[Any], train: Samples, labels: Tensor
) -> dict[str, Tensor]:
    """Seen samples before and after pre-tuning."""
    rows = _some_rows(labels, labels.unique()[:CLASSES])
    before = torch.tensor(train[rows.cpu().numpy()], device=labels.device)
    return {
        "pretuning.before": normalize(before),
        "pretuning.after": normalize(model.tuned(before)),
        "pretuning.labels": labels[rows],
    }


def _some_rows(labels: Tensor, classes: Tensor) -> Tensor:
    return torch.cat([(labels == label).nonzero()[:SAMPLES, 0] for label in classes])
