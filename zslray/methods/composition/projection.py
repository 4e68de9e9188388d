"""A fixed linear map that whitens regions and shortens them, before the attention."""

from math import prod
from tempfile import TemporaryFile

import numpy as np
import torch
from torch import Tensor

from zslray.data.dataset import Floats
from zslray.methods.products import eigen, linear
from zslray.methods.task import Samples, Task
from zslray.methods.whitening import decorrelation

FIT_SAMPLES = 8192
"""So that the fit's time and memory don't grow with the data set."""
CHUNK = 128
CACHED_CHUNK = 16
"""Few enough samples to stay in a CPU's cache between their cast and their product."""
MEAN_LENGTH = 0.5
"""Of a projected region. On CUB's validation classes, 0.3 and 1 gave a lower zsl."""
IN_MEMORY = 1 << 29
"""The most bytes of projected regions to hold in memory."""


def fit_projection(task: Task, components: int, shrinkage: float, seed: int) -> Tensor:
    """[components, d], fitted to the training samples' mean regions."""
    drawn = np.random.default_rng(seed).permutation(len(task.train))[:FIT_SAMPLES]
    rows = np.sort(drawn)
    means = torch.empty(len(rows), task.schema.feature_shape[1])
    for start in range(0, len(rows), CACHED_CHUNK):
        part = slice(start, start + CACHED_CHUNK)
        means[part] = torch.from_numpy(task.train[rows[part]]).float().mean(1)
    projection = decorrelation(means, torch.tensor(task.labels[rows]), shrinkage)
    white = means @ projection
    projection = projection @ eigen(white.T @ white)[1][:, -components:]
    lengths = (torch.from_numpy(task.train[drawn[:CHUNK]]).float() @ projection).norm(dim=2)
    scaled: Tensor = projection.T * (MEAN_LENGTH / lengths.mean())
    return scaled


def project(samples: Samples, regions: int, projection: Tensor) -> Samples:
    """[n, regions, components] in float16; in a temporary file if they are large."""
    shape = (len(samples), regions, len(projection))
    table: Floats
    if 2 * prod(shape) <= IN_MEMORY:
        table = np.empty(shape, np.float16)
    else:
        # The file has no name, and goes when the mapping does, even if the process is killed.
        with TemporaryFile() as file:
            table = np.memmap(file, np.float16, "w+", shape=shape)
    for start in range(0, len(samples), CACHED_CHUNK):
        part = slice(start, start + CACHED_CHUNK)
        batch = torch.from_numpy(samples[part]).to(projection.device).float()
        table[part] = linear(batch.to(projection.dtype), projection).half().cpu().numpy()
    return Samples(table, np.arange(len(samples)))
