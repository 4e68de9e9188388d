"""Batches of regions from a data set of any size, which a fixed map may whiten and shorten."""

from collections.abc import Iterator
from math import prod

import numpy as np
import torch
from torch import Tensor

from zslray.background import ahead
from zslray.data.dataset import Indices
from zslray.methods.products import eigen, linear
from zslray.methods.task import Samples, Task, on_disk, slices
from zslray.methods.whitening import decorrelation
from zslray.methods.workers import gpu_budget

UPLOAD_ROWS = 256
GPU_SHARE = 0.4
"""The most of a GPU's free memory that the regions may take, leaving room for other trials."""
FIT_SAMPLES, LENGTH_SAMPLES = 8192, 128
"""For the map and its scale, so that the fit's time and memory don't grow with the data set."""
CACHED_CHUNK = 16
"""Few enough samples to stay in a CPU's cache between their cast and their product."""
MEAN_LENGTH = 0.5
"""Of a projected region. On CUB's validation classes, 0.3 and 1 gave a lower zsl."""
IN_MEMORY = 1 << 29
"""The most bytes of projected regions to hold in memory."""


class RegionBatches:
    """Keeps the regions on the GPU when they fit, and else reads them ahead of the steps."""

    def __init__(self, labels: Indices, batch_size: int, device: torch.device) -> None:
        self._labels, self._device = labels, device
        self._by_class = np.argsort(labels, kind="stable")
        _, self._starts, self._sizes = np.unique(
            labels[self._by_class], return_index=True, return_counts=True
        )
        self.size = min(batch_size, len(self._sizes))
        self._resident: Tensor | None = None
        self.is_loaded = False

    def load(self, samples: Samples) -> None:
        """Take the regions that `read` will give, one sample for each label."""
        self._samples, self.is_loaded, device = samples, True, self._device
        shape = (len(samples), *samples[:1].shape[1:])
        if device.type == "cuda" and 2 * prod(shape) < GPU_SHARE * gpu_budget(device):
            self._resident = torch.empty(shape, dtype=torch.float16, device=device)
            for part in slices(len(samples), UPLOAD_ROWS):
                self._resident[part] = torch.from_numpy(samples[part])

    def draw(self, steps: int, seed: int) -> Indices:
        """[steps, size] samples: in each step, one from each of `size` different classes."""
        random = np.random.default_rng(seed)
        classes = random.random((steps, len(self._sizes))).argsort(1)[:, : self.size]
        places: Indices = self._starts[classes] + random.integers(self._sizes[classes])
        return self._by_class[places]

    def read(self, plan: Indices) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's regions and labels, on the device."""
        labels = torch.from_numpy(self._labels[plan]).to(self._device)
        if self._resident is None:
            read = (part.to(self._device, non_blocking=True) for part in ahead(self._load, plan))
            return zip(read, labels, strict=True)
        regions = self._resident
        rows = torch.from_numpy(plan).to(self._device)
        return ((regions[part], answers) for part, answers in zip(rows, labels, strict=True))

    def _load(self, rows: Indices) -> Tensor:
        regions = torch.from_numpy(self._samples[rows])
        return regions.pin_memory() if self._device.type == "cuda" else regions


def fit_projection(task: Task, components: int, shrinkage: float, seed: int) -> Tensor:
    """[components, d], fitted to the training samples' mean regions."""
    drawn = np.random.default_rng(seed).permutation(len(task.train))[:FIT_SAMPLES]
    rows = np.sort(drawn)
    means = torch.empty(len(rows), task.schema.feature_shape[1])
    for part in slices(len(rows), CACHED_CHUNK):
        means[part] = torch.from_numpy(task.train[rows[part]]).float().mean(1)
    projection = decorrelation(means, torch.tensor(task.labels[rows]), shrinkage)
    white = means @ projection
    projection = projection @ eigen(white.T @ white)[1][:, -components:]
    some = torch.from_numpy(task.train[drawn[:LENGTH_SAMPLES]]).float() @ projection
    scaled: Tensor = projection.T * (MEAN_LENGTH / some.norm(dim=2).mean())
    return scaled


def project(samples: Samples, regions: int, projection: Tensor) -> Samples:
    """[n, regions, components] in float16; in a temporary file if they are large."""
    shape = (len(samples), regions, len(projection))
    fits = 2 * prod(shape) <= IN_MEMORY
    table = np.empty(shape, np.float16) if fits else on_disk(shape, np.float16, "lower components")
    for part in slices(len(samples), CACHED_CHUNK):
        batch = torch.from_numpy(samples[part]).to(projection.device).float()
        table[part] = linear(batch.to(projection.dtype), projection).half().cpu().numpy()
    return Samples(table, np.arange(len(samples)))
