"""What a user should hear about a model that has no seen classes to be checked on."""

from typing import Any

import torch

from zslray.calibration.calibrated import Calibration, calibration_of, on_device
from zslray.calibration.class_space import LEAST_SEEN
from zslray.calibration.examples import LEAST_CHECKED
from zslray.data.dataset import Floats
from zslray.methods.model import Model

UNCHECKED = (
    "The counts and probabilities are unchecked: there are no labels, or too few, so there is "
    f"nothing to calibrate on. A whole group may have the wrong name. Label {LEAST_CHECKED} random "
    "samples or more, and give them to --examples or to: zslray evaluate RUN --truth"
)
LEAST_GROUP = 5
"""Samples, for a class to be mentioned."""


def names_notes(calibration: Calibration, model: Model[Any], probes: Floats) -> list[str]:
    if calibration.checked:
        return []
    batch, names = on_device(model, probes), model.schema.classes
    if (words := model.unrefined(batch)) is None or len(names) < 2:
        return [UNCHECKED]
    chosen, chances = model.forward(batch).all.argmax(1).cpu(), words.cpu().softmax(1)
    classes, groups, sizes = chosen.unique(return_inverse=True, return_counts=True)
    sums = torch.zeros(len(classes), len(names)).index_add_(0, groups, chances)
    own, (rival, rivals) = (
        sums[range(len(sums)), classes],
        sums.scatter(1, classes[:, None], 0).max(1),
    )
    doubtful = (3 * rival > own) & (sizes >= min(LEAST_GROUP, len(probes)))
    rows = [row for row in sizes.argsort(descending=True, stable=True).tolist() if doubtful[row]]
    pairs = list(dict.fromkeys(tuple(sorted([int(classes[r]), int(rivals[r])])) for r in rows))
    if not pairs:
        return [UNCHECKED]
    listed = ", ".join(f"{names[one]!r} from {names[other]!r}" for one, other in pairs[:3])
    more = f", and {len(pairs) - 3} more pairs" * (len(pairs) > 3)
    share = sizes[doubtful].sum() / len(probes)
    note = (
        f"The words hardly tell {listed}{more}. That makes {share:.0%} of the samples doubtful. "
        "Describe those classes, or give examples of them."
    )
    return [note, UNCHECKED]


def rejection_notes(model: Model[Any], reject: float | None) -> list[str]:
    """Without seen classes, what is usual is judged from the pool."""
    calibration = calibration_of(model)
    if not reject or calibration is None or calibration.seen_count >= LEAST_SEEN:
        return []
    size, needed = round(float(calibration.space.counts.sum())), max(50, round(1 / reject))
    note = (
        f"--reject {reject:g} compares a sample with the {size} that the run learnt from, and "
        f"needs about {needed}. It may reject far more samples than asked, or none."
    )
    return [note] * (size < needed)
