"""A model's answers to fixed noise, by which an edit to its method's code is noticed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zslray.methods.model import Model

SIZES, ROWS = (0.01, 0.1, 1.0, 10.0), 8
"""A batch of so many rows for each size, with both signs and again with positive values alone."""
NUDGE = 2**-12
"""A relative change in the features, which is larger than float32's rounding."""
ALLOWED_NUDGES = 8
LEAST, MOST = 1e-4, 0.005
"""The least effect that a nudge is granted, and the most under code that may be edited."""


@torch.no_grad()
def probe(make: Callable[[], Model[Any]]) -> dict[str, Tensor]:
    """The scores, and how far a nudge moves them in a model that is made anew.

    That is far for a model that is random, or computes in a coarse format.
    """
    scores = _scores(make(), 0.0)
    moved = _distances(scores, _scores(make(), NUDGE)).mean(1)
    return {"scores": scores, "rounding": moved.nanquantile(0.75)}


def agree(stored: Mapping[str, Tensor], now: Mapping[str, Tensor]) -> bool:
    """A few rows may differ, since rounding can tip a choice that a method makes inside."""
    before = stored["scores"]
    if before.shape != now["scores"].shape:
        return False
    rounding = now["rounding"].clamp(LEAST, MOST).maximum(stored["rounding"])
    same = _distances(before, now["scores"]) <= ALLOWED_NUDGES * rounding
    answered = before.isfinite().all(2)
    return bool((answered & ~same).sum() <= answered.sum() // 10)


def _scores(model: Model[Any], nudge: float) -> Tensor:
    """[batches, rows, all classes and then the unseen ones], less each row's mean in both."""
    schema, random = model.schema, np.random.RandomState(0)
    noise, signs = torch.tensor(random.standard_normal((2, ROWS, *schema.feature_shape))).float()
    noise *= 1 + nudge * signs.sign()
    batches = [size * each for size in SIZES for each in (noise, noise.abs())]
    width = 2 * len(schema.classes) - schema.seen_count
    found = torch.full((len(batches), ROWS, width), torch.nan)
    for scores, batch in zip(found, batches, strict=True):
        # A method may refuse features that no data set of its own would hold.
        with suppress(Exception):
            groups = [logits.float() for logits in model.forward(batch)]
            scores.copy_(torch.cat([each - each.mean(1, keepdim=True) for each in groups], 1))
    return found


def _distances(scores: Tensor, other: Tensor) -> Tensor:
    """[batches, rows] the largest difference, in parts of the row's range."""
    span = scores.amax(2) - scores.amin(2)
    return (scores - other).abs().amax(2) / span.clamp(min=1e-30)
