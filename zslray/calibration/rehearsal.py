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

from zslray.calibration.class_space import LEAST_SEEN, WIDTH, fit_reduction, reduced_rows
from zslray.calibration.episodes import Episode, Shape, draw_episodes
from zslray.calibration.margin import Choices, Unit, best_threshold, matching_threshold
from zslray.data.dataset import Floats, Indices
from zslray.data.splits import places_in_class
from zslray.methods.assignments import Assignments
from zslray.methods.eszsl import ESZSL
from zslray.methods.fitting import fit
from zslray.methods.model import Group, Model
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
PROBES = 1000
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
        task, rows, none = self.trainer.task, self._labelled, torch.zeros(0, 0)
        if task.schema.feature_shape[-1] <= WIDTH:
            return none
        seen = reduced_rows(task.train, rows[evenly(len(rows), MOST_REDUCED)], none)
        pool = reduced_rows(task.pool, evenly(len(task.pool), MOST_REDUCED), none)
        return fit_reduction(torch.cat([seen, pool]))

    @cached_property
    def task(self) -> Task:
        """The trainer's task in memory, with pooled and reduced features."""
        given = self.trainer.task

        def held(samples: Samples, rows: Indices | None = None) -> Samples:
            rows = np.arange(len(samples)) if rows is None else rows
            reduced = reduced_rows(samples, rows, self.reduction)
            return Samples(reduced.numpy(), np.arange(len(rows)))

        train, learns = held(given.train, self._labelled), self.trainer.uses_examples
        return replace(
            given,
            schema=given.schema.model_copy(update={"feature_shape": train[:0].shape[1:]}),
            train=train,
            labels=given.labels[self._labelled],
            pool=held(given.pool),
            prior=given.prior if self.is_quick else None,
            examples=held(given.examples) if learns and len(given.examples) else Samples.none(),
        )

    @cached_property
    def probe_rows(self) -> Indices:
        task = self.trainer.task
        most = min(PROBES, max(100, (1 << 22) // len(task.schema.classes)))
        return evenly(len(task.pool or task.train), most)

    @cached_property
    def probes(self) -> Floats:
        """Some samples of the pool or, without one, of the seen classes."""
        return (self.trainer.task.pool or self.trainer.task.train)[self.probe_rows]

    @cached_property
    def reduced_probes(self) -> Tensor:
        return reduced_rows(self.probes, np.arange(len(self.probes)), self.reduction)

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
        leads = Choices.of(model, self.probes).lead
        if not len(self.trainer.task.pool):
            best = self._standardised_threshold
            return 0.0 if best is None else -Unit.of(leads).threshold(best) / 2
        best = self._played_threshold
        return 0.0 if best is None else -matching_threshold(leads, self._pool_leads, best) / 2

    @cached_property
    def _played_threshold(self) -> float | None:
        if len(self.task.pool) and self.task.schema.seen_count < LEAST_PLAYED:
            return 0.0
        return best_threshold((model, episode, Unit()) for model, episode in self.played)

    @cached_property
    def _pool_leads(self) -> Tensor:
        """Episodes have no examples, so their threshold suits only a model that has none."""
        config = self.trainer.config.model_copy(update={"pool": "auto"})
        is_guide = not len(self.task.examples) and (
            not self.is_quick or config == PrototypesConfig()
        )
        model = (
            self.guide if is_guide else self._player(replace(self.task, examples=Samples.none()))
        )
        return Choices.of(model, self.reduced_probes.numpy()).lead

    @cached_property
    def _standardised_threshold(self) -> float | None:
        """Among the leads of each model's own training samples, which is all that there is."""

        def unit(model: Model[Any], train: Samples) -> Unit:
            return Unit.of(Choices.of(model, train[evenly(len(train), PROBES)]).lead)

        # A user's method is never given a task with one seen class.
        itself = self.trainer.may_memorise and self.task.schema.seen_count > LEAST_SEEN
        played = [self._short_episode()] if itself else self.played
        return best_threshold((model, each, unit(model, each.task.train)) for model, each in played)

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


def evenly(count: int, most: int) -> Indices:
    return np.arange(count)[:: max(1, -(-count // most))]


def pool_group(task: Task) -> Group:
    return "all" if task.pool_kind == "mixed" else "unseen"


def assignments(model: Model[Any], task: Task) -> Assignments | None:
    """Of the task's pool, if it has one."""
    if not len(task.pool):
        return None
    return Assignments.of(getattr(s, pool_group(task)).cpu() for s in model.stream(task.pool))
