"""The Calibration that a model carries. It sees one sample at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from zslray.calibration.class_space import LEAST_SEEN, ClassSpace, reduced
from zslray.calibration.counts import Counts, Tally, count_classes
from zslray.calibration.examples import (
    LEAST_CHECKED,
    Examples,
    MovedMeans,
    cross_validate,
    fit_blend,
    led_by,
)
from zslray.calibration.group import GroupCalibration, temperature
from zslray.calibration.pretrained import affinity, unrefined_logits
from zslray.data.dataset import Floats, Indices
from zslray.data.names import NameIndex, speller
from zslray.errors import InputError
from zslray.methods.examples import learn
from zslray.methods.model import UNCALIBRATED, Assessed, Model, ModelT, Scores
from zslray.methods.task import Samples, distinct


@dataclass(frozen=True)
class Calibration:
    """Logits are of all classes, or of the last, unseen ones. `first` is their first class."""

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

    def white(self, features: Samples | Floats) -> Tensor:
        return self.space.locate(reduced(features, self.reduction))[0]

    def corrected(self, features: Floats, scores: Scores) -> Scores:
        if self.examples is None and self.means is None:
            return scores
        white = self.white(features)
        own = [self.uncorrected(logits.cpu().float(), white) for logits in scores]
        if examples := self.examples:
            answers = examples.answers(features, white)
            own = [examples.corrected(each, white, answers, self._first(each)) for each in own]
        return Scores(*own)

    @torch.no_grad()
    def assess(
        self, model: Model[Any], features: Floats, logits: Tensor, columns: Tensor
    ) -> Assessed:
        first, examples = self._first(logits), self.examples
        white, remoteness = self.space.locate(reduced(features, self.reduction))
        barred = torch.full(logits.shape[1:], -torch.inf).index_fill_(0, columns, 0)
        own = self.uncorrected(logits, white)
        answers = examples.answers(features, white) if examples else torch.full((len(own),), -1)
        final = (examples.corrected(own, white, answers, first) if examples else own) + barred
        best = final.argmax(1)
        chosen, is_example = best + first, answers == best + first
        chances = led_by(self.chances(model, features, white, own + barred), best)

        if self.seen_count >= LEAST_SEEN:
            fit = self.space.lead(white, chosen, self.seen_count)
        else:
            fit = affinity(model, features)
            if examples and examples.correction:
                fit = fit + examples.correction.residuals(white).amax(1)
        group = self.unseen if first else self.all
        novelty = group.novelty(torch.stack([-fit, remoteness], 1), chosen >= self.seen_count)
        if examples:
            chances = examples.blended(chances, final, first)
            chances[is_example] = one_hot(best[is_example], chances.shape[1]).float()
            novelty[is_example] = 0
        return Assessed(chances[:, columns], novelty, is_example)

    def uncorrected(self, logits: Tensor, white: Tensor) -> Tensor:
        """The logits that the examples' correction starts from. A class needs a vector for any."""
        first = self._first(logits)
        logits = self.means(logits, white, first) if self.means else logits
        if self.examples:
            return logits.index_fill(1, self.examples.undescribed - first, -1e4)
        return logits

    def chances(self, model: Model[Any], features: Floats, white: Tensor, logits: Tensor) -> Tensor:
        """The probabilities that owe nothing to examples: from episodes, or from the model."""
        first = self._first(logits)
        if self.seen_count >= LEAST_SEEN:
            covariates = self.space.covariates(white, logits.argmax(1) + first, self.seen_count)
            return (self.unseen if first else self.all).probabilities(logits, covariates, first)
        if (unrefined := unrefined_logits(model, features)) is not None:
            # Classes that are barred, or that have no vector, stay so.
            logits = unrefined[:, first:].where(logits > -1e3, logits)
        return logits.softmax(1)

    def pool_counts(self) -> Counts | None:
        """Of the pool that the model learnt from, which holds its last classes."""
        if not (count := self.pool.shape[1]):
            return None
        group = self.unseen if count == len(self.unseen.shares) else self.all
        return count_classes(Tally(*self.pool.numpy()), group.errors)

    def extended(self, class_vectors: Tensor) -> Self:
        """With further unseen classes, or none. The pool's counts no longer hold."""
        return replace(
            self,
            pool=self.pool[:, :0],
            space=self.space.extended(class_vectors),
            all=self.all.extended(len(class_vectors)),
            unseen=self.unseen.extended(len(class_vectors)),
        )

    def with_examples(self, model: ModelT, features: Floats, names: Sequence[str]) -> ModelT:
        return teach(model, features, names)[0]

    def _first(self, logits: Tensor) -> int:
        return len(self.all.shares) - logits.shape[1]


@torch.no_grad()
def teach(
    model: ModelT,
    features: Floats,
    names: Sequence[str],
    judged: Sequence[int] = (),
    probed: Sequence[int] = (),
) -> tuple[ModelT, Indices, Tensor]:
    """A calibrated model with these examples, and with any classes that they add.

    Its correction is learnt again from all examples that the method itself did not learn. If some
    rows are `judged`, only they calibrate it. Those, and the `probed` ones, are returned with their
    [n, classes] probabilities under a model that has not learnt them.
    """
    names, known = list(map(speller(model.schema.classes), names)), set(model.schema.classes)
    new = [name for name in dict.fromkeys(names) if name not in known]
    # The mean of the class vectors says nothing of a class.
    blank = calibrated(model).space.class_centre.repeat(len(new), 1)
    model = model.with_prepared_classes(new, blank)
    before, count = calibrated(model), len(model.schema.classes)
    numbers = list(map(NameIndex(model.schema.classes).find, names))
    rows = distinct(features, numbers)
    white, labels = before.white(features[rows]), torch.tensor(numbers)[rows]
    examples = Examples.of(features[rows], white, labels, False, torch.arange(len(known), count))
    examples = examples.after(before.examples)
    space = before.space.moved(white, labels, examples.undescribed)
    after = replace(before, examples=examples, space=space)

    own = ~examples.learnt
    given, white, labels = examples.features[own].numpy(), examples.white[own], examples.labels[own]
    logits = torch.cat([scores.all.cpu().float() for scores in model.stream(given, False)])
    logits = after.uncorrected(logits, white)
    chances = before.chances(model, given, white, logits)
    # Methods' logits have any scale, and episodes found the one at which they are right.
    covariates = before.space.covariates(white, logits.argmax(1), before.seen_count)
    scale = float(1 / temperature(covariates, before.all.weights).median())

    def without(kept: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
        correction = learn(logits[kept], white[kept], labels[kept], scale)
        return chances[held], correction(logits[held], white[held])

    # The model's earlier examples come first, and are in none of the given rows.
    rows = np.pad(rows, (len(labels) - len(rows), 0), constant_values=-1)
    is_judged, is_probed = (torch.tensor(np.isin(rows, some)) for some in (judged, probed))
    fitted_on = is_judged if judged else torch.ones_like(is_judged)
    found = cross_validate(labels, count, without, fitted_on, is_probed)
    blend = fit_blend(labels, found.take(~is_probed[found.rows]))
    examples = replace(examples, correction=learn(logits, white, labels, scale), blend=blend)
    model.calibration = replace(after, examples=examples)
    found = found.take((is_judged | is_probed)[found.rows])
    chances = examples.blended(led_by(found.chances, found.logits.argmax(1)), found.logits, 0)
    return model, rows[found.rows.numpy()], chances


def calibrated(model: Model[Any], purpose: str = "This") -> Calibration:
    if (calibration := calibration_of(model)) is None:
        raise InputError(f"{purpose} needs a calibrated model. {UNCALIBRATED}")
    return calibration


def calibration_of(model: Model[Any]) -> Calibration | None:
    return model.calibration if isinstance(model.calibration, Calibration) else None
