"""The margin between seen and unseen classes: the best in episodes, carried over to another model.

A sample's *lead* is how far its best unseen class's score is above its best seen class's. A margin
m adds 2m to every lead, and a sample gets an unseen class if its lead is then above 0.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from zslray.calibration.episodes import PROBES, Episode, evenly
from zslray.data.dataset import Floats
from zslray.methods.model import Model

CANDIDATES = 400
NEARLY_BEST = 0.99
"""The middle of the thresholds with this part of the best score is steadier than the very best."""
TAIL = 0.05
"""Of a pool, at either end: too few samples to say where a threshold lies among them."""


def leads_of(model: Model[Any], features: Floats) -> tuple[Tensor, Tensor, Tensor]:
    """Each sample's lead without the model's margin, and its best seen and unseen classes."""
    first, parts = model.schema.seen_count, []
    for scores in model.with_margin(0.0).stream(features):
        logits = scores.all.cpu().double()
        seen, unseen = logits[:, :first].max(1), logits[:, first:].max(1)
        parts.append((unseen.values - seen.values, seen.indices, unseen.indices + first))
    leads, best_seen, best_unseen = map(torch.cat, zip(*parts, strict=True))
    return leads, best_seen, best_unseen


def moments(leads: Tensor) -> tuple[float, float]:
    """The mean and the standard deviation, by which any two models' leads compare."""
    return float(leads.mean()), float(leads.std(correction=0)) or 1.0


def best_threshold(
    played: Iterable[tuple[Model[Any], Episode]], standardised: bool = False
) -> float | None:
    """The lead that divides the episodes' samples with the best `harmonic`.

    It may be `standardised` by the leads of each model's own training samples. It is None if no
    threshold gives any score, as when the seen classes have no sample to spare.
    """
    parts = []
    for model, episode in played:
        leads, seen, unseen = leads_of(model, episode.batch)
        if standardised:
            train = episode.task.train
            mean, deviation = moments(leads_of(model, train[evenly(len(train), PROBES)])[0])
            leads = (leads - mean) / deviation
        labels = torch.tensor(episode.labels)
        right, weights = (seen == labels) | (unseen == labels), 1 / labels.bincount()[labels]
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
    scale = moments(leads)[1] / moments(reference)[1]
    return float(leads.quantile(share) + scale * (threshold - reference.quantile(share)))
