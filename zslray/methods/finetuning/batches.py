"""Which images each step takes, and their augmentation on threads ahead of the device."""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zslray.background import ahead
from zslray.data.dataset import Indices
from zslray.encoders.pixels import BATCH
from zslray.methods.finetuning.network import Parted, windows
from zslray.methods.task import Samples, on_disk, slices
from zslray.methods.workers import Workers


class Lanes:
    """Samples are dealt into a lane for each place in a step, and each worker has its own lanes.

    So a step has the same samples however many workers share it, and no sample changes workers.
    """

    def __init__(self, samples: int, batch_size: int, workers: Workers, seed: int) -> None:
        places = batch_size * workers.count
        self.steps, self._own = ceil(samples / places), slice(workers.rank, None, workers.count)
        order = np.random.default_rng(seed).permutation(samples)
        # The last step is filled with the first samples.
        self._rows = np.resize(order, (self.steps, places))
        self.owned = np.unique(self._rows[:, self._own])

    def epoch(self, seed: int) -> tuple[Indices, Tensor]:
        """This worker's [steps, batch] samples, and three random numbers from 0 to 1 for each."""
        random = np.random.default_rng(seed)
        rows, chances = random.permuted(self._rows, axis=0), random.random((*self._rows.shape, 3))
        return rows[:, self._own], torch.tensor(chances[:, self._own])


class Pixels:
    """Random crops and flips, through the whole network."""

    def __init__(self, samples: Samples, network: Parted, device: torch.device) -> None:
        self.samples, self.network, self.device = samples, network, device
        self.size, self.at_once = network.encoder.preprocess.size, network.encoder.batch_size

    def features(self, plan: Indices, chances: Tensor) -> Iterator[Tensor]:
        """Each step's pooled features."""
        self.prepare(np.unique(plan))

        def load(step: int) -> Tensor:
            batch = self.augmented(plan[step], chances[step])
            return batch.pin_memory() if self.device.type == "cuda" else batch

        for batch in ahead(load, range(len(plan))):
            yield self.pooled(batch.to(self.device, non_blocking=True))

    @torch.no_grad()
    def unaugmented(self, rows: Indices) -> Tensor:
        """The pooled features that the tuned backbone will give these samples."""
        self.prepare(rows)
        parts = (self.central(rows[part]) for part in slices(len(rows), self.at_once))
        return torch.cat([self.pooled(part.to(self.device)) for part in parts])

    def prepare(self, rows: Indices) -> None:
        pass

    def central(self, rows: Indices) -> Tensor:
        images = torch.from_numpy(self.samples[rows])
        kept = slice(start := (images.shape[1] - self.size) // 2, start + self.size)
        return images[:, kept, kept]

    def augmented(self, rows: Indices, chances: Tensor) -> Tensor:
        images = torch.from_numpy(self.samples[rows]).permute(0, 3, 1, 2)
        crops = windows(images, chances[:, :2], self.size / images.shape[2]).permute(0, 2, 3, 1)
        flipped = chances[:, 2] < 0.5
        crops[flipped] = crops[flipped].flip(2)
        return crops

    def pooled(self, batch: Tensor) -> Tensor:
        encoder = self.network.encoder
        return encoder.forward(encoder.normalised(batch))[0]


class Activations(Pixels):
    """Random windows of the frozen trunk's output, which is kept in a temporary file."""

    def __init__(
        self, samples: Samples, network: Parted, device: torch.device, window: float
    ) -> None:
        super().__init__(samples, network, device)
        self.window, self._known = window, np.zeros(len(samples), bool)
        self._kept: Any = None
        self.at_once = BATCH

    def prepare(self, rows: Indices) -> None:
        new = rows[~self._known[rows]]
        for part in (new[run] for run in slices(len(new), self.network.encoder.batch_size)):
            pixels = self.network.encoder.normalised(super().central(part).to(self.device))
            # Channels last, as convolutions want them. Float16 overflows in some transformers.
            hidden = self.network.trunk(pixels).movedim(1, -1).bfloat16().view(torch.int16).cpu()
            if self._kept is None:
                shape = (len(self.samples), *hidden.shape[1:])
                self._kept = on_disk(shape, np.int16, "add --set frozen_once=false")
            self._kept[part], self._known[part] = hidden.numpy(), True

    def central(self, rows: Indices) -> Tensor:
        return torch.from_numpy(self._kept[rows]).view(torch.bfloat16).movedim(-1, 1)

    def augmented(self, rows: Indices, chances: Tensor) -> Tensor:
        return windows(self.central(rows), chances[:, :2], self.window)

    def pooled(self, batch: Tensor) -> Tensor:
        return self.network.tail(batch.float())
