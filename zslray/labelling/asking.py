"""Which samples to ask a person about."""

import numpy as np
import torch
from torch import Tensor

LOOKED_AT = 2000
"""Of a larger pool, only so many samples are compared, the doubtful ones more often."""
SHARPNESS = 5.0
"""An answer tells of another sample as much as exp(SHARPNESS · (cosine − 1))."""
LEAST_DOUBT = 0.15
"""The doubt of a sample that the model is sure of: it may be sure of a whole wrong cluster."""


def most_useful(white: Tensor, leads: Tensor, answered: Tensor, count: int) -> list[int]:
    """Samples, best first, each of which tells most about the doubtful ones that no answer has.

    Args:
        white: [n, d] at norm 1.
        leads: [n] how far each sample's best probability is ahead of its second.
        answered: [n] whether it can't be asked about.
    """
    doubts, rows = 1 + LEAST_DOUBT - leads.float(), (~answered).nonzero()[:, 0]
    noise = torch.from_numpy(np.random.default_rng(0).exponential(size=len(white)))
    order = rows[(noise / doubts)[rows].argsort()]
    rows = order[:LOOKED_AT]
    # Where doubt has already raised a sample's chance of being drawn, it counts for less here.
    weights = doubts[rows] ** (len(rows) / max(1, len(order)))
    told = torch.zeros(len(rows))
    for some in white[answered].split(LOOKED_AT):
        told = torch.cat([told[:, None], _likeness(white[rows], some)], 1).amax(1)
    likeness = _likeness(white[rows], white[rows])
    gains, chosen = weights @ (likeness - told[:, None]).clamp(min=0), list[int]()
    for _ in range(min(count, len(rows))):
        chosen.append(best := int(gains.argmax()))
        nearer = likeness[best] > told
        before, after = told[nearer, None], likeness[best, nearer, None]
        gains -= weights[nearer] @ (likeness[nearer].clamp(before, after) - before)
        gains[best], told[nearer] = -torch.inf, after[:, 0]
    return [*rows[chosen].tolist(), *order[LOOKED_AT:count].tolist()]


def _likeness(rows: Tensor, columns: Tensor) -> Tensor:
    return (SHARPNESS * (rows @ columns.T - 1)).exp()
