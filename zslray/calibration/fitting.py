"""Giving a trained model its margin and its calibration, without any test label."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor

from zslray.calibration.calibrated import (
    Calibration,
    GroupCalibration,
    on_device,
    probabilities,
    signs_without_seen,
)
from zslray.calibration.class_space import ClassSpace
from zslray.calibration.counts import sums_of, tally
from zslray.calibration.episodes import Episode, Shape
from zslray.calibration.examples import HeldOut, cross_validate, fit_blend
from zslray.calibration.from_episodes import EpisodeScores, guess, learn
from zslray.calibration.notes import UNCHECKED
from zslray.calibration.pretrained import PretrainedModel
from zslray.calibration.rehearsal import Rehearsal, assignments, evenly, pool_group
from zslray.calibration.scored_pool import ScoredPool
from zslray.methods.fitting import fit
from zslray.methods.model import Group, Model
from zslray.methods.task import Samples
from zslray.methods.trainer import Trainer, checked_model
from zslray.methods.transductive import ESTIMATORS

MOST_REFINED = 4000
"""Of the pool, in each fold of the examples."""
GROUPS: tuple[Group, Group] = ("all", "unseen")
FEW_CLASSES = 10
MOST_PRESENT = 0.7
"""Below this share of classes present, the paper's estimators get a warning."""


class Finished(NamedTuple):
    model: Model[Any]
    notes: list[str]
    """For the model's user."""
    pool: ScoredPool | None = None
    """The task's pool, in the task's order, if there is one and the model is calibrated."""


def finished_model(
    trainer: Trainer[Any],
    calibrated: bool = True,
    blended: bool = True,
    rehearsal: Rehearsal | None = None,
) -> Finished:
    """The trainer's model, with its margin, the task's examples and a calibration.

    Unless `blended`, examples that the method learnt are not cross-validated, which takes longest.
    A `rehearsal` of this trainer spares making another.
    """
    model, task, pool = checked_model(trainer), trainer.task, None
    rehearsal = rehearsal or Rehearsal(trainer)
    if trainer.config.margin == "auto":
        model = model.with_margin(rehearsal.margin_of(model))
    if not (calibrated or (len(task.examples) and not trainer.uses_examples)):
        return Finished(model, [])
    calibration, notes = calibrate(rehearsal, model, blended)
    model.calibration = calibration
    if len(task.pool):
        pool = ScoredPool.of(model, [task.pool], pool_group(task))
        model.calibration = _with_pool(calibration, pool)
    return Finished(model, notes, pool)


@torch.no_grad()
def calibrate(
    rehearsal: Rehearsal, model: Model[Any], blended: bool
) -> tuple[Calibration, list[str]]:
    """A calibration for the trainer's model, and notes for its user. It runs on the CPU."""
    trainer, reduction, probes = rehearsal.trainer, rehearsal.reduction, rehearsal.probes
    space = ClassSpace.fit(rehearsal.task, assignments(model, trainer.task))
    sizes = {among: len(model.classes(among)) for among in GROUPS}
    if rehearsal.is_possible:
        played = [_scores(rehearsal.at_margin(own), episode) for own, episode in rehearsal.played]
        groups = [learn([each[among] for each in played], sizes[among]) for among in GROUPS]
    else:
        signs = signs_without_seen(model, space, probes, rehearsal.reduced_probes)
        groups = [guess(signs, size) for size in sizes.values()]
    calibration = Calibration(reduction, torch.zeros(3, 0), space, groups[0], groups[1])
    if rehearsal.is_possible and not rehearsal.is_quick:
        calibration = _matched(calibration, rehearsal, model)
    notes = _notes(trainer, rehearsal.shape) if rehearsal.is_possible else []

    if len(trainer.task.examples):
        calibration = _with_examples(calibration, trainer, model, blended)
    if not calibration.checked:
        unchecked = (replace(each, errors=torch.zeros(0)) for each in groups)
        calibration = replace(calibration, all=next(unchecked), unseen=next(unchecked))
        if isinstance(model, PretrainedModel):
            notes += model.doubts(on_device(model, probes))
        notes.append(UNCHECKED)
    return calibration, notes


def _with_examples(
    calibration: Calibration, trainer: Trainer[Any], model: Model[Any], blended: bool
) -> Calibration:
    task, labels = trainer.task, torch.tensor(trainer.task.example_labels)
    features = task.examples[:]
    if not trainer.uses_examples:
        return calibration.taught(model, features, labels, 0)[0]
    calibration = calibration.answered(features, labels, learnt=True)
    if not (blended and isinstance(model, PretrainedModel)):
        return calibration
    pool = task.pool[evenly(len(task.pool), MOST_REFINED)]
    smaller = replace(task, pool=Samples(pool, np.arange(len(pool))))

    def without(kept: Tensor, held: Tensor) -> HeldOut:
        shown = Samples(features, kept.numpy())
        fold = replace(smaller, examples=shown, example_labels=labels[kept].numpy())
        other = fit(type(trainer), trainer.config, fold).model()
        asked = torch.tensor(features[held.numpy()])
        assert isinstance(other, PretrainedModel)
        unrefined = other.unrefined(asked)
        assert unrefined is not None
        return HeldOut(unrefined.softmax(1), other.forward(asked).all)

    assert calibration.examples is not None
    blend = fit_blend(labels, cross_validate(labels, len(task.schema.classes), without))
    return replace(calibration, examples=replace(calibration.examples, blend=blend))


def _notes(trainer: Trainer[Any], shape: Shape | None) -> list[str]:
    notes, schema, prior = [], trainer.task.schema, getattr(trainer.config, "prior", None)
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


def _scores(model: Model[Any], episode: Episode) -> dict[str, EpisodeScores]:
    """How an episode's model did on the held-out samples, among all and among unseen classes."""
    task, seen_count = episode.task, episode.task.schema.seen_count
    space, labels = ClassSpace.fit(task, assignments(model, task)), torch.tensor(episode.labels)
    scores = list(model.stream(episode.batch))
    scored = {}
    for among, first in (("all", 0), ("unseen", seen_count)):
        rows = labels >= first
        logits = torch.cat([getattr(batch, among) for batch in scores])[rows]
        judged = torch.tensor(episode.batch)[rows], logits.argmax(1) + first, seen_count
        found = space.covariates(*judged), space.signs(*judged)
        scored[among] = EpisodeScores(
            logits, labels[rows] - first, first, *found, len(task.pool) > 0
        )
    return scored


def _matched(calibration: Calibration, rehearsal: Rehearsal, model: Model[Any]) -> Calibration:
    """Scale a model's logits until it is, on average, as sure as the stand-in says it should be.

    On a pool that is the stand-in's probability of the model's choices. Without one, seen samples
    pass for unseen ones, their own class barred, and the model becomes as sure as the stand-in.
    """
    task, rows, features = rehearsal.trainer.task, rehearsal.probe_rows, rehearsal.reduced_probes
    stand_in, seen_count = rehearsal.at_margin(rehearsal.guide), task.schema.seen_count
    space = ClassSpace.fit(rehearsal.task, assignments(stand_in, rehearsal.task))
    stand_in.calibration = replace(calibration, space=space, reduction=torch.zeros(0, 0))
    scores = [list(model.stream(rehearsal.probes)), list(stand_in.stream(features.numpy()))]

    def matched(among: str, first: int) -> GroupCalibration:
        own, other = (torch.cat([getattr(s, among) for s in each]).cpu().float() for each in scores)
        if not len(task.pool) and among == "all":
            for logits in (own, other):
                logits[np.arange(len(rows)), task.labels[rows]] = logits.min()
        assert stand_in.calibration is not None
        columns = torch.arange(other.shape[1])
        chances = stand_in.calibration.assess(stand_in, features.numpy(), other, columns)[0]
        chosen = own.argmax(1)
        right = chances.gather(1, chosen[:, None]) if len(task.pool) else chances.amax(1)
        calibrations: GroupCalibration = getattr(calibration, among)
        covariates = calibration.space.covariates(features, chosen + first, seen_count)
        middle = -float(own.std(1, correction=0).mean().clamp(min=1e-12).log())

        def excess(shift: float) -> float:
            shifted = probabilities(np.exp(shift) * own, covariates, calibrations.weights, first)
            return float(shifted.amax(1).mean() - right.mean())

        low, high = middle - 4, middle + 4
        shift = (
            low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high)
        )
        return replace(calibrations, weights=calibrations.weights + shift * torch.eye(6)[0])

    return replace(calibration, all=matched("all", 0), unseen=matched("unseen", seen_count))


def _with_pool(calibration: Calibration, pool: ScoredPool) -> Calibration:
    """With the shares that the probabilities give the pool, and its counts."""
    among, seen_count = pool.among, calibration.seen_count
    assigned = replace(pool.assigned, weights=pool.assigned.weights.float().log().softmax(1))
    shares = assigned.counts() / len(assigned.weights)
    unseen = shares[seen_count:] + 1e-9 if among == "all" else shares
    # Where the pool holds no seen class, episodes gave those half of the samples.
    halves = torch.cat([torch.ones(seen_count) / seen_count, unseen])
    return replace(
        calibration,
        all=replace(calibration.all, shares=shares if among == "all" else halves / halves.sum()),
        unseen=replace(calibration.unseen, shares=unseen / unseen.sum()),
        pool=torch.tensor(np.stack(tally(sums_of(assigned), shares))),
    )
