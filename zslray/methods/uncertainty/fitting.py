"""Calibrating a trained model without any test label.

A method that is solved in closed form is rehearsed on episodes. For any other, `prototypes` is
rehearsed in its place, and then says how sure the method's model should be on average.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor

from zslray.data.dataset import chunks
from zslray.methods.assignments import Assignments
from zslray.methods.eszsl import ESZSL
from zslray.methods.model import Group, Model, Scores
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.trainer import Prototypes
from zslray.methods.task import Samples, Task
from zslray.methods.trainer import Trainer
from zslray.methods.transductive import ESTIMATORS, SPARSE
from zslray.methods.uncertainty.atlas import Atlas, fit_reduction, reduced
from zslray.methods.uncertainty.calibrated import Calibration, Lessons, probabilities
from zslray.methods.uncertainty.counts import tally
from zslray.methods.uncertainty.episodes import Episode, Shape, draw_episodes
from zslray.methods.uncertainty.lessons import Trial, learn
from zslray.methods.workers import Workers

REHEARSED = (ESZSL, Prototypes)
MOST_LABELLED = 6000
"""Labelled samples that calibration reads, but five of each class at least."""
PROBES = 1000
FEW_CLASSES = 10
MOST_PRESENT = 0.7
"""Below this share of classes present, the paper's estimators get a warning."""
EMPTY = 0.1
"""A class with less than this part of the typical count is taken to be absent."""


@torch.no_grad()
def calibrate(trainer: Trainer[Any], model: Model[Any]) -> tuple[Calibration | None, list[str]]:
    """A calibration for the trainer's model, and notes for its user. It runs on the CPU."""
    if trainer.task.schema.seen_count < 2:
        return None, ["With one seen class, the probabilities can't be calibrated."]
    seed, rehearsed = trainer.seed_for("calibration"), type(trainer) in REHEARSED
    task, reduction = _reduced_task(trainer.task, np.random.default_rng(seed))
    pool, assigned = torch.from_numpy(task.pool[:]), _assignments(model, trainer.task)
    guide = PrototypesConfig()
    is_guide = type(trainer) is Prototypes and trainer.config.prior == SPARSE
    stand_in, found = None, assigned
    if not (is_guide or (rehearsed and assigned is None)):
        stand_in = _trained(Prototypes, guide, replace(task, prior=None))
        found = _assignments(stand_in, task)
    shape = None if found is None else _shape(found.counts(), len(model.classes("unseen")))

    method, config = (type(trainer), trainer.config) if rehearsed else (Prototypes, guide)
    episodes = draw_episodes(task if rehearsed else replace(task, prior=None), shape, seed)
    trials = [_trials(_trained(method, config, episode.task), episode) for episode in episodes]
    atlas = _atlas(task, assigned)
    lessons = {
        among: learn([trial[among] for trial in trials], len(model.classes(among)))
        for among in Scores._fields
    }
    calibration = Calibration(reduction, atlas, **lessons, pool=torch.zeros(3, 0))
    if not rehearsed:
        assert stand_in is not None
        stand_in.calibration = replace(calibration, atlas=_atlas(task, found))
        calibration = _matched(calibration, model, trainer.task, stand_in)
    if shape is not None:
        calibration = _with_pool(calibration, model, trainer.task, pool)
    return calibration, _notes(trainer, shape)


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


def _reduced_task(task: Task, random: np.random.Generator) -> tuple[Task, Tensor]:
    """The task in memory, with pooled and reduced features, and the reduction."""
    order = random.permutation(len(task.labels))
    order = order[np.argsort(task.labels[order], kind="stable")]
    place = np.arange(len(order)) - np.searchsorted(task.labels[order], task.labels[order])
    rows = np.sort(order[place < max(5, MOST_LABELLED // task.schema.seen_count)])
    reduction = torch.zeros(0, 0)

    def read(samples: Samples, rows: np.ndarray[Any, Any]) -> Tensor:
        parts = [rows[part] for part in chunks((len(rows), *task.schema.feature_shape))] or [rows]
        return torch.cat([reduced(torch.tensor(samples[part]), reduction) for part in parts])

    train, pooled = read(task.train, rows), np.arange(len(task.pool))
    some = torch.cat([train[:: -(-len(train) // 2000)], read(task.pool, pooled[:2000])])
    reduction = fit_reduction(some)
    train, pool = reduced(train, reduction).numpy(), read(task.pool, pooled).numpy()
    small = replace(
        task,
        schema=task.schema.model_copy(update={"feature_shape": train.shape[1:]}),
        train=Samples(train, np.arange(len(train))),
        labels=task.labels[rows],
        pool=Samples(pool, pooled),
    )
    return small, reduction


def _trained(method: type[Trainer[Any]], config: Any, task: Task) -> Model[Any]:
    trainer = method(config, task, torch.device("cpu"), Workers(), 0)
    trainer.train_round(0)
    return trainer.model()


def _pool_group(task: Task) -> Group:
    return "all" if task.pool_kind == "mixed" else "unseen"


def _assignments(model: Model[Any], task: Task) -> Assignments | None:
    if not len(task.pool):
        return None
    return Assignments.of(getattr(s, _pool_group(task)).cpu() for s in model.stream(task.pool))


def _atlas(task: Task, assigned: Assignments | None) -> Atlas:
    arrays = (task.train[:], task.labels, task.class_vectors.astype(np.float32), task.pool[:])
    train, labels, class_vectors, pool = map(torch.tensor, arrays)
    return Atlas.fit(train, labels, class_vectors, pool, assigned)


def _shape(counts: Tensor, unseen_count: int) -> Shape:
    def present(part: Tensor) -> np.ndarray[Any, Any]:
        least = max(0.5, float(EMPTY * part @ part / part.sum().clamp(min=1e-6)))
        return part[part >= least].numpy()

    unseen = present(counts[-unseen_count:])
    return Shape(present(counts[:-unseen_count]), unseen if len(unseen) else np.ones(1))


def _trials(model: Model[Any], episode: Episode) -> dict[str, Trial]:
    """How an episode's model did on the held-out samples, among all and among unseen classes."""
    task, seen_count = episode.task, episode.task.schema.seen_count
    atlas, labels = _atlas(task, _assignments(model, task)), torch.tensor(episode.labels)
    scores = list(model.stream(episode.batch))
    trials = {}
    for among, first in (("all", 0), ("unseen", seen_count)):
        rows = labels >= first
        logits = torch.cat([getattr(batch, among) for batch in scores])[rows]
        clues = atlas.clues(torch.tensor(episode.batch)[rows], logits.argmax(1) + first, seen_count)
        trials[among] = Trial(logits, labels[rows] - first, first, clues, pooled=len(task.pool) > 0)
    return trials


def _matched(
    calibration: Calibration, model: Model[Any], task: Task, stand_in: Model[Any]
) -> Calibration:
    """Scale a model's logits until it is, on average, as sure as the stand-in says it should be.

    On a pool that is the stand-in's probability of the model's choices. Without one, seen samples
    pass for unseen ones, their own class barred, and the model becomes as sure as the stand-in.
    """
    assert stand_in.calibration is not None
    samples, seen_count = task.pool if len(task.pool) else task.train, task.schema.seen_count
    most = min(PROBES, max(100, (1 << 22) // len(task.schema.classes)))
    rows = np.arange(len(samples))[:: -(-len(samples) // most)]
    raw = samples[rows]
    features = reduced(torch.tensor(raw), calibration.reduction)
    scores = [list(model.stream(raw)), list(stand_in.stream(features.numpy()))]

    def matched(among: str, first: int) -> Lessons:
        own, other = (torch.cat([getattr(s, among) for s in each]).cpu().float() for each in scores)
        if not len(task.pool) and among == "all":
            for logits in (own, other):
                logits[np.arange(len(rows)), task.labels[rows]] = logits.min()
        assert stand_in.calibration is not None
        chances = stand_in.calibration.assess_reduced(features, other, among, seen_count)[0]
        chosen = own.argmax(1)
        right = chances.gather(1, chosen[:, None]) if len(task.pool) else chances.amax(1)
        lessons: Lessons = getattr(calibration, among)
        clues = calibration.atlas.clues(features, chosen + first, seen_count)
        middle = -float(own.std(1, correction=0).mean().clamp(min=1e-12).log())

        def excess(shift: float) -> float:
            sure = probabilities(np.exp(shift) * own, clues, lessons.weights, first).amax(1)
            return float(sure.mean() - right.mean())

        low, high = middle - 4, middle + 4
        shift = (
            low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high)
        )
        return replace(lessons, weights=lessons.weights + shift * torch.eye(6)[0])

    return replace(calibration, all=matched("all", 0), unseen=matched("unseen", seen_count))


def _with_pool(
    calibration: Calibration, model: Model[Any], task: Task, pool: Tensor
) -> Calibration:
    """With the shares that the probabilities give the pool, and its counts."""
    among, seen_count = _pool_group(task), task.schema.seen_count

    def logits() -> Any:
        done = 0
        for scores in model.stream(task.pool):
            features = pool[done : (done := done + len(scores.all))]
            own = getattr(scores, among).cpu().float()
            yield calibration.assess_reduced(features, own, among, seen_count).probabilities.log()

    assigned = Assignments.of(logits())
    shares = assigned.counts() / len(pool)
    unseen = shares[seen_count:] + 1e-9 if among == "all" else shares
    # Where the pool holds no seen class, episodes gave those half of the samples.
    halves = torch.cat([torch.full((seen_count,), 1 / seen_count), unseen]) / 2
    return replace(
        calibration,
        all=replace(calibration.all, shares=shares if among == "all" else halves),
        unseen=replace(calibration.unseen, shares=unseen / unseen.sum()),
        pool=torch.tensor(np.stack(tally(assigned, shares))),
    )
