"""A calibration as named tensors, and what model format 1 stored in another way."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from zslray.calibration.calibrated import Calibration
from zslray.calibration.class_space import ClassSpace
from zslray.calibration.examples import Examples, MovedMeans
from zslray.calibration.group import GroupCalibration
from zslray.methods.examples import Correction

# Stored keys, in the order of each class's fields. A field may be renamed; a key needs a migration.
_SPACE = "centre projection class_centre regression metric names centres counts sizes"
_GROUP = "weights usual levels errors shares"
_PARTS: dict[str, tuple[type[Any], str]] = {
    "atlas": (ClassSpace, f"{_SPACE} rivals rival_logits"),
    "all": (GroupCalibration, _GROUP),
    "unseen": (GroupCalibration, _GROUP),
    "examples": (Examples, "features white labels learnt undescribed blend"),
    "means": (MovedMeans, "means worth sums counts scale"),
}
_OPTIONAL = ("examples", "means")


def to_tensors(calibration: Calibration) -> dict[str, Tensor]:
    reduction, pool, *parts = vars(calibration).values()
    named = {"reduction": reduction, "pool": pool}
    for (name, (_, keys)), part in zip(_PARTS.items(), parts, strict=True):
        values = vars(part).values() if part else []
        named |= {f"{name}.{key}": t for key, t in zip(keys.split(), values, strict=False)}
    correction = calibration.examples and calibration.examples.correction
    return named | (correction.named() if correction else {})


def from_tensors(tensors: Mapping[str, Tensor]) -> Calibration:
    parts: list[Any] = []
    for name, (kind, keys) in _PARTS.items():
        stored = [f"{name}.{key}" for key in keys.split()]
        absent = name in _OPTIONAL and tensors.keys().isdisjoint(stored)
        more = [Correction.among(tensors)] if kind is Examples else []
        parts.append(None if absent else kind(*(tensors[key] for key in stored), *more))
    return Calibration(tensors["reduction"], tensors["pool"], *parts)


def drop_unmoved_means(manifest: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Format 1 kept class means for examples to move. They count only where some did."""
    means = "calibration.safetensors/means."
    if not tensors.get(f"{means}counts", torch.ones(1)).any():
        for key in [key for key in tensors if key.startswith(means)]:
            del tensors[key]
