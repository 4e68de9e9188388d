"""The protocol's metrics: per-class mean top-1 accuracy, in percent, and those made from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslray.data.dataset import Floats

METRICS = ("zsl", "unseen", "seen", "harmonic", "ausuc")
CHOICES = ("zsl", "generalised", "best_seen", "best_unseen")


def class_weights(labels: NDArray[Any], is_unseen: NDArray[np.bool_]) -> dict[str, Floats]:
    """[1, n] for `seen` and `unseen`, where there are any: they count its classes alike."""
    weights: dict[str, Floats] = {}
    for side, chosen in (("seen", ~is_unseen), ("unseen", is_unseen)):
        if chosen.any():
            _, group, sizes = np.unique(labels[chosen], return_inverse=True, return_counts=True)
            weights[side] = np.zeros((1, len(labels)))
            weights[side][0, chosen] = 1 / (sizes[group] * len(sizes))
    return weights


def best_on_test(scores: Mapping[str, float], earlier: Mapping[str, float]) -> dict[str, float]:
    """The `oracle/` metrics after a round, from its test scores and those logged `earlier`."""
    improves = scores.get("harmonic", 0) > earlier.get("oracle/harmonic", -1)
    best = {}
    for name, value in scores.items():
        best[f"oracle/{name}"] = max(value, earlier.get(f"oracle/{name}", 0.0))
        key = f"oracle/{name}_at_best_harmonic"
        if "harmonic" in scores and (improves or key in earlier):
            best[key] = value if improves else earlier[key]
    return best


class Scorer:
    """One run's metrics, under many weightings of its samples at once.

    `columns` has each sample's CHOICES, and the `lead` of its best unseen class's score over its
    best seen one's. A run that stored no lead has no `ausuc`.
    """

    def __init__(self, labels: Any, columns: Any) -> None:
        known = (name for name in CHOICES if name in columns)
        self.right = {name: 100.0 * np.asarray(columns[name] == labels) for name in known}
        self.order = None
        if "lead" in columns:
            self.order = np.argsort(lead := np.asarray(columns["lead"]), kind="stable")
            self.steps = np.unique(lead[self.order], return_index=True)[1]

    def __call__(self, weights: Mapping[str, Floats]) -> dict[str, Floats]:
        """Those of METRICS that the samples allow, each [k], from [k, n] weights for each side."""
        scores = {}
        if "unseen" in weights:
            scores["zsl"] = weights["unseen"] @ self.right["zsl"]
            scores["unseen"] = weights["unseen"] @ self.right["generalised"]
        if "seen" in weights:
            scores["seen"] = weights["seen"] @ self.right["generalised"]
        if len(weights) == 2:
            seen, unseen = scores["seen"], scores["unseen"]
            scores["harmonic"] = 2 * seen * unseen / np.maximum(seen + unseen, 1e-12)
            if self.order is not None:
                scores["ausuc"] = self._area(weights)
        return scores

    def _area(self, weights: Mapping[str, Floats]) -> Floats:
        """A growing bias moves samples to the seen side in the order of their lead."""
        hits = (weights[side] * self.right[f"best_{side}"] for side in ("seen", "unseen"))
        gained, lost = (np.add.reduceat(each[:, self.order], self.steps, 1) for each in hits)
        left = lost.sum(1, keepdims=True) - lost.cumsum(1) + lost / 2
        area: Floats = (gained * left).sum(1) / 100
        return area
