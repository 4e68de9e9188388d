"""A fixed linear map that whitens regions and shortens them, before the attention."""

import numpy as np
import torch
from torch import Tensor

from zslray.methods.task import Task
from zslray.methods.whitening import decorrelation

FIT_SAMPLES = 8192
"""So that the fit's time and memory don't grow with the data set."""
CHUNK = 128
SHRINKAGE = 1.0
MEAN_LENGTH = 0.5
"""Of a projected region. On CUB's validation classes, 0.3 and 1 gave a lower zsl."""


def fit_projection(task: Task, components: int, seed: int) -> Tensor:
    """[components, d], fitted to the training samples' mean regions."""
    drawn = np.random.default_rng(seed).permutation(len(task.train))[:FIT_SAMPLES]
    rows = np.sort(drawn)
    means = torch.empty(len(rows), task.schema.feature_shape[1])
    for start in range(0, len(rows), CHUNK):
        part = slice(start, start + CHUNK)
        means[part] = torch.from_numpy(task.train[rows[part]]).float().mean(1)
    projection = decorrelation(means, torch.tensor(task.labels[rows]), SHRINKAGE)
    white = means @ projection
    projection = projection @ torch.linalg.eigh(white.T @ white).eigenvectors[:, -components:]
    lengths = (torch.from_numpy(task.train[drawn[:CHUNK]]).float() @ projection).norm(dim=2)
    scaled: Tensor = projection.T * (MEAN_LENGTH / lengths.mean())
    return scaled
