"""The margin between seen and unseen classes: the best in episodes, carried over to another model.

A sample's *lead* is how far its best unseen class's score is above its best seen class's. A margin
m adds 2m to every lead, and a sample gets an unseen class if its lead is then above 0.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from zslray.calibration.episodes import Episode
from zslray.data.dataset import Floats
from zslray.methods.model import Model

CANDIDATES = 400
NEARLY_BEST = 0.99
"""The middle of the thresholds with this part of the best score is steadier than the very best."""
TAIL = 0.05
"""Of a pool, at either end: too few samples to say where a threshold lies among them."""


class Choices(NamedTuple):
    """A model's, without its margin. Every tensor is [n]."""

    lead: Tensor
    seen: Tensor
    unseen: Tensor

    @classmethod
    def of(cls, model: Model[Any], features: Floats) -> Self:
        first, parts = model.schema.seen_count, []
        for scores in model.with_margin(0.0).stream(features):
            logits = scores.all.cpu().double()
            seen, unseen = logits[:, :first].max(1), logits[:, first:].max(1)
            parts.append((unseen.values - seen.values, seen.indices, unseen.indices + first))
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class Unit(NamedTuple):
    """Leads in standard deviations from their mean, so that any two models compare."""

    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def of(cls, leads: Tensor) -> Self:
        return cls(float(leads.mean()), float(leads.std(correction=0)) or 1.0)

    def threshold(self, standardised: float) -> float:
        return self.mean + standardised * self.deviation


def best_threshold(played: Iterable[tuple[Model[Any], Episode, Unit]]) -> float | None:
    """The lead, in each model's unit, that divides the episodes' samples with the best `harmonic`.

    None if no threshold gives any, as when the seen classes have no sample to spare.
    """
    parts = []
    for model, episode, unit in played:
        choices, labels = Choices.of(model, episode.batch), torch.tensor(episode.labels)
        right = (choices.seen == labels) | (choices.unseen == labels)
        leads, weights = (choices.lead - unit.mean) / unit.deviation, 1 / labels.bincount()[labels]
        parts.append((leads, weights.double(), labels >= model.schema.seen_count, right))
    leads, weights, is_unseen, right = map(torch.cat, zip(*parts, strict=True))
    thresholds = torch.linspace(leads.min(), leads.max(), CANDIDATES, dtype=torch.float64)
    on_its_side = (leads > thresholds[:, None]) == is_unseen
    seen, unseen = (
        on_its_side[:, side].double() @ (weights * right)[side] / weights[side].sum()
        for side in (~is_unseen, is_unseen)
    )
    harmonic = (2 * seen * unseen / (seen + unseen)).nan_to_num()
    if not harmonic.any():
        return None
    return float(thresholds[harmonic >= NEARLY_BEST * harmonic.max()].median())


def matching_threshold(leads: Tensor, reference: Tensor, threshold: float) -> float:
    """The one that as many of a pool's `leads` pass as pass `threshold` in another model."""
    share = (reference <= threshold).double().mean().clamp(TAIL, 1 - TAIL)
    scale = Unit.of(leads).deviation / Unit.of(reference).deviation
    return float(leads.quantile(share) + scale * (threshold - reference.quantile(share)))
