"""Composing samples of unseen classes from the attributes of a batch of seen ones.

A composition's attribute scores are its donors' scores, so composing is a gather on the batch's
[samples, attributes] table, and no dense feature is ever made.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from zslray.methods.composition.config import CompositionConfig
from zslray.methods.composition.pursuit import Related, matching_pursuit


class Composed(NamedTuple):
    donors: Tensor
    """[targets, attributes] the sample of the batch that gives each attribute."""
    related: Related


@torch.no_grad()
def compose(
    scores: Tensor,
    labels: Tensor,
    targets: Tensor,
    class_vectors: Tensor,
    margins: Tensor,
    config: CompositionConfig,
    random: torch.Generator,
) -> Composed:
    """Compose a sample for each class in `targets`, from a batch's [b, attributes] `scores`."""
    wanted, offered = class_vectors[targets], class_vectors[labels]
    likeness = config.temperature * wanted @ offered.T
    if config.k:
        related = matching_pursuit(wanted, offered, config.k)
    else:
        related = Related(torch.ones_like(likeness, dtype=torch.bool), likeness.softmax(1))
    log_prior = likeness.masked_fill(~related.chosen, -torch.inf).log_softmax(1)
    # [targets, k]: the related samples first, likeliest first.
    log_prior, samples = log_prior.topk(min(config.k or len(labels), len(labels)))

    shape = (len(targets), config.candidates, scores.shape[1])
    draws = torch.rand(shape, generator=random, device=random.device)
    slots = _slots(draws.flatten(1), log_prior)
    fit = log_prior.gather(1, slots).view(shape).sum(2)
    slots = slots.view(shape)
    logits = scores[samples].gather(1, slots) @ class_vectors.T + margins
    fit += logits.log_softmax(2).take_along_dim(targets[:, None, None], 2)[..., 0]
    best = slots.take_along_dim(fit.argmax(1)[:, None, None], 1)[:, 0]
    return Composed(samples.gather(1, best), related)


def _slots(draws: Tensor, log_prior: Tensor) -> Tensor:
    """Turn each row's uniform draws into draws from that row's distribution."""
    bounds = log_prior.exp().cumsum(1)
    slots, passed = torch.zeros_like(draws), torch.empty_like(draws)
    # A pass for each of the few bounds is several times faster than a binary search. They are
    # scaled so that the last is exactly 1, and no draw falls on an empty slot.
    for bound in (bounds / bounds[:, -1:]).T[:-1]:
        slots += torch.ge(draws, bound[:, None], out=passed)
    return slots.long()
