"""Arrays for the pictures that need what a trainer never sees: held-out labels, and images."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from zslray.data.dataset import Dataset, Indices
from zslray.encoders.pixels import Preprocessor
from zslray.errors import InputError
from zslray.experiment.protocol import Problem
from zslray.methods.bivaegan.model import BiVAEGANModel
from zslray.methods.bivaegan.trainer import SHOWN_CLASSES, SHOWN_SAMPLES
from zslray.methods.composition.attention import AttentionModel
from zslray.methods.model import Model

CLASSES = 4
ATTRIBUTES = 3
"""So many present attributes are shown, and as many absent ones."""


def with_pictures(
    arrays: dict[str, NDArray[Any]], model: Model[Any], problem: Problem, dataset: Dataset
) -> dict[str, NDArray[Any]]:
    """Add attention maps, and a `NAME.images` for each `NAME.samples` of the training split."""
    arrays = dict(arrays)
    shown = {
        name.removesuffix(".samples"): problem.train_rows[samples]
        for name, samples in arrays.items()
        if name.endswith(".samples")
    }
    classes, samples = np.unique(problem.held_out_labels, return_index=True)
    samples = samples[classes >= model.schema.seen_count][:CLASSES]
    if isinstance(model, AttentionModel) and len(samples):
        arrays |= _attention(model, problem, samples)
        shown["attention"] = problem.held_out_rows[samples]
    if isinstance(model, BiVAEGANModel) and model.config.pretune and len(classes):
        arrays |= _pretuning(model, problem, classes)
    for name, rows in shown.items():
        if (images := _images(dataset, rows)) is not None:
            arrays[f"{name}.images"] = images
    return arrays


def _attention(model: AttentionModel[Any], problem: Problem, samples: Indices) -> dict[str, Any]:
    """Maps of the attributes that each sample's class has most above and most below the average."""
    classes, vectors = problem.held_out_labels[samples], problem.task.class_vectors
    order = np.argsort(vectors.mean(0) - vectors[classes], axis=1)
    count = max(1, min(ATTRIBUTES, order.shape[1] // 2))
    attributes = np.hstack([order[:, :count], order[:, ::-1][:, :count]])
    names = [model.schema.classes[label] for label in classes]
    attention = model.explain(problem.held_out[samples], names).attention
    return {
        "attention.classes": classes,
        "attention.attributes": attributes,
        "attention.present": np.broadcast_to(np.arange(2 * count) < count, attributes.shape),
        "attention.maps": np.take_along_axis(attention, attributes[..., None], axis=1),
    }


def _pretuning(model: BiVAEGANModel, problem: Problem, classes: Indices) -> dict[str, Any]:
    """Of unseen classes, if any are labelled: pre-tuning is bound to separate the seen ones."""
    labels, unseen = problem.held_out_labels, classes[classes >= model.schema.seen_count]
    shown = (unseen if len(unseen) else classes)[:SHOWN_CLASSES]
    rows = np.concatenate([np.flatnonzero(labels == label)[:SHOWN_SAMPLES] for label in shown])
    before = torch.tensor(problem.held_out[rows], device=model.device)
    return {
        "pretuning.before": normalize(before).cpu().numpy(),
        "pretuning.after": normalize(model.tuned(before)).cpu().numpy(),
        "pretuning.labels": labels[rows],
    }


def _images(dataset: Dataset, rows: Indices) -> NDArray[np.uint8] | None:
    """As the backbone saw them. None where the images are unknown, or not on this machine."""
    if dataset.image_paths is None:
        return None
    try:
        return Preprocessor.of(dataset.source)([dataset.image_paths[row] for row in rows])
    except (InputError, OSError):
        return None
