"""The model of `names`: the words' logits, what examples correct, and what the pool adds."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from zslray.calibration.pretrained import PretrainedModel
from zslray.labelling.names.config import NamesConfig
from zslray.methods.examples import Correction
from zslray.methods.model import Scores
from zslray.methods.schema import Schema

LEAST_GROUP = 5
"""Samples, for a note to mention their class."""


class NamesModel(PretrainedModel[NamesConfig]):
    def forward(self, features: Tensor) -> Scores:
        tensors = self.tensors
        if "temperature" in tensors:
            logits = self._as_released(features)
        else:
            white = normalize(offset(features, tensors) @ tensors["projection"])
            logits = self.before_pool(features) + white @ tensors["means"].T + tensors["biases"]
        return Scores(logits, logits[:, self.schema.unseen])

    def before_pool(self, features: Tensor) -> Tensor:
        tensors, logits = self.tensors, self.words(features)
        if len(tensors["regression"]):
            logits += offset(features, tensors) @ tensors["weights"].T
        correction = Correction.among(tensors)
        return logits if correction is None else correction(logits, offset(features, tensors))

    def words(self, features: Tensor) -> Tensor:
        return normalize(features) @ self.tensors["texts"].T

    def unrefined(self, features: Tensor) -> Tensor | None:
        return None if "temperature" in self.tensors else self.words(features)

    def affinity(self, features: Tensor) -> Tensor:
        """Without the pool: strangers may well form a cluster of their own."""
        if "temperature" in self.tensors:
            return (self.words(features) + self.tensors["offsets"]).amax(1)
        return self.before_pool(features).amax(1)

    def doubts(self, features: Tensor) -> list[str]:
        """Names the classes whose samples fit another class's words a third as well, or better."""
        if (words := self.unrefined(features)) is None or len(names := self.schema.classes) < 2:
            return []
        chosen, chances = self.forward(features).all.argmax(1).cpu(), words.cpu().softmax(1)
        classes, groups, sizes = chosen.unique(return_inverse=True, return_counts=True)
        sums = torch.zeros(len(classes), len(names)).index_add_(0, groups, chances)
        own = sums[range(len(sums)), classes]
        rival, rivals = sums.scatter(1, classes[:, None], 0).max(1)
        doubtful = (3 * rival > own) & (sizes >= min(LEAST_GROUP, len(features)))
        rows = [row for row in sizes.argsort(descending=True, stable=True) if doubtful[row]]
        pairs = list(dict.fromkeys(tuple(sorted([int(classes[r]), int(rivals[r])])) for r in rows))
        listed = ", ".join(f"{names[one]!r} from {names[other]!r}" for one, other in pairs[:3])
        more = f", and {len(pairs) - 3} more pairs" * (len(pairs) > 3)
        share = sizes[doubtful].sum() / len(features)
        note = (
            f"The words hardly tell {listed}{more}. That makes {share:.0%} of the samples "
            "doubtful. Describe those classes, or give examples of them."
        )
        return [note] if pairs else []

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        tensors, count = self.tensors, len(class_vectors)
        texts, attributes = parts(class_vectors, self.schema, tensors)
        added = {"texts": texts, "weights": attributes @ tensors["regression"]}
        changed = {name: torch.cat([tensors[name], rows]) for name, rows in added.items()}
        for name in tensors.keys() & {"means", "biases", "offsets"}:
            changed[name] = pad(tensors[name], (0, 0, 0, count)[-2 * tensors[name].ndim :])
        return changed

    def _as_released(self, features: Tensor) -> Tensor:
        """A model of format 1, in which an example's near copies gain a stored correction."""
        tensors, z = self.tensors, offset(features, self.tensors)
        logits = self.words(features) + tensors["offsets"] + z @ tensors["weights"].T
        logits = (logits + tensors["biases"]) / tensors["temperature"]
        if "corrections" not in tensors:
            return logits
        gains = ((z @ tensors["examples"].T - 0.9) / 0.1).clamp(min=0) * tensors["corrections"]
        classes = tensors["example_labels"].expand(len(z), -1)
        return logits + torch.zeros_like(logits).scatter_reduce_(1, classes, gains, "amax")


def offset(features: Tensor, tensors: Mapping[str, Tensor]) -> Tensor:
    """The direction in which each sample lies from the pool's centre."""
    return normalize(normalize(features) - tensors["centre"], eps=1e-3)


def parts(vectors: Tensor, schema: Schema, tensors: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Class vectors are text vectors, then attributes. Each attribute gets the same range."""
    (width,), scale = schema.feature_shape, schema.source.preprocessing["names"]["scale"]
    attributes = (vectors[:, width:] - tensors["attribute_centre"]) / tensors["attribute_range"]
    return scale * normalize(vectors[:, :width]), normalize(attributes)
