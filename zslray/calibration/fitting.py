"""Giving a trained model its margin and its calibration, without any test label."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zslray.calibration.calibrated import Calibration, calibrated, teach
from zslray.calibration.class_space import ClassSpace, Covariates, assignments, pool_group, reduced
from zslray.calibration.counts import sums_of, tally
from zslray.calibration.episodes import Episode, evenly
from zslray.calibration.examples import UNCHECKED, Examples, cross_validate, fit_blend
from zslray.calibration.group import EpisodeScores, GroupCalibration
from zslray.calibration.pretrained import PretrainedModel, affinity, on_device, unrefined_logits
from zslray.calibration.rehearsal import Rehearsal, probe_rows, probes_of
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Floats
from zslray.methods.fitting import fit
from zslray.methods.model import Group, Model
from zslray.methods.trainer import Trainer, checked_model
from zslray.methods.transductive import ESTIMATORS

MOST_REFINED = 4000
"""Of the pool, in each fold of the examples."""
GROUPS: tuple[Group, Group] = ("all", "unseen")
FEW_CLASSES = 10
MOST_PRESENT = 0.7
"""Below this share of classes present, the paper's estimators get a warning."""
NO_POOL = torch.zeros(3, 0)


class Finished(NamedTuple):
    model: Model[Any]
    notes: list[str]
    """For the model's user."""
    pool: ScoredPool | None = None
    """The task's pool, in the task's order, if there is one and the model is calibrated."""


def finished_model(
    trainer: Trainer[Any], calibrated: bool = True, rehearsal: Rehearsal | None = None
) -> Finished:
    """The trainer's model, with its margin, the task's examples and a calibration on the CPU.

    A `rehearsal` of this trainer spares making another.
    """
    model, task = checked_model(trainer), trainer.task
    rehearsal = rehearsal or Rehearsal(trainer)
    if trainer.config.margin == "auto":
        model = model.with_margin(rehearsal.margin_of(model))
    if not (calibrated or (len(task.examples) and not trainer.uses_examples)):
        return Finished(model, [])
    space = ClassSpace.fit(rehearsal.task, assignments(model, task))
    if rehearsal.is_possible:
        return with_episodes(rehearsal, model, space)
    return without_episodes(trainer, model, rehearsal.reduction, space)


@torch.no_grad()
def with_episodes(rehearsal: Rehearsal, model: Model[Any], space: ClassSpace) -> Finished:
    played = [_scores(rehearsal.at_margin(own), episode) for own, episode in rehearsal.played]
    every, unseen = (
        GroupCalibration.fit(scores, len(model.classes(among)), len(rehearsal.task.pool) > 0)
        for among, scores in zip(GROUPS, zip(*played, strict=True), strict=True)
    )
    if not rehearsal.is_quick:
        every, unseen = _matched([every, unseen], rehearsal, model, space)
    model.calibration = Calibration(rehearsal.reduction, NO_POOL, space, every, unseen)
    model = _with_examples(rehearsal.trainer, model)
    return _with_pool(rehearsal.trainer, model, _notes(rehearsal))


@torch.no_grad()
def without_episodes(
    trainer: Trainer[Any],
    model: Model[Any],
    reduction: Tensor,
    space: ClassSpace,
    blended: bool = True,
) -> Finished:
    """With too few seen classes. The `reduction` and the `space` may be any model's of this pool.

    Unless `blended`, examples that the method learnt are not cross-validated, which takes longest.
    """
    probes, notes = probes_of(trainer.task), []
    remoteness = space.locate(reduced(probes, reduction))[1]
    scores = torch.stack([-affinity(model, probes), remoteness], 1)
    every, unseen = (GroupCalibration.guess(scores, len(model.classes(g))) for g in GROUPS)
    model.calibration = Calibration(reduction, NO_POOL, space, every, unseen)
    model = _with_examples(trainer, model, blended)
    if not (calibration := calibrated(model)).checked:
        every, unseen = (replace(group, errors=torch.zeros(0)) for group in (every, unseen))
        model.calibration = replace(calibration, all=every, unseen=unseen)
        if isinstance(model, PretrainedModel):
            notes += model.doubts(on_device(model, probes))
        notes.append(UNCHECKED)
    return _with_pool(trainer, model, notes)


def _scores(model: Model[Any], episode: Episode) -> list[EpisodeScores]:
    """How an episode's model did on the held-out samples, among all and among unseen classes."""
    task, seen_count = episode.task, episode.task.schema.seen_count
    space, labels = ClassSpace.fit(task, assignments(model, task)), torch.tensor(episode.labels)
    found = []
    for first, logits in zip((0, seen_count), _logits(model, episode.batch), strict=True):
        rows = labels >= first
        white, remoteness = space.locate(torch.tensor(episode.batch)[rows])
        chosen = logits[rows].argmax(1) + first
        novelty = torch.stack([-space.lead(white, chosen, seen_count), remoteness], 1)
        covariates = space.covariates(white, chosen, seen_count)
        found.append(EpisodeScores(logits[rows], labels[rows] - first, first, covariates, novelty))
    return found


def _logits(model: Model[Any], features: Floats) -> list[Tensor]:
    """Among all classes, and among the unseen ones."""
    return [torch.cat(parts).cpu().float() for parts in zip(*model.stream(features), strict=True)]


def _matched(
    groups: list[GroupCalibration], rehearsal: Rehearsal, model: Model[Any], space: ClassSpace
) -> Iterator[GroupCalibration]:
    """Scale a model's logits until it is, on average, as sure as the stand-in says it should be.

    On a pool that is the stand-in's probability of the model's choices. Without one, seen samples
    pass for unseen ones, their own class barred, and the model becomes as sure as the stand-in.
    """
    task, probes, features = rehearsal.trainer.task, rehearsal.probes, rehearsal.reduced_probes
    stand_in, seen_count = rehearsal.at_margin(rehearsal.guide), task.schema.seen_count
    its_space = ClassSpace.fit(rehearsal.task, assignments(stand_in, rehearsal.task))

    def covariates(within: ClassSpace, logits: Tensor, first: int) -> Covariates:
        return within.covariates(within.locate(features)[0], logits.argmax(1) + first, seen_count)

    both = _logits(model, probes), _logits(stand_in, features.numpy())
    for group, first, own, other in zip(groups, (0, seen_count), *both, strict=True):
        if not len(task.pool) and not first:
            for logits in (own, other):
                logits[np.arange(len(probes)), task.labels[probe_rows(task)]] = logits.min()
        chances = group.probabilities(other, covariates(its_space, other, first), first)
        right = chances.gather(1, own.argmax(1, True)) if len(task.pool) else chances.amax(1)
        yield group.scaled(own, covariates(space, own, first), first, right.mean())


def _notes(rehearsal: Rehearsal) -> list[str]:
    notes, schema, shape = [], rehearsal.task.schema, rehearsal.shape
    prior = getattr(rehearsal.trainer.config, "prior", None)
    listed = len(schema.classes) - schema.seen_count
    if shape and prior in (*ESTIMATORS, "uniform") and len(shape.unseen) < MOST_PRESENT * listed:
        notes.append(
            f"Only about {len(shape.unseen)} of the {listed} unseen classes seem to be in the "
            f"pool. With prior={prior}, absent classes take samples from the others, and the pool "
            "can do harm. The default, prior=sparse, expects that."
        )
    if schema.seen_count < FEW_CLASSES:
        notes.append(
            f"Probabilities, novelty and the counts' intervals rest on only {schema.seen_count} "
            "seen classes, so they are rough."
        )
    return notes


def _with_examples(trainer: Trainer[Any], model: Model[Any], blended: bool = True) -> Model[Any]:
    """The task's examples are taught to the model, unless the method has learnt them itself."""
    task, calibration = trainer.task, calibrated(model)
    if not len(task.examples):
        return model
    features, labels = task.examples[:], torch.tensor(task.example_labels)
    if not trainer.uses_examples:
        return teach(model, features, [task.schema.classes[label] for label in labels])[0]
    examples = Examples.of(features, calibration.white(features), labels, True, labels[:0])
    if blended and isinstance(model, PretrainedModel):
        smaller = replace(task, pool=task.pool.subset(evenly(len(task.pool), MOST_REFINED)))

        def without(kept: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
            shown = task.examples.subset(kept.numpy())
            fold = replace(smaller, examples=shown, example_labels=labels[kept].numpy())
            other, asked = fit(type(trainer), trainer.config, fold).model(), features[held.numpy()]
            unrefined = unrefined_logits(other, asked)
            assert unrefined is not None
            return unrefined.softmax(1), other.forward(torch.tensor(asked)).all

        every = torch.ones(len(labels), dtype=torch.bool)
        found = cross_validate(labels, len(task.schema.classes), without, every, ~every)
        examples = replace(examples, blend=fit_blend(labels, found))
    model.calibration = replace(calibration, examples=examples)
    return model


def _with_pool(trainer: Trainer[Any], model: Model[Any], notes: list[str]) -> Finished:
    """The calibration gains the shares that its probabilities give the pool, and its counts."""
    task, calibration, seen_count = trainer.task, calibrated(model), model.schema.seen_count
    if not len(task.pool):
        return Finished(model, notes)
    pool = ScoredPool.of(model, [task.pool], among := pool_group(task))
    assigned = replace(pool.assigned, weights=pool.assigned.weights.float().log().softmax(1))
    shares = assigned.counts() / len(assigned.weights)
    unseen = shares[seen_count:] + 1e-9 if among == "all" else shares
    # Where the pool holds no seen class, episodes gave those half of the samples.
    halves = torch.cat([torch.ones(seen_count) / seen_count, unseen])
    model.calibration = replace(
        calibration,
        all=replace(calibration.all, shares=shares if among == "all" else halves / halves.sum()),
        unseen=replace(calibration.unseen, shares=unseen / unseen.sum()),
        pool=torch.tensor(np.stack(tally(sums_of(assigned), shares))),
    )
    return Finished(model, notes, pool)
