"""Per-class mean top-1 accuracy, in percent, and the metrics made from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from zslray.calibration.counts import Counts
from zslray.data.dataset import Floats, Indices
from zslray.errors import TrainingError
from zslray.methods.model import Model
from zslray.methods.task import Samples


@dataclass(frozen=True, eq=False)
class Predictions:
    """All that the metrics need of each sample's scores. Every array is [n]."""

    labels: Indices
    seen_count: int
    zsl: Indices
    """The choice among unseen classes alone."""
    best_seen: Indices
    best_unseen: Indices
    lead: Floats
    """How far the best unseen class's score is above the best seen class's."""

    @property
    def generalised(self) -> Indices:
        """The choice among all classes."""
        return np.where(self.lead > 0, self.best_unseen, self.best_seen)


def predict(model: Model[Any], samples: Samples, labels: Indices) -> Predictions:
    seen_count = model.schema.seen_count
    choices, lead = np.empty((3, len(samples)), np.int64), np.empty(len(samples), np.float32)
    done = 0
    for scores in model.stream(samples):
        if not (scores.all.isfinite().all() and scores.unseen.isfinite().all()):
            raise TrainingError("The model's scores are not finite: training diverged.")
        # The extra column stands in where there is no seen class.
        seen = pad(scores.all[:, :seen_count], (0, 1), value=-torch.inf).max(1)
        unseen = scores.all[:, seen_count:].max(1)
        best = (scores.unseen.argmax(1) + seen_count, seen.indices, unseen.indices + seen_count)
        batch = slice(done, done := done + len(scores.all))
        choices[:, batch] = torch.stack(best).cpu()
        lead[batch] = (unseen.values - seen.values).cpu()
    return Predictions(labels, seen_count, choices[0], choices[1], choices[2], lead)


def score(predictions: Predictions) -> dict[str, float]:
    """Those of METRICS that the held-out samples allow."""
    labels = predictions.labels
    is_unseen = labels >= predictions.seen_count
    seen_weight, unseen_weight = _weights(labels, ~is_unseen), _weights(labels, is_unseen)
    right = predictions.generalised == labels
    metrics = {}
    if is_unseen.any():
        metrics["zsl"] = unseen_weight @ (predictions.zsl == labels)
        metrics["unseen"] = unseen_weight @ right
    if not is_unseen.all():
        metrics["seen"] = seen_weight @ right
    if len(metrics) == 3:
        total = metrics["seen"] + metrics["unseen"]
        metrics["harmonic"] = 2 * metrics["seen"] * metrics["unseen"] / total if total else 0.0
        metrics["ausuc"] = _area(predictions, seen_weight, unseen_weight)
    return {name: round(100 * float(value), 10) for name, value in metrics.items()}


def score_arrays(predictions: Predictions) -> dict[str, NDArray[Any]]:
    """Each held-out sample's class and predictions, for per-class tables and confusion matrices."""
    return {
        "scores.labels": predictions.labels,
        "scores.zsl": predictions.zsl,
        "scores.generalised": predictions.generalised,
        "scores.best_seen": predictions.best_seen,
        "scores.best_unseen": predictions.best_unseen,
        "scores.lead": predictions.lead,
    }


def count_arrays(counts: Counts | None) -> dict[str, NDArray[Any]]:
    return {f"counts.{name}": array for name, array in counts._asdict().items()} if counts else {}


def _weights(labels: Indices, chosen: NDArray[np.bool_]) -> Floats:
    """Sample weights that sum to 1 over the chosen samples and count every class alike."""
    _, group, sizes = np.unique(labels[chosen], return_inverse=True, return_counts=True)
    weights = np.zeros(len(labels))
    weights[chosen] = 1 / (sizes[group] * len(sizes))
    return weights


def _area(predictions: Predictions, seen_weight: Floats, unseen_weight: Floats) -> float:
    """A growing bias moves samples to the seen side in the order of their lead."""
    _, step = np.unique(predictions.lead, return_inverse=True)
    gained = np.bincount(step, seen_weight * (predictions.best_seen == predictions.labels))
    lost = np.bincount(step, unseen_weight * (predictions.best_unseen == predictions.labels))
    seen, unseen = np.append(0, gained.cumsum()), lost.sum() - np.append(0, lost.cumsum())
    return float(np.trapezoid(unseen, seen))
