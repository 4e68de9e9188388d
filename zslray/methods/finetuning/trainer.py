"""The last blocks of a backbone, and classifiers of the seen classes, under cross-entropy."""

import math
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize, pad

from zslray.data.splits import places_in_class
from zslray.encoders.images import ImageEncoder, load_backbone
from zslray.methods.finetuning.batches import Activations, Lanes, Pixels
from zslray.methods.finetuning.config import RECIPES, FinetuningConfig
from zslray.methods.finetuning.network import Parted
from zslray.methods.precision import product_dtype
from zslray.methods.prototypes.trainer import PrototypesModel
from zslray.methods.steps import Losses
from zslray.methods.trainer import OPTIMISER, Trainer
from zslray.methods.whitening import centred

FOR_MEANS = 16
"""Images of each class from which the classifiers start."""
RIDGE = 0.3
"""Of the regression from which the attribute loss starts."""
RISING = 0.3
"""The share of the steps in which a cycle's rate rises."""


class Finetuning(Trainer[FinetuningConfig]):
    """Tunes a backbone on the seen classes' images: the settings of zslray finetune."""

    config_type = FinetuningConfig
    model_type = PrototypesModel
    recipes = RECIPES
    features = "pixels"
    refit_settings = frozenset()

    def set_up(self) -> None:
        config, task, device, workers = self.config, self.task, self.device, self.workers
        self.backbone = load_backbone(task.schema.source)
        encoder = ImageEncoder(task.schema.source, self.backbone).to(device, torch.float32)
        self.network = parted(encoder, config)
        self.inputs = Pixels(task.train, self.network, device)
        if config.blocks and config.frozen_once:
            self.inputs = Activations(task.train, self.network, device, config.window)
        self.labels = self.tensor(task.labels)
        self.lanes = Lanes(len(task.train), config.batch_size, workers, self.seed_for("lanes"))
        self.mixed = product_dtype(config.precision, device, workers) == torch.bfloat16

        classes, width = task.schema.seen_count, encoder.width
        self.head = nn.Parameter(torch.zeros(classes, width, device=device))
        self.centre, self.losses = torch.zeros(width, device=device), Losses()
        self.learnt = self.network.parameters | {"head": self.head}
        vectors = self.tensor(task.class_vectors[:classes]).float()
        self.vectors = centred(vectors, normalize(vectors).mean(0))
        if config.attribute_weight:
            self.learnt["regressor"] = nn.Parameter(self.head.new_zeros(vectors.shape[1], width))
        self.optimiser = self._optimiser()

    @classmethod
    def rounds(cls, config: FinetuningConfig) -> int:
        return config.epochs * config.epoch_rounds

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.mixed)

    def train_round(self, index: int) -> dict[str, float]:
        if index == 0 and (self.config.head == "cosine" or self.config.attribute_weight):
            self._start_from_means()
        epoch, part = divmod(index, self.config.epoch_rounds)
        steps = np.array_split(np.arange(self.lanes.steps), self.config.epoch_rounds)[part]
        plan, chances = self.lanes.epoch(self.seed_for("epoch", epoch))
        batches = self.inputs.features(plan := plan[steps], chances[steps])
        self.network.train(True)
        for step, labels in zip(steps, self.labels[self.tensor(plan)], strict=True):
            with self.autocast():
                features = next(batches)
            self.descend(self.loss(features, labels), epoch * self.lanes.steps + step)
        self.network.train(False)
        for statistics in self.network.buffers.values():
            self.workers.average(statistics)
        return self.losses.take()

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        config, unit = self.config, normalize(features - self.centre)
        error = partial(cross_entropy, target=labels, label_smoothing=config.label_smoothing)
        if config.head == "cosine":
            logits = config.scale * linear(unit, normalize(self.head))
        else:
            logits = linear(features, self.head)
        self.losses.add("mistakes", (logits.argmax(1) != labels).float().mean())
        loss = self.losses.add("class", error(logits))
        if not config.attribute_weight:
            return loss
        cosines = linear(normalize(linear(unit, self.learnt["regressor"])), self.vectors)
        through = self.losses.add("attributes", error(config.scale * cosines))
        return loss + config.attribute_weight * through

    def descend(self, loss: Tensor, step: int) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        self.workers.average_gradients(self.learnt.values())
        self.optimiser.param_groups[0]["lr"] = self.rate(step)
        self.optimiser.step()

    def rate(self, step: int) -> float:
        """One cycle is half a cosine up from 0, and half a cosine down to it."""
        if not self.config.one_cycle:
            return self.config.learning_rate
        done = (step + 0.5) / (self.config.epochs * self.lanes.steps)
        height = min(done / RISING, (1 - done) / (1 - RISING))
        return self.config.learning_rate * (1 - math.cos(math.pi * height)) / 2

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"{OPTIMISER}{name}.{key}": value
            for name, weights in self.learnt.items()
            for key, value in self.optimiser.state[weights].items()
        }
        return self.learnt | self.network.buffers | {"centre": self.centre} | moments

    def model(self) -> NoReturn:
        raise NotImplementedError("The run's model is a method's, trained on the tuned features.")

    def _optimiser(self) -> torch.optim.Optimizer:
        """It makes its state in its first step, so it takes one that changes nothing."""
        options: dict[str, Any] = {"lr": 0, "weight_decay": self.config.weight_decay, "fused": True}
        optimiser: torch.optim.Optimizer = (
            torch.optim.SGD(self.learnt.values(), momentum=0.9, **options)
            if self.config.optimiser == "sgd"
            else torch.optim.AdamW(self.learnt.values(), **options)
        )
        for weights in self.learnt.values():
            weights.grad = torch.zeros_like(weights)
        optimiser.step()
        for state in optimiser.state.values():
            for value in state.values():
                value.zero_()
        return optimiser

    @torch.no_grad()
    def _start_from_means(self) -> None:
        labels, seed = self.task.labels, self.seed_for("means")
        order, places = places_in_class(np.arange(len(labels)), labels, seed)
        rows = np.intersect1d(order[places < FOR_MEANS], self.lanes.owned)
        # The last column counts.
        sums = self.head.new_zeros(len(self.head), self.head.shape[1] + 1)
        if len(rows):
            with self.autocast():
                features = self.inputs.unaugmented(rows)
            sums.index_add_(0, self.labels[self.tensor(rows)], pad(features, (0, 1), value=1))
        self.workers.average(sums)
        means = sums[:, :-1] / sums[:, -1:]
        self.centre.copy_(means.mean(0))
        directions, vectors = normalize(means - self.centre), self.vectors
        if self.config.head == "cosine":
            self.head.copy_(directions)
        if self.config.attribute_weight:
            gram = vectors.T @ vectors + RIDGE * torch.eye(vectors.shape[1], device=self.device)
            self.learnt["regressor"].copy_(torch.linalg.solve(gram, vectors.T @ directions))


def parted(encoder: ImageEncoder, config: FinetuningConfig) -> Parted:
    """The network as these settings part it. Refuses those that it can't follow."""
    size = encoder.preprocess.size
    noise = np.random.default_rng(0).integers(0, 255, (2, size, size, 3), np.uint8)
    network = Parted(encoder, config.blocks, blank := encoder.normalised(torch.tensor(noise)))
    if in_windows := config.blocks and config.frozen_once:
        network.check_parts(blank, config.window)
    if config.batch_size == 1:
        network.check_lone_image(blank, config.window if in_windows else None)
    return network
