"""Rehearsals of a task on its own seen classes, with pools shaped like the real one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from zslray.data.dataset import Floats, Indices
from zslray.methods.task import Samples, Task

ENOUGH_CLASSES = 120
"""Episodes go on until so many classes have played unseen ones, within these limits:"""
MOST_EPISODES = 15
MOST_TRAINED = 20_000
"""Labelled samples, over all episodes."""
MOST_CLASSES = 500
"""Seen classes in one episode, and as many unseen ones."""
MOST_BATCH = 2000
PROBES = 1000
"""Samples from which a model's usual scores are judged."""
EMPTY = 0.1
"""A class with less than this part of the typical count is taken to be absent."""


class Shape(NamedTuple):
    """The sizes of a batch's classes that are present."""

    seen: Floats
    unseen: Floats

    @classmethod
    def of(cls, counts: Tensor, unseen_count: int) -> Self:
        """From a pool's expected counts, of which the unseen classes' are the last."""

        def present(part: Tensor) -> Floats:
            least = max(0.5, float(EMPTY * part @ part / part.sum().clamp(min=1e-6)))
            return part[part >= least].numpy()

        unseen = present(counts[-unseen_count:])
        return cls(present(counts[:-unseen_count]), unseen if len(unseen) else np.ones(1))


@dataclass(frozen=True, eq=False)
class Episode:
    task: Task
    batch: Floats
    """Held-out samples of seen and unseen classes. The task's pool is among them."""
    labels: Indices


def draw_episodes(task: Task, shape: Shape | None, seed: int) -> Iterator[Episode]:
    """Some seen classes play the unseen ones that are present, and real unseen ones the absent.

    Without a pool there is no `shape`, so episodes take turns with all, half and a fifth present.
    """
    random, seen_count = np.random.default_rng(seed), task.schema.seen_count
    members = np.split(
        np.argsort(task.labels, kind="stable"), np.bincount(task.labels).cumsum()[:-1]
    )
    unseen = np.arange(seen_count, len(task.schema.classes))
    listed = min(len(unseen), MOST_CLASSES)
    order, played, trained = random.permutation(seen_count), 0, 0
    for number in range(MOST_EPISODES):
        if shape is None:
            sizes = np.full(max(1, len(unseen) // (1, 2, 5)[number % 3]), 30.0)
        else:
            sizes = shape.unseen
        wanted = max(1, round(len(sizes) * listed / len(unseen)))
        held = min(wanted, max(1, seen_count * 3 // 10))
        # The share of absent classes is kept or, where that would leave few, the list's length.
        absent = max(0, round(listed * max(held / wanted, 1 - held / wanted)) - held)
        present, seen = order[:held], random.permutation(order[held:])[:MOST_CLASSES]
        classes = np.concatenate([seen, present, random.permutation(unseen)[:absent]])
        order = np.roll(order, -held)

        rows = [random.permutation(members[label]) for label in (*seen, *present)]
        sizes = _like(sizes, held)
        if shape is not None and len(shape.seen):
            count = round(len(shape.seen) * len(seen) / seen_count)
            seen_sizes = np.pad(_like(shape.seen, count), (0, len(seen) - count))
        else:
            seen_sizes = np.full(len(seen), sizes.sum() / len(seen))
        sizes = np.concatenate([seen_sizes, sizes])
        taken = np.ceil(sizes * min(1, MOST_BATCH / sizes.sum())).astype(np.int64)
        spare = np.array([len(group) for group in rows])
        spare[: len(seen)] = (spare[: len(seen)] + 1) // 3
        episode = _episode(task, classes, rows, np.minimum(taken, spare), len(seen))
        yield episode
        played, trained = played + held, trained + len(episode.task.train)
        if number and (played >= ENOUGH_CLASSES or trained >= MOST_TRAINED):
            return


def evenly(count: int, most: int) -> Indices:
    return np.arange(count)[:: max(1, -(-count // most))]


def _like(sizes: Floats, count: int) -> Floats:
    """So many sizes, spread as the given ones are."""
    return np.quantile(sizes, (np.arange(count) + 0.5) / count) if count else sizes[:0]


def _episode(
    task: Task, classes: Indices, rows: list[Indices], taken: Indices, seen_count: int
) -> Episode:
    """The first `taken` rows of each class are held out; the seen classes' others are labelled."""
    batch = np.concatenate([group[:size] for group, size in zip(rows, taken, strict=True)])
    labels = np.repeat(np.arange(len(rows)), taken)
    kept = [group[size:] for group, size in zip(rows[:seen_count], taken, strict=False)]
    names = tuple(task.schema.classes[label] for label in classes)
    first = {"mixed": 0, "unseen": seen_count, "none": len(classes)}[task.pool_kind]
    counts = np.bincount(labels, minlength=len(classes))[
        0 if task.has_seen_shares else seen_count :
    ]
    simulation = replace(
        task,
        schema=task.schema.model_copy(update={"classes": names, "seen_count": seen_count}),
        train=task.train.subset(np.concatenate(kept)),
        labels=np.repeat(np.arange(seen_count), [len(group) for group in kept]),
        class_vectors=task.class_vectors[classes],
        pool=task.train.subset(batch[labels >= first]),
        prior=None if task.prior is None else counts / counts.sum(),
        examples=Samples.none(),
        example_labels=labels[:0],
    )
    return Episode(simulation, task.train[batch], labels)
