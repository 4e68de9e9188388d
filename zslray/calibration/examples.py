"""The labelled examples that a model carries: final answers, a correction, and a calibration."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, pad

from zslray.data.dataset import Floats, chunks
from zslray.methods.assignments import KEPT
from zslray.methods.examples import FOLDS, Correction, folds_of
from zslray.methods.logits import spread_rows
from zslray.methods.task import Samples

ENOUGH = 400
"""Held-out examples, after which no further fold is tried."""
EVIDENCE = 3.0
"""The gain in held-out log-likelihood for which the examples get the whole weight in a blend."""
SHARPNESS = torch.logspace(-2, 1, 31)
"""The factors on the final logits among which a blend chooses."""
SAME = 0.03
"""The most that encoding a sample again moves its features, against their length."""
LEAST_CHECKED = 30
"""With fewer examples, probabilities and counts remain unchecked."""


@dataclass(frozen=True)
class Examples:
    features: Tensor
    """[n, ...] as a data set holds them."""
    white: Tensor
    """[n, d] in the classes' whitened space."""
    labels: Tensor
    learnt: Tensor
    """[n] whether the method itself learnt from it. The others make the `correction`."""
    undescribed: Tensor
    """The classes that only examples describe."""
    blend: Tensor
    """[2, 3] see `fit_blend`."""
    correction: Correction | None = None

    def answers(self, features: Floats, white: Tensor) -> Tensor:
        """[n] the label that a person last gave each sample, or −1."""
        last = find_copies(features, white, self.features.numpy(), self.white)
        return self.labels[last].where(last >= 0, -1)

    def described(self, logits: Tensor, first: int) -> Tensor:
        """Logits of the classes from `first` on, with none for a class that has no vector."""
        return logits.index_fill(1, self.undescribed - first, -1e4)

    def blended(self, chances: Tensor, logits: Tensor, first: int) -> Tensor:
        """The probabilities without examples, mixed with the final logits' softmax by `blend`."""
        shown = torch.isin(logits.argmax(1) + first, self.labels)
        weight, sharpness, corrections = self.blend[shown.long()].T[..., None]
        blended = chances.lerp((sharpness * logits).softmax(1), weight)
        return blended.where(blended.amax(1, True) >= corrections * chances.amax(1, True), chances)


class HeldOut(NamedTuple):
    """What a model says of examples that it has not learnt."""

    chances: Tensor
    """[n, classes] without any example."""
    logits: Tensor


class Fold(NamedTuple):
    """The rows that a model learnt, those that it scored, and what it said of them."""

    kept: Tensor
    held: Tensor
    found: HeldOut

    def among(self, rows: Tensor) -> Self:
        own = torch.isin(self.held, rows)
        return type(self)(self.kept, self.held[own], HeldOut(*(part[own] for part in self.found)))


def find_copies(
    features: Floats, white: Tensor, others: Samples | Floats, whites: Tensor, same: float = SAME
) -> Tensor:
    """[n] the last of the others that each sample is a copy of, or −1.

    A copy is also close once whitened, where what all samples share counts for nothing.
    """
    last = torch.full((len(white),), -1)
    for part in chunks((len(whites), len(white))):
        rows, places = (torch.cdist(white, whites[part]) < 3 * same + 0.01).nonzero().T
        for some in chunks((len(rows), *features.shape[1:])):
            row, place = rows[some], places[some] + part.start
            pair = features[row.numpy()], others[place.numpy()]
            own, other = (torch.tensor(each).flatten(1).float() for each in pair)
            close = (own - other).norm(dim=1) <= same * other.norm(dim=1)
            last.scatter_reduce_(0, row[close], place[close], "amax")
    return last


def led_by(chances: Tensor, chosen: Tensor) -> Tensor:
    """The nearest probabilities in which the chosen class is the likeliest.

    It shares equally with the classes that were above it, so overturning them adds no confidence.
    """
    own, chosen = chances.gather(1, chosen[:, None]), chosen[:, None]
    others = chances.scatter(1, chosen, 0).topk(min(KEPT, chances.shape[1])).values
    means = (own + pad(others.cumsum(1), (1, 0))) / torch.arange(1, others.shape[1] + 2)
    level = means.amax(1, keepdim=True)
    chances = chances.minimum(0.9999 * level).scatter_(1, chosen, level)
    return chances / chances.sum(1, keepdim=True)


def cross_validate(
    labels: Tensor,
    classes: int,
    without: Callable[[Tensor, Tensor], HeldOut],
    judged: Tensor | slice = slice(None),
    probed: Tensor | None = None,
) -> list[Fold]:
    """`without` learns some rows and scores others. It scores ENOUGH of the `judged` rows.

    All of the `probed` rows are held out too, and no others.
    """
    numbers, folds = torch.full_like(labels, -1), list[Fold]()
    numbers[judged] = folds_of(labels[judged])
    if probed is not None:
        numbers[probed] = folds_of(labels[probed])
    for number in range(FOLDS if len(labels[judged]) >= FOLDS else 0):
        kept, held = (numbers != number).nonzero()[:, 0], (numbers == number).nonzero()[:, 0]
        if probed is None:
            if sum(len(fold.held) for fold in folds) >= ENOUGH:
                break
            held = held[spread_rows(len(held), classes * len(SHARPNESS))]
        folds.append(Fold(kept, held, without(kept, held)))
    return folds


def fit_blend(labels: Tensor, folds: Iterable[Fold]) -> Tensor:
    """The weight and the sharpness of the final logits' softmax.

    The first row is for a sample whose class has no example, and the second for the others, so that
    examples of a few classes make no other class surer.

    A third column says whether the examples look like corrections: a model was right on under half
    as many as it expected. They were then picked for being hard, and make no sample less sure.
    """
    blend, surplus, parts = torch.zeros(2, 3), 0.0, []
    for kept, held, (chances, logits) in folds:
        expected, before = chances.max(1)
        surplus += float((before == labels[held]).sum() - expected.sum() / 2)
        chosen = logits.argmax(1)
        sure = [(factor * logits).softmax(1).amax(1) for factor in SHARPNESS]
        facts = [torch.isin(chosen, labels[kept]), chosen == labels[held]]
        parts.append(torch.stack([*facts, led_by(chances, chosen).amax(1), *sure], 1))

    table = torch.cat([torch.zeros(0, 3 + len(SHARPNESS)), *parts])
    for shown in (0, 1):
        rows = table[table[:, 0] == shown]
        # Short of 1, so that a few examples without a mistake promise no certainty.
        weights = torch.linspace(0, len(rows) / (len(rows) + 2), 11)
        mixed = rows[:, 2, None, None].lerp(rows[:, None, 3:], weights[:, None]).clamp(1e-3, 0.999)
        right = rows[:, 1, None, None].expand_as(mixed)
        costs = binary_cross_entropy(mixed, right, reduction="none").sum(0)
        row, column = divmod(int((costs + EVIDENCE * weights[:, None]).argmin()), len(SHARPNESS))
        blend[shown] = torch.tensor([weights[row], SHARPNESS[column], surplus < 0])
    return blend
