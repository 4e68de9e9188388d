"""The Calibration that a model carries. It sees one sample at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from zslray.calibration.class_space import LEAST_SEEN, ClassSpace, Covariates, reduced_rows
from zslray.calibration.counts import Counts, Tally, count_classes
from zslray.calibration.examples import LEAST_CHECKED, Examples, HeldOut, fit_blend, levelled
from zslray.calibration.pretrained import PretrainedModel
from zslray.data.dataset import Floats
from zslray.methods.examples import Correction, learn
from zslray.methods.model import Assessed, Model, Scores
from zslray.methods.task import Samples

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
    """Examples as model format 1 learnt them: each moved its class's mean. None is made now."""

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
        chances = levelled(chances, chosen)

        signs = self.space.signs(reduced, chosen + first, self.seen_count)
        if self.seen_count < LEAST_SEEN:
            signs[:, 0] = -affinity(model, features)
            if examples and examples.correction:
                signs[:, 0] -= examples.correction.residuals(white).amax(1)
        calibrations, unseen = self.unseen if first else self.all, chosen + first >= self.seen_count
        # Far out at both ends, so that novelty keeps rising beyond every listed sample.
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
        """Logits are always of the last classes."""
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

    def blank_vectors(self, count: int) -> Tensor:
        return self.space.class_centre.repeat(count, 1)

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

    @torch.no_grad()
    def taught(self, model: Model[Any], features: Floats, labels: Tensor, new: int) -> Self:
        """The correction is learnt again from all examples. The pool's counts no longer hold."""
        grown = self.answered(features, labels, False, new)
        examples = grown.examples
        assert examples is not None
        labels, learnt, without = grown._lesson(model, self)
        blend = fit_blend(labels, len(self.all.shares), without)
        examples = replace(examples, correction=learnt(slice(None)), blend=blend)
        return replace(grown, examples=examples, pool=self.pool[:, :0])

    @torch.no_grad()
    def audited(self, model: Model[Any], rows: Tensor, before: Self) -> tuple[Self, Tensor, Tensor]:
        """Calibrated on these of the taught examples alone, since they were drawn at random.

        Rows count from the end, and `before` has learnt none of them.
        Also gives those that were held out, and their probabilities while they were.
        """
        assert self.examples is not None
        (labels, _, without), parts = self._lesson(model, before), []

        def recorded(kept: Tensor, held: Tensor) -> HeldOut:
            parts.append((held, *(answers := without(kept, held))))
            return answers

        blend = fit_blend(labels, len(self.all.shares), recorded, rows)
        examples = replace(self.examples, blend=blend)
        held, chances, logits = (torch.cat(each) for each in zip(*parts, strict=True))
        chances = examples.blended(levelled(chances, logits.argmax(1)), logits, 0)
        return replace(self, examples=examples), held - len(labels), chances

    def _lesson(
        self, model: Model[Any], before: Self
    ) -> tuple[Tensor, Callable[[Any], Correction], Callable[[Tensor, Tensor], HeldOut]]:
        """The taught examples' labels, what some of them teach, and what that says of others."""
        examples = self.examples
        assert examples is not None
        given, white, labels = (
            t[~examples.learnt] for t in (examples.features, examples.white, examples.labels)
        )
        logits = torch.cat([s.all.cpu().float() for s in model.stream(given.numpy(), False)])
        logits, reduced = self._own(logits, white), self.reduced(given.numpy())
        chances = before._chances(model, given.numpy(), reduced, logits)
        # Methods' logits have any scale, and episodes found the one at which they are right.
        covariates = before.space.covariates(reduced, logits.argmax(1), self.seen_count)
        scale = float(1 / temperature(covariates, self.all.weights).median())

        def learnt(rows: Any) -> Correction:
            return learn(logits[rows], white[rows], labels[rows], scale)

        def without(kept: Tensor, held: Tensor) -> HeldOut:
            return HeldOut(chances[held], learnt(kept)(logits[held], white[held]))

        return labels, learnt, without


def calibration_of(model: Model[Any]) -> Calibration | None:
    return model.calibration if isinstance(model.calibration, Calibration) else None


def on_device(model: Model[Any], features: Floats) -> Tensor:
    return torch.tensor(features).to(model.device).float()


def affinity(model: Model[Any], features: Floats) -> Tensor:
    """[n] how well each sample fits any class."""
    batch = on_device(model, features)
    if isinstance(model, PretrainedModel):
        return model.affinity(batch).cpu()
    return model.forward(batch).all.amax(1).cpu()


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
    """The stranger of the two signs, in standard deviations. The second counts only far out."""
    mean, deviation = usual[unseen.long()].unbind(1)
    unlisted, unlike = ((signs - mean) / deviation).T
    return torch.maximum(unlisted, unlike - 1).clamp(-999, 999)
