"""The Calibration that a model carries. It sees one sample at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from zslray.calibration.class_space import LEAST_SEEN, ClassSpace, Covariates, reduced_rows
from zslray.calibration.counts import Counts, Tally, count_classes
from zslray.calibration.examples import (
    LEAST_CHECKED,
    Examples,
    Fold,
    HeldOut,
    cross_validate,
    fit_blend,
    led_by,
)
from zslray.calibration.pretrained import PretrainedModel
from zslray.data.dataset import Floats, Indices
from zslray.data.names import NameIndex, speller
from zslray.errors import InputError
from zslray.methods.examples import learn
from zslray.methods.model import UNCALIBRATED, Assessed, Model, ModelT, Scores
from zslray.methods.task import Samples, distinct

QUANTILES = torch.linspace(0.001, 0.999, 500)


@dataclass(frozen=True)
class GroupCalibration:
    """What episodes taught about one group of candidates: all classes, or the unseen ones."""

    weights: Tensor
    """[6] four for the `temperature`, and two for the chance that a cluster is `misnamed`."""
    usual: Tensor
    """[2, 2, 2] if a seen or an unseen class is chosen: the mean and deviation of the two signs."""
    levels: Tensor
    """The QUANTILES of listed samples' `novelty_score`."""
    errors: Tensor
    """[4] see `fit_errors`, or none: see `count_classes`."""
    shares: Tensor
    """[candidates] the class shares that the probabilities assume."""


@dataclass(frozen=True)
class MovedMeans:
    """Examples as a model of format 1 holds them: each has moved its class's mean."""

    means: Tensor
    worth: Tensor
    sums: Tensor
    counts: Tensor
    scale: Tensor

    def __call__(self, logits: Tensor, white: Tensor, first: int) -> Tensor:
        known, added = logits.tensor_split([len(self.means) - first], 1)
        means, worth, counts = self.means[first:], self.worth[first:], self.counts[first:]
        firm = worth.clamp(min=1)[:, None]
        moved = (firm * means + self.sums[first:]) / (firm + counts[:, None])
        before, after = (self.scale * (white @ m.T - m.square().sum(1) / 2) for m in (means, moved))
        level = (known.masked_fill(worth == 0, -1e9).softmax(1) * (known - before)).sum(1, True)
        opinion = worth / (worth + counts).clamp(min=1e-6) * (known - before - level)
        return torch.cat([known.where(counts == 0, after + level + opinion), added], 1)


@dataclass(frozen=True)
class Calibration:
    reduction: Tensor
    pool: Tensor
    """[3, the pool's classes] the training pool's `Tally`, or [3, 0]."""
    space: ClassSpace
    all: GroupCalibration
    unseen: GroupCalibration
    examples: Examples | None = None
    means: MovedMeans | None = None

    @property
    def seen_count(self) -> int:
        return len(self.all.shares) - len(self.unseen.shares)

    @property
    def checked(self) -> bool:
        """Whether any labels stand behind the probabilities: seen classes', or enough examples."""
        examples = 0 if self.examples is None else len(self.examples.labels)
        return self.seen_count >= LEAST_SEEN or examples >= LEAST_CHECKED

    def corrected(self, features: Floats, scores: Scores) -> Scores:
        if self.examples is None and self.means is None:
            return scores
        white = self.white(features)
        answers = self._answers(features, white)
        return Scores(*(self._final(t.cpu().float(), white, answers) for t in scores))

    @torch.no_grad()
    def assess(
        self, model: Model[Any], features: Floats, logits: Tensor, columns: Tensor
    ) -> Assessed:
        first, reduced, examples = self._first(logits), self.reduced(features), self.examples
        barred = torch.full(logits.shape[1:], -torch.inf).index_fill_(0, columns, 0)
        white = self.space.white(reduced)
        answers = self._answers(features, white)
        final = self._final(logits, white, answers) + barred
        chosen = final.argmax(1)
        chances = self._chances(model, features, reduced, self._own(logits, white) + barred)
        chances = led_by(chances, chosen)

        if self.seen_count >= LEAST_SEEN:
            signs = self.space.signs(reduced, chosen + first, self.seen_count)
        else:
            signs = signs_without_seen(model, self.space, features, reduced)
            if examples and examples.correction:
                signs[:, 0] -= examples.correction.residuals(white).amax(1)
        calibrations, unseen = self.unseen if first else self.all, chosen + first >= self.seen_count
        # The two outer levels let novelty keep rising beyond that of every listed sample.
        levels, shares = [-1e3, *calibrations.levels.tolist(), 1e3], [0, *QUANTILES.tolist(), 1]
        novelty = torch.tensor(
            np.interp(novelty_score(signs, unseen, calibrations.usual), levels, shares)
        )
        is_example = answers == chosen + first
        if examples:
            chances = examples.blended(chances, final, first)
            chances[is_example] = one_hot(chosen[is_example], chances.shape[1]).float()
            novelty[is_example] = 0
        return Assessed(chances[:, columns], novelty, is_example)

    def _first(self, logits: Tensor) -> int:
        """The class of the first column. Logits are of all classes, or of the last, unseen ones."""
        return len(self.all.shares) - logits.shape[1]

    def _answers(self, features: Floats, white: Tensor) -> Tensor:
        if self.examples is None:
            return torch.full((len(white),), -1)
        return self.examples.answers(features, white)

    def _own(self, logits: Tensor, white: Tensor) -> Tensor:
        """The logits that the correction starts from."""
        first = self._first(logits)
        logits = self.means(logits, white, first) if self.means else logits
        return self.examples.described(logits, first) if self.examples else logits

    def _final(self, logits: Tensor, white: Tensor, answers: Tensor) -> Tensor:
        first, logits = self._first(logits), self._own(logits, white)
        if self.examples and self.examples.correction:
            logits = self.examples.correction(logits, white, first)
        rows = (answers >= first).nonzero()[:, 0]
        return logits.index_put((rows, answers[rows] - first), logits[rows].amax(1) + 1)

    def _chances(self, model: Model[Any], features: Floats, reduced: Tensor, own: Tensor) -> Tensor:
        """The probabilities that owe nothing to examples: from episodes, or from the model."""
        first = self._first(own)
        if self.seen_count >= LEAST_SEEN:
            covariates = self.space.covariates(reduced, own.argmax(1) + first, self.seen_count)
            return probabilities(
                own, covariates, (self.unseen if first else self.all).weights, first
            )
        if isinstance(model, PretrainedModel):
            unrefined = model.unrefined(on_device(model, features))
            # Classes that are barred, or that have no vector, stay so.
            own = own if unrefined is None else unrefined.cpu()[:, first:].where(own > -1e3, own)
        return own.softmax(1)

    def reduced(self, features: Samples | Floats) -> Tensor:
        return reduced_rows(features, np.arange(len(features)), self.reduction)

    def white(self, features: Samples | Floats) -> Tensor:
        return self.space.white(self.reduced(features))

    def pool_counts(self) -> Counts | None:
        """Of the pool that the model learnt from, which holds its last classes."""
        if not (count := self.pool.shape[1]):
            return None
        calibrations = self.unseen if count == len(self.unseen.shares) else self.all
        return count_classes(Tally(*self.pool.numpy()), calibrations.errors)

    def extended(self, class_vectors: Tensor) -> Self:
        """With further unseen classes, each taken to be as common as the average class."""

        def longer(calibrations: GroupCalibration) -> GroupCalibration:
            shares = torch.cat(
                [calibrations.shares, calibrations.shares.mean().expand(len(class_vectors))]
            )
            return replace(calibrations, shares=shares / shares.sum())

        space, pool = self.space.extended(class_vectors), self.pool[:, :0]
        return replace(
            self, space=space, all=longer(self.all), unseen=longer(self.unseen), pool=pool
        )

    def answered(self, features: Floats, labels: Tensor, learnt: bool, new: int = 0) -> Self:
        """With examples whose labels are final, and which teach nothing yet."""
        white, count = self.white(features), len(self.all.shares)
        parts = [torch.tensor(features), white, labels, torch.full(labels.shape, learnt)]
        parts.append(torch.arange(count - new, count))
        if old := self.examples:
            earlier = (old.features, old.white, old.labels, old.learnt, old.undescribed)
            parts = [torch.cat(pair) for pair in zip(earlier, parts, strict=True)]
        parts.append(old.blend if old else torch.zeros(2, 3))
        examples = Examples(*cast(Any, parts))
        space = self.space if learnt else self.space.moved(white, labels, examples.undescribed)
        return replace(self, examples=examples, space=space)

    def with_examples(self, model: ModelT, features: Floats, names: Sequence[str]) -> ModelT:
        return teach(model, features, names)[0]

    @torch.no_grad()
    def taught(
        self,
        model: Model[Any],
        features: Floats,
        labels: Tensor,
        new: int,
        judged: Tensor | slice = slice(None),
        probed: Tensor | None = None,
    ) -> tuple[Self, list[Fold]]:
        """With examples, and what cross-validation said of them. The pool's counts no longer hold.

        The model's last `new` classes have no other description. The correction is learnt again
        from all examples, and calibrated on those `judged`. Rows count from the last example.
        """
        grown = self.answered(features, labels, False, new)
        examples = grown.examples
        assert examples is not None
        own = ~examples.learnt
        given, white, labels = examples.features[own], examples.white[own], examples.labels[own]
        logits = torch.cat([s.all.cpu().float() for s in model.stream(given.numpy(), False)])
        logits, reduced = grown._own(logits, white), self.reduced(given.numpy())
        chances = self._chances(model, given.numpy(), reduced, logits)
        # Methods' logits have any scale, and episodes found the one at which they are right.
        covariates = self.space.covariates(reduced, logits.argmax(1), self.seen_count)
        scale = float(1 / temperature(covariates, self.all.weights).median())

        def without(kept: Tensor, held: Tensor) -> HeldOut:
            correction = learn(logits[kept], white[kept], labels[kept], scale)
            return HeldOut(chances[held], correction(logits[held], white[held]))

        folds = cross_validate(labels, len(self.all.shares), without, judged, probed)
        random = torch.arange(len(labels))[judged]
        blend = fit_blend(labels, [fold.among(random) for fold in folds])
        folds = [fold._replace(held=fold.held - len(labels)) for fold in folds]
        examples = replace(examples, correction=learn(logits, white, labels, scale), blend=blend)
        return replace(grown, examples=examples, pool=self.pool[:, :0]), folds


def teach(
    model: ModelT,
    features: Floats,
    names: Sequence[str],
    judged: Indices | None = None,
    probed: Indices | None = None,
) -> tuple[ModelT, list[tuple[Tensor, HeldOut]]]:
    """A calibrated model with these examples, and with any classes that they add.

    If some rows are `judged`, only they calibrate it. They and the `probed` rows are then returned
    fold by fold, with what a model that has not learnt them says.
    """
    names, known = list(map(speller(model.schema.classes), names)), set(model.schema.classes)
    new = [name for name in dict.fromkeys(names) if name not in known]
    # The mean of the class vectors says nothing of a class.
    blank = calibrated(model).space.class_centre.repeat(len(new), 1)
    model = model.with_prepared_classes(new, blank)
    labels = list(map(NameIndex(model.schema.classes).find, names))
    rows = distinct(features, labels)
    given = model, features[rows], torch.tensor(labels)[rows], len(new)
    if judged is None:
        model.calibration, _ = calibrated(model).taught(*given)
        return model, []

    def from_end(some: Indices) -> Tensor:
        return torch.tensor(np.flatnonzero(np.isin(rows, some)) - len(rows))

    more = None if probed is None else from_end(probed)
    model.calibration, folds = calibrated(model).taught(*given, from_end(judged), more)
    return model, [(torch.tensor(rows)[fold.held], fold.found) for fold in folds]


def calibrated(model: Model[Any], purpose: str = "This") -> Calibration:
    if (calibration := calibration_of(model)) is None:
        raise InputError(f"{purpose} needs a calibrated model. {UNCALIBRATED}")
    return calibration


def calibration_of(model: Model[Any]) -> Calibration | None:
    return model.calibration if isinstance(model.calibration, Calibration) else None


def on_device(model: Model[Any], features: Floats) -> Tensor:
    return torch.tensor(features).to(model.device).float()


def signs_without_seen(
    model: Model[Any], space: ClassSpace, features: Floats, reduced: Tensor
) -> Tensor:
    """As `ClassSpace.signs`, but the first is how badly the sample fits any of the classes."""
    batch = on_device(model, features)
    if isinstance(model, PretrainedModel):
        fit = model.affinity(batch)
    else:
        fit = model.forward(batch).all.amax(1)
    return torch.stack([-fit.cpu(), space.remoteness(reduced)], 1)


def temperature(covariates: Covariates, weights: Tensor) -> Tensor:
    """[n] the divisor of each sample's logits."""
    return (-weights[0] - covariates.terms @ weights[1:4]).exp()


def misnamed(covariates: Covariates, weights: Tensor) -> Tensor:
    """[n, k] the chance that the sample's whole cluster is of each rival class instead."""
    logits = covariates.rival_logits.clamp(-30, 30) * weights[4].exp() + weights[5]
    logits = logits.masked_fill(covariates.rival_logits.isinf(), -torch.inf)
    return covariates.clustered[:, None] * pad(logits, (0, 1)).softmax(1)[:, :-1]


def probabilities(logits: Tensor, covariates: Covariates, weights: Tensor, first: int) -> Tensor:
    """Of the classes from `first` on. The class with the best logit stays the likeliest."""
    best = logits.argmax(1, keepdim=True)
    chances = (logits / temperature(covariates, weights)[:, None]).softmax(1)
    moved = chances.gather(1, best) * misnamed(covariates, weights)
    chances.scatter_add_(1, (covariates.rivals - first).clamp(min=0), moved)
    chances.scatter_add_(1, best, -moved.sum(1, keepdim=True))
    kept = chances.gather(1, best).clamp(min=1e-12)
    chances = chances.minimum(0.9999 * kept).scatter_(1, best, kept)
    return chances / chances.sum(1, keepdim=True)


def novelty_score(signs: Tensor, unseen: Tensor, usual: Tensor) -> Tensor:
    """How far the larger of the two signs of novelty lies above its usual value.

    Both are in standard deviations. Listed samples vary much in the second, so it is lowered by 1.
    """
    mean, deviation = usual[unseen.long()].unbind(1)
    unlisted, unlike = ((signs - mean) / deviation).T
    return torch.maximum(unlisted, unlike - 1).clamp(-999, 999)
