"""DAZLE (Huynh and Elhamifar, CVPR 2020): the attention model with a gate, in one stage."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from zslray.methods.composition.config import DAZLE_RECIPES, DAZLEConfig
from zslray.methods.composition.training import AttentionTrainer


class DAZLE(AttentionTrainer[DAZLEConfig]):
    """Attention to each attribute, calibrated toward unseen classes: composition's baseline."""

    config_type = DAZLEConfig
    recipes = DAZLE_RECIPES

    @classmethod
    def rounds(cls, config: DAZLEConfig) -> int:
        return config.epochs

    def initial_weights(self) -> dict[str, Tensor]:
        weights = super().initial_weights()
        if self.config.gate:
            weights["gate_map"] = torch.zeros_like(weights["score_map"])
        return weights

    def train_round(self, index: int) -> dict[str, float]:
        one_pass = math.ceil(len(self.task.train) / (self.batches.size * self.workers.count))
        return self.run_steps(self.step, self.config.epoch_steps or one_pass, index)

    def step(self) -> None:
        logits = self.attend().scores() @ self.class_vectors.T
        loss = self.losses.add("real", cross_entropy(logits, self.labels))
        unseen = (logits + self.margins).log_softmax(1)[:, self.task.schema.unseen]
        # −log of the batch's mean probability on unseen classes, safe from underflow.
        calibration = math.log(len(logits)) - unseen.logsumexp((0, 1))
        self.losses.add("calibration", calibration)
        self.descend(loss + self.config.calibration * calibration, self.config.momentum)
