"""From a model and held-out samples to its choices and its metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from zslray.calibration.counts import Counts
from zslray.data.dataset import Floats, Indices
from zslray.errors import TrainingError
from zslray.experiment.metrics import CHOICES, Scorer, class_weights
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

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """By the names under which a run stores them."""
        return {name: getattr(self, name) for name in (*CHOICES, "lead")}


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
    weights = class_weights(labels, labels >= predictions.seen_count)
    metrics = Scorer(labels, predictions.columns)(weights)
    return {name: round(value.item(), 10) for name, value in metrics.items()}


def score_arrays(predictions: Predictions) -> dict[str, NDArray[Any]]:
    """Each held-out sample's class and predictions, for per-class tables and confusion matrices."""
    arrays = {"labels": predictions.labels} | predictions.columns
    return {f"scores.{name}": array for name, array in arrays.items()}


def count_arrays(counts: Counts | None) -> dict[str, NDArray[Any]]:
    return {f"counts.{name}": array for name, array in counts._asdict().items()} if counts else {}
