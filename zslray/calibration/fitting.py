"""Calibrating a trained model without any test label.

A method that trains in moments is simulated on episodes. For any other, `prototypes` is
simulated in its place, and then says how sure the method's model should be on average.
"""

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
from zslray.calibration.class_space import (
    LEAST_SEEN,
    WIDTH,
    ClassSpace,
    fit_reduction,
    reduced_rows,
)
from zslray.calibration.counts import sums_of, tally
from zslray.calibration.episodes import Episode, Shape, draw_episodes
from zslray.calibration.examples import HeldOut, fit_blend
from zslray.calibration.from_episodes import EpisodeScores, guess, learn
from zslray.calibration.notes import UNCHECKED
from zslray.calibration.pretrained import PretrainedModel
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Floats, Indices
from zslray.data.splits import places_in_class
from zslray.methods.assignments import Assignments
from zslray.methods.eszsl import ESZSL
from zslray.methods.fitting import fit
from zslray.methods.model import Group, Model, Scores
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.trainer import Prototypes
from zslray.methods.task import Samples, Task
from zslray.methods.trainer import Trainer
from zslray.methods.transductive import ESTIMATORS, SPARSE

SIMULATED = (ESZSL, Prototypes)
MOST_LABELLED = 6000
"""Labelled samples that calibration reads, but five of each class at least."""
MOST_REDUCED = 1500
"""Labelled samples, and as many of the pool, from which the reduction is found."""
PROBES = 1000
MOST_REFINED = 4000
"""Of the pool, in each fold of the examples."""
GROUPS: tuple[Group, Group] = ("all", "unseen")
FEW_CLASSES = 10
MOST_PRESENT = 0.7
"""Below this share of classes present, the paper's estimators get a warning."""
EMPTY = 0.1
"""A class with less than this part of the typical count is taken to be absent."""


class Finished(NamedTuple):
    model: Model[Any]
    notes: list[str]
    """For the model's user."""
    pool: ScoredPool | None = None
    """The task's pool, in the task's order, if there is one and the model is calibrated."""


def finished_model(
    trainer: Trainer[Any], calibrated: bool = True, blended: bool = True
) -> Finished:
    """The trainer's model, with the task's examples and a calibration.

    Unless `blended`, examples that the method learnt are not cross-validated, which takes longest.
    """
    model, task, pool = trainer.model(), trainer.task, None
    if not (calibrated or (len(task.examples) and not trainer.uses_examples)):
        return Finished(model, [])
    calibration, notes = calibrate(trainer, model, blended)
    model.calibration = calibration
    if len(task.pool):
        pool = ScoredPool.of(model, [task.pool], _pool_group(task))
        model.calibration = _with_pool(calibration, pool)
    return Finished(model, notes, pool)


@torch.no_grad()
def calibrate(
    trainer: Trainer[Any], model: Model[Any], blended: bool
) -> tuple[Calibration, list[str]]:
    """A calibration for the trainer's model, and notes for its user. It runs on the CPU."""
    given, seed = trainer.task, trainer.seed_for("calibration")
    small, reduction = _reduced_task(given, seed)
    task = small if trainer.uses_examples else replace(small, examples=Samples.none())
    assigned, probes = _assignments(model, given), _probes(given)
    space, no_pool = ClassSpace.fit(task, assigned), torch.zeros(3, 0)
    features, notes = reduced_rows(probes, np.arange(len(probes)), reduction), []
    if task.schema.seen_count < LEAST_SEEN:
        signs = signs_without_seen(model, space, probes, features)
        calibrations = [guess(signs, len(model.classes(among))) for among in GROUPS]
        calibration = Calibration(reduction, no_pool, space, calibrations[0], calibrations[1])
    else:
        calibrations, shape, stand_in = _simulate(trainer, task, assigned, seed)
        calibration = Calibration(reduction, no_pool, space, calibrations[0], calibrations[1])
        if stand_in is not None:
            own = ClassSpace.fit(task, _assignments(stand_in, task))
            stand_in.calibration = replace(calibration, space=own, reduction=torch.zeros(0, 0))
            scored = list(model.stream(probes))
            calibration = _matched(calibration, given, features, scored, stand_in)
        notes = _notes(trainer, shape)

    if len(given.examples):
        calibration = _with_examples(calibration, trainer, model, blended)
    if not calibration.checked:
        unchecked = (replace(each, errors=torch.zeros(0)) for each in calibrations)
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
    pool = task.pool[_evenly(len(task.pool), MOST_REFINED)]
    smaller = replace(task, pool=Samples(pool, np.arange(len(pool))))

    def without(kept: Tensor, held: Tensor) -> HeldOut:
        shown = Samples(features, kept.numpy())
        fold = replace(smaller, examples=shown, example_labels=labels[kept].numpy())
        other = _trained(type(trainer), trainer.config, fold)
        asked = torch.tensor(features[held.numpy()])
        assert isinstance(other, PretrainedModel)
        unrefined = other.unrefined(asked)
        assert unrefined is not None
        return HeldOut(unrefined.softmax(1), other.forward(asked).all)

    assert calibration.examples is not None
    blend = fit_blend(labels, len(task.schema.classes), without)
    return replace(calibration, examples=replace(calibration.examples, blend=blend))


def _simulate(
    trainer: Trainer[Any], task: Task, assigned: Assignments | None, seed: int
) -> tuple[list[GroupCalibration], Shape | None, Model[Any] | None]:
    """Each group's calibration, the pool's shape, and any model that stood in for the method."""
    simulated, guide, schema = type(trainer) in SIMULATED, PrototypesConfig(), task.schema
    is_guide = type(trainer) is Prototypes and trainer.config.prior == SPARSE
    stand_in, found = None, assigned
    if not (is_guide or (simulated and assigned is None)):
        stand_in = _trained(Prototypes, guide, replace(task, prior=None))
        found = _assignments(stand_in, task)
    sizes = len(schema.classes), len(schema.classes) - schema.seen_count
    shape = None if found is None else _shape(found.counts(), sizes[1])

    method, config = (type(trainer), trainer.config) if simulated else (Prototypes, guide)
    episodes = draw_episodes(task if simulated else replace(task, prior=None), shape, seed)
    scored = [_scores(_trained(method, config, episode.task), episode) for episode in episodes]
    calibrations = [
        learn([each[among] for each in scored], size)
        for among, size in zip(GROUPS, sizes, strict=True)
    ]
    return calibrations, shape, None if simulated else stand_in


def _notes(trainer: Trainer[Any], shape: Shape | None) -> list[str]:
    notes, schema, prior = [], trainer.task.schema, getattr(trainer.config, "prior", None)
    listed = len(schema.classes) - schema.seen_count
    if shape and prior in (*ESTIMATORS, "uniform") and len(shape.unseen) < MOST_PRESENT * listed:
        notes.append(
            f"Only about {len(shape.unseen)} of the {listed} unseen classes seem to be in the "
            f"pool. With prior={prior}, absent classes take samples from the others, and the pool "
            "can do harm. Use prototypes with prior=sparse, or bivaegan's recipe robust."
        )
    if schema.seen_count < FEW_CLASSES:
        notes.append(
            f"Probabilities, novelty and the counts' intervals rest on only {schema.seen_count} "
            "seen classes, so they are rough."
        )
    return notes


def _reduced_task(task: Task, seed: int) -> tuple[Task, Tensor]:
    """The task in memory, with pooled and reduced features, and the reduction."""
    order, places = places_in_class(np.arange(len(task.labels)), task.labels, seed)
    rows = np.sort(order[places < max(5, MOST_LABELLED // max(1, task.schema.seen_count))])
    reduction = torch.zeros(0, 0)

    def held(samples: Samples, rows: Indices | None = None) -> Samples:
        rows = np.arange(len(samples)) if rows is None else rows
        return Samples(reduced_rows(samples, rows, reduction).numpy(), np.arange(len(rows)))

    if task.schema.feature_shape[-1] > WIDTH:
        some = (
            reduced_rows(task.train, rows[_evenly(len(rows), MOST_REDUCED)], reduction),
            reduced_rows(task.pool, _evenly(len(task.pool), MOST_REDUCED), reduction),
        )
        reduction = fit_reduction(torch.cat(some))
    train = held(task.train, rows)
    small = replace(
        task,
        schema=task.schema.model_copy(update={"feature_shape": train[:0].shape[1:]}),
        train=train,
        labels=task.labels[rows],
        pool=held(task.pool),
        examples=held(task.examples) if len(task.examples) else task.examples,
    )
    return small, reduction


def _evenly(count: int, most: int) -> Indices:
    return np.arange(count)[:: max(1, -(-count // most))]


def _probe_rows(task: Task) -> Indices:
    most = min(PROBES, max(100, (1 << 22) // len(task.schema.classes)))
    return _evenly(len(task.pool or task.train), most)


def _probes(task: Task) -> Floats:
    """Some samples of the pool or, without one, of the seen classes."""
    return (task.pool or task.train)[_probe_rows(task)]


def _trained(method: type[Trainer[Any]], config: Any, task: Task) -> Model[Any]:
    return fit(method, config, task).model()


def _pool_group(task: Task) -> Group:
    return "all" if task.pool_kind == "mixed" else "unseen"


def _assignments(model: Model[Any], task: Task) -> Assignments | None:
    if not len(task.pool):
        return None
    return Assignments.of(getattr(s, _pool_group(task)).cpu() for s in model.stream(task.pool))


def _shape(counts: Tensor, unseen_count: int) -> Shape:
    def present(part: Tensor) -> Floats:
        least = max(0.5, float(EMPTY * part @ part / part.sum().clamp(min=1e-6)))
        return part[part >= least].numpy()

    unseen = present(counts[-unseen_count:])
    return Shape(present(counts[:-unseen_count]), unseen if len(unseen) else np.ones(1))


def _scores(model: Model[Any], episode: Episode) -> dict[str, EpisodeScores]:
    """How an episode's model did on the held-out samples, among all and among unseen classes."""
    task, seen_count = episode.task, episode.task.schema.seen_count
    space, labels = ClassSpace.fit(task, _assignments(model, task)), torch.tensor(episode.labels)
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


def _matched(
    calibration: Calibration,
    task: Task,
    features: Tensor,
    scored: list[Scores],
    stand_in: Model[Any],
) -> Calibration:
    """Scale a model's logits until it is, on average, as sure as the stand-in says it should be.

    On a pool that is the stand-in's probability of the model's choices. Without one, seen samples
    pass for unseen ones, their own class barred, and the model becomes as sure as the stand-in.
    `features` are the reduced probes, and `scored` the model's scores of them.
    """
    rows, seen_count = _probe_rows(task), task.schema.seen_count
    scores = [scored, list(stand_in.stream(features.numpy()))]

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
            sure = probabilities(np.exp(shift) * own, covariates, calibrations.weights, first).amax(
                1
            )
            return float(sure.mean() - right.mean())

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
