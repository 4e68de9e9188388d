"""Short loss curves, pinned in loss_curves.json, so that a rewrite provably changes no result.

Settings are read as a stored run's are, so a setting that is added later leaves them alone.

Each loss is the first release's, with a tolerance. CPUs round differently, which can flip a tie or
a draw. So the tolerance is 0.5%, or three times the most that the release's own loss moved between
two kinds of CPU, and under noise in the inputs' last bit. A loss that this moves by over a
quarter has no pin. Pre-tuning does that to the critics, so a mixed pool is also pinned without it.
The guided losses rest on the pool engine, so a change to that pins them anew.
"""

import json
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

from tests.methods.tasks import digits
from zslray.experiment.protocol import build_problem
from zslray.methods.registry import find_method
from zslray.methods.workers import Workers

GAN = {
    "epochs": 3,
    "epoch_steps": 6,
    "warmup_epochs": 1,
    "hidden": 32,
    "components": 16,
    "critic_updates": 2,
    "learning_rate": 1e-3,
    "radius": 4,
    "synthesis_count": 20,
    "classifier_steps": 20,
    "prior": "cpe",
    "pool": "unseen",
}
ATTENTION = {"learning_rate": 3e-3, "embedding_size": 16, "batch_size": 20}
STAGES = ATTENTION | {"stage1_steps": 10, "stage2_steps": 10, "round_steps": 5, "candidates": 4}
CASES = {
    "bivaegan": GAN,
    "bivaegan paper": GAN | {"prior": "oracle", "whiten": False, "one_sided": False},
    "bivaegan mixed": GAN | {"pool": "mixed"},
    "bivaegan pretuned": GAN | {"pretune": True, "pretune_epochs": 1, "pool": "mixed"},
    "bivaegan guided": GAN | {"guided": True, "prior": "mlls"},
    "bivaegan inductive": GAN | {"variant": "inductive"},
    "bivaegan simple": GAN | {"variant": "simple-gan", "prior": "uniform"},
    "composition": STAGES,
    "composition projected": STAGES | {"components": 24},
    "dazle": ATTENTION | {"epochs": 2, "epoch_steps": 5},
    "eszsl": {},
}


def signed_eigh(matrix, eigh=torch.linalg.eigh):
    """An eigenvector's sign is arbitrary, and differs from one CPU to the next."""
    values, vectors = eigh(matrix)
    largest = vectors.gather(0, vectors.abs().argmax(0, keepdim=True))
    return torch.return_types.linalg_eigh((values, vectors * largest.sign()))


@patch("torch.linalg.eigh", signed_eigh)
def curve(case):
    method = find_method(case.split()[0])
    exact = {"precision": "float32"} if "precision" in method.config_type.model_fields else {}
    config = method.config_type.parse_stored(CASES[case] | exact)
    task = build_problem(digits(), method.features, config, 0).task
    trainer = method(config, task, torch.device("cpu"), Workers(), 0)
    return [trainer.train_round(index) for index in range(method.rounds(config))]


@pytest.mark.parametrize("case", CASES)
def test_the_losses_are_the_pinned_ones(case):
    pinned = json.loads(Path(__file__).with_name("loss_curves.json").read_text())[case]
    for losses, expected in zip(curve(case), pinned, strict=True):
        for name, (value, tolerance) in expected.items():
            assert tolerance <= abs(value) / 4
            assert losses[name] == pytest.approx(value, abs=tolerance), name
