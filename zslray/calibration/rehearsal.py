"""Rehearsing a task on its own seen classes, for the margin and the calibration alike.

A method that trains in moments plays the episodes itself. For any other, `prototypes` stands in.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.calibration.class_space import LEAST_SEEN, NO_REDUCTION, WIDTH, assignments, reduced
from zslray.calibration.episodes import PROBES, Episode, Shape, draw_episodes, evenly
from zslray.calibration.margin import best_threshold, leads_of, matching_threshold, moments
from zslray.data.dataset import Floats, Indices
from zslray.data.splits import places_in_class
from zslray.methods.eszsl import ESZSL
from zslray.methods.fitting import fit
from zslray.methods.model import Model
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.trainer import Prototypes
from zslray.methods.task import Samples, Task
from zslray.methods.trainer import Trainer, checked_model, seeded

QUICK = (ESZSL, Prototypes)
MOST_LABELLED = 6000
"""Labelled samples that a rehearsal reads."""
LEAST_LABELLED = 5
"""Of each class, even so."""
MOST_REDUCED = 1500
"""Labelled samples, and as many of the pool, from which the reduction is found."""
LEAST_PLAYED = 8
"""Seen classes, below which episodes' margins vary more than a pool's own balance errs."""
SHORT = 1 / 3
"""The part of a run's training that a slow method's own episode may take."""


class Rehearsal:
    """Each part is made when it is first asked for, and then serves all of the trainer's models."""

    def __init__(self, trainer: Trainer[Any]) -> None:
        self.trainer, self.seed = trainer, trainer.seed_for("calibration")
        self.is_quick = type(trainer) in QUICK
        self.is_possible = trainer.task.schema.seen_count >= LEAST_SEEN

    @cached_property
    def reduction(self) -> Tensor:
        """[d, k] the leading principal directions of wide features."""
        task = self.trainer.task
        if task.schema.feature_shape[-1] <= WIDTH:
            return NO_REDUCTION
        both = (task.train.subset(self._labelled), task.pool)
        some = torch.cat([reduced(each.subset(evenly(len(each), MOST_REDUCED))) for each in both])
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            return torch.svd_lowrank(normalize(some), min(WIDTH, len(some)), niter=1)[2]

    @cached_property
    def task(self) -> Task:
        """The trainer's task in memory, with pooled and reduced features."""
        given = self.trainer.task

        def held(samples: Samples) -> Samples:
            return Samples(reduced(samples, self.reduction).numpy(), np.arange(len(samples)))

        train = held(given.train.subset(self._labelled))
        return replace(
            given,
            schema=given.schema.model_copy(update={"feature_shape": train[:0].shape[1:]}),
            train=train,
            labels=given.labels[self._labelled],
            pool=held(given.pool),
            prior=given.prior if self.is_quick else None,
            examples=held(given.examples) if self.trainer.uses_examples else Samples.none(),
        )

    @cached_property
    def probes(self) -> Floats:
        return probes_of(self.trainer.task)

    @cached_property
    def reduced_probes(self) -> Tensor:
        return reduced(self.probes, self.reduction)

    @cached_property
    def guide(self) -> Model[Any]:
        """`prototypes` with its defaults, on the whole task and without a margin."""
        return fit(Prototypes, PrototypesConfig(), replace(self.task, prior=None)).model()

    @cached_property
    def shape(self) -> Shape | None:
        """What the pool seems to hold, if there is one."""
        if not (len(self.task.pool) and (found := assignments(self.guide, self.task))):
            return None
        schema = self.task.schema
        return Shape.of(found.counts(), len(schema.classes) - schema.seen_count)

    @cached_property
    def played(self) -> list[tuple[Model[Any], Episode]]:
        """The episodes, each with its model."""
        episodes = draw_episodes(self.task, self.shape, self.seed)
        return [(self._player(episode.task), episode) for episode in episodes]

    def at_margin(self, player: Model[Any]) -> Model[Any]:
        """An episode's model, or the guide. Only a quick method's own has the user's margin."""
        if self.is_quick and self.trainer.config.margin != "auto":
            return player
        return player.with_margin(-(self._played_threshold or 0.0) / 2)

    def margin_of(self, model: Model[Any]) -> float:
        """The margin at which a model of the trainer divides the probes as rehearsed ones do."""
        if not self.is_possible:
            return 0.0
        leads = leads_of(model, self.probes)[0]
        if not len(self.trainer.task.pool):
            best, (mean, deviation) = self._standardised_threshold, moments(leads)
            return 0.0 if best is None else -(mean + best * deviation) / 2
        best = self._played_threshold
        return 0.0 if best is None else -matching_threshold(leads, self._pool_leads, best) / 2

    @cached_property
    def _played_threshold(self) -> float | None:
        if len(self.task.pool) and self.task.schema.seen_count < LEAST_PLAYED:
            return 0.0
        return best_threshold(self.played)

    @cached_property
    def _pool_leads(self) -> Tensor:
        """Episodes have no examples, so their threshold suits only a model that has none."""
        config = self.trainer.config.model_copy(update={"pool": "auto"})
        if len(self.task.examples) or (self.is_quick and config != PrototypesConfig()):
            model = self._player(replace(self.task, examples=Samples.none()))
        else:
            model = self.guide
        return leads_of(model, self.reduced_probes.numpy())[0]

    @cached_property
    def _standardised_threshold(self) -> float | None:
        # A user's method is never given a task with one seen class.
        itself = self.trainer.may_memorise and self.task.schema.seen_count > LEAST_SEEN
        return best_threshold([self._short_episode()] if itself else self.played, standardised=True)

    def _short_episode(self) -> tuple[Model[Any], Episode]:
        """The method's own, since no stand-in can show how well it knows its training samples."""
        trainer, method, task = self.trainer, type(self.trainer), self.trainer.task
        rounds = math.ceil(due := SHORT * method.rounds(trainer.config))
        # Where rounds are too few to cut, samples are.
        rows, places = places_in_class(np.arange(len(task.labels)), task.labels, self.seed)
        sizes = np.bincount(task.labels)[task.labels[rows]]
        rows = np.sort(rows[places < np.maximum(LEAST_LABELLED, sizes * due / rounds)])
        fewer = replace(task, train=task.train.subset(rows), labels=task.labels[rows])
        episode = next(draw_episodes(fewer, None, self.seed))
        short = fit(method, trainer.config, episode.task, trainer.seed, trainer.device, rounds)
        with seeded(trainer.seed, "model"):
            return checked_model(short), episode

    def _player(self, task: Task) -> Model[Any]:
        if self.is_quick:
            return fit(type(self.trainer), self.trainer.config, task).model()
        return fit(Prototypes, PrototypesConfig(), task).model()

    @cached_property
    def _labelled(self) -> Indices:
        task = self.trainer.task
        order, places = places_in_class(np.arange(len(task.labels)), task.labels, self.seed)
        most = max(LEAST_LABELLED, MOST_LABELLED // max(1, task.schema.seen_count))
        return np.sort(order[places < most])


def probes_of(task: Task) -> Floats:
    """Some samples of the pool or, without one, of the seen classes."""
    return (task.pool or task.train)[probe_rows(task)]


def probe_rows(task: Task) -> Indices:
    most = min(PROBES, max(100, (1 << 22) // len(task.schema.classes)))
    return evenly(len(task.pool or task.train), most)
