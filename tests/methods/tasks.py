"""Trainers on digit-sets, made without a run record."""

import dataclasses
from functools import cache
from unittest.mock import patch

import numpy as np
import torch

from zslray.data.dataset import Dataset, Source
from zslray.data.digit_sets import digit_sets
from zslray.experiment.protocol import build_problem
from zslray.experiment.scoring import predict, score
from zslray.methods.registry import find_method
from zslray.methods.workers import Workers

digits = cache(digit_sets)


@cache
def worded_digits():
    """digit-sets as `names` takes it: each class's vector points roughly at its samples."""
    data = digits()
    means = np.stack([data.pooled[data.labels == label].mean(0) for label in range(60)])
    words = means - means.mean(0)
    words += words.std() * np.random.default_rng(0).normal(size=words.shape).astype(np.float32)
    return dataclasses.replace(
        data,
        class_vectors=words,
        attribute_names=tuple(map(str, range(words.shape[1]))),
        attribute_embeddings=None,
        source=Source(preprocessing={"names": {"scale": 50}}),
    )


class ThreadWorkers(Workers):
    count = 2

    def __init__(self, rank, board, barrier):
        self.rank, self.board, self.barrier = rank, board, barrier

    def average(self, tensor):
        self.board[self.rank] = tensor.clone()
        self.barrier.wait(30)
        tensor.copy_(sum(self.board) / 2)
        self.barrier.wait(30)


def few_episodes():
    """Calibrating would else take most of a tiny run's time."""
    return patch("zslray.calibration.episodes.MOST_EPISODES", 2)


def make_trainer(method, settings=None, *, dataset=None, seed=0, fold=None, device="cpu", cls=None):
    """A trainer with the tiny recipe, and its Problem."""
    cls = cls or find_method(method)
    config = cls.config_type.parse({**cls.recipes.get("tiny", {}), **(settings or {})})
    problem = build_problem(dataset or digits(), cls.features, config, seed, fold)
    return cls(config, problem.task, torch.device(device), Workers(), seed), problem


def train(trainer, start=0):
    for index in range(start, trainer.rounds(trainer.config)):
        trainer.train_round(index)
    return trainer


def metrics(trainer, problem):
    return score(predict(trainer.model(), problem.held_out, problem.held_out_labels))


def snapshot(trainer):
    return {name: tensor.detach().clone() for name, tensor in trainer.state().items()}


def assert_identical(actual, expected):
    torch.testing.assert_close(dict(actual), dict(expected), rtol=0, atol=0)


def with_redrawn_test_labels(dataset):
    """Other labels within each test split, with other class shares."""
    random, labels = np.random.default_rng(5), dataset.labels.copy()
    classes = {"test_seen": dataset.seen_classes, "test_unseen": dataset.unseen_classes}
    for split, options in classes.items():
        rows = dataset.splits[split]
        labels[rows] = random.choice(options, len(rows), p=random.dirichlet(np.ones(len(options))))
    return dataclasses.replace(dataset, labels=labels)


@cache
def clusters(present=12, strangers=0):
    """30 seen classes and 12 unseen ones, whose vectors tell only part of where they lie.

    So many unseen classes have samples. The last rows, in no split, are of unlisted classes.
    """
    random = np.random.default_rng(0)
    vectors = random.normal(size=(42 + strangers, 8))
    means = vectors @ random.normal(size=(8, 32)) / 8**0.5 + random.normal(size=(len(vectors), 32))
    labels = np.repeat([*range(30 + present), *range(42, 42 + strangers)], 20)
    features = means[labels] + 1.3 * random.normal(size=(len(labels), 32))
    rows, seen = np.arange(len(labels)), labels < 30
    return Dataset(
        class_names=tuple(f"class {n}" for n in range(42)),
        class_vectors=vectors[:42].astype(np.float32),
        attribute_names=tuple("abcdefgh"),
        unseen_classes=np.arange(30, 42),
        labels=np.where(labels < 42, labels, -1),
        splits={
            "train": rows[seen & (rows % 5 > 0)],
            "test_seen": rows[seen & (rows % 5 == 0)],
            "test_unseen": rows[~seen & (labels < 42)],
        },
        pooled=features.astype(np.float32),
    )
