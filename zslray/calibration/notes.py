"""What a user should hear about a model that has no seen classes to be checked on."""

from typing import Any

from zslray.calibration.calibrated import calibration_of
from zslray.calibration.class_space import LEAST_SEEN
from zslray.calibration.examples import LEAST_CHECKED
from zslray.methods.model import Model

UNCHECKED = (
    "The counts and probabilities are unchecked: there are no labels, or too few, so there is "
    f"nothing to calibrate on. A whole group may have the wrong name. Label {LEAST_CHECKED} random "
    "samples or more, and give them to --examples or to: zslray evaluate RUN --truth"
)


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
