"""The labelled examples that a model carries: final answers, a correction, and a calibration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, pad

from zslray.calibration.group import with_leader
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
UNCHECKED = (
    "The counts and probabilities are unchecked: there are no labels, or too few, so there is "
    f"nothing to calibrate on. A whole group may have the wrong name. Label {LEAST_CHECKED} random "
    "samples or more, and give them to --examples or to: zslray evaluate RUN --truth"
)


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

    @classmethod
    def of(cls, features: Floats, white: Tensor, labels: Tensor, learnt: bool, new: Tensor) -> Self:
        """Their labels are final, and teach nothing yet. `new` are the classes that they add."""
        flags = torch.full(labels.shape, learnt)
        return cls(torch.tensor(features), white, labels, flags, new, torch.zeros(2, 3))

    def after(self, earlier: Self | None) -> Self:
        if earlier is None:
            return self
        fields = ("features", "white", "labels", "learnt", "undescribed")
        both: dict[str, Any] = {f: torch.cat([vars(earlier)[f], vars(self)[f]]) for f in fields}
        return replace(self, **both)

    def answers(self, features: Floats, white: Tensor) -> Tensor:
        """[n] the label that a person last gave each sample, or −1."""
        last = find_copies(features, white, self.features.numpy(), self.white)
        return self.labels[last].where(last >= 0, -1)

    def corrected(self, logits: Tensor, white: Tensor, answers: Tensor, first: int) -> Tensor:
        """Logits of the classes from `first` on, in which each of the `answers` is the best."""
        logits = self.correction(logits, white, first) if self.correction else logits
        rows = (answers >= first).nonzero()[:, 0]
        return logits.index_put((rows, answers[rows] - first), logits[rows].amax(1) + 1)

    def blended(self, chances: Tensor, logits: Tensor, first: int) -> Tensor:
        """The probabilities without examples, mixed with the final logits' softmax by `blend`."""
        shown = torch.isin(logits.argmax(1) + first, self.labels)
        weight, sharpness, corrections = self.blend[shown.long()].T[..., None]
        blended = chances.lerp((sharpness * logits).softmax(1), weight)
        return blended.where(blended.amax(1, True) >= corrections * chances.amax(1, True), chances)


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


class HeldOut(NamedTuple):
    """What models say of examples that they have not learnt."""

    rows: Tensor
    chances: Tensor
    """[n, classes] without any example."""
    logits: Tensor
    shown: Tensor
    """[n] whether the model had examples of the class that it chose."""

    def take(self, chosen: Tensor) -> Self:
        return type(self)(*(part[chosen] for part in self))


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
    return with_leader(chances, chosen, means.amax(1, keepdim=True))


def cross_validate(
    labels: Tensor,
    classes: int,
    without: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    judged: Tensor,
    probed: Tensor,
) -> HeldOut:
    """`without` learns some rows, and gives the `chances` and the `logits` of others.

    It scores ENOUGH of the rows that are `judged` or, if any are `probed` too, all of both.
    """
    folds, no_scores = torch.full_like(labels, -1), torch.zeros(0, classes)
    folds[judged], folds[probed] = folds_of(labels[judged]), folds_of(labels[probed])
    parts = [HeldOut(labels[:0], no_scores, no_scores, judged[:0])]
    for fold in range(FOLDS if judged.sum() >= FOLDS else 0):
        kept, held = (folds != fold).nonzero()[:, 0], (folds == fold).nonzero()[:, 0]
        if not probed.any():
            if sum(len(part.rows) for part in parts) >= ENOUGH:
                break
            held = held[spread_rows(len(held), classes * len(SHARPNESS))]
        chances, logits = without(kept, held)
        parts.append(HeldOut(held, chances, logits, torch.isin(logits.argmax(1), labels[kept])))
    return HeldOut(*map(torch.cat, zip(*parts, strict=True)))


def fit_blend(labels: Tensor, found: HeldOut) -> Tensor:
    """The weight and the sharpness of the final logits' softmax.

    The first row is for a sample whose class has no example, and the second for the others, so that
    examples of a few classes make no other class surer.

    A third column says whether the examples look like corrections: a model was right on under half
    as many as it expected. They were then picked for being hard, and make no sample less sure.
    """
    expected, before = found.chances.max(1)
    are_corrections, blend = (before == labels[found.rows]).sum() < expected.sum() / 2, []
    for rows, chances, logits, _ in map(found.take, (~found.shown, found.shown)):
        chosen = logits.argmax(1)
        sure = torch.stack([(factor * logits).softmax(1).amax(1) for factor in SHARPNESS], 1)
        # Short of 1, so that a few examples without a mistake promise no certainty.
        weights = torch.linspace(0, len(rows) / (len(rows) + 2), 11)
        mixed = led_by(chances, chosen).amax(1)[:, None, None].lerp(sure[:, None], weights[:, None])
        right = (chosen == labels[rows]).float()[:, None, None].expand_as(mixed)
        costs = binary_cross_entropy(mixed.clamp(1e-3, 0.999), right, reduction="none").sum(0)
        row, column = divmod(int((costs + EVIDENCE * weights[:, None]).argmin()), len(SHARPNESS))
        blend.append([weights[row], SHARPNESS[column], are_corrections])
    return torch.tensor(blend)
