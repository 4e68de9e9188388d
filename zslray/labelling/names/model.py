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
        tensors, (unit, z) = self.tensors, directions(features, self.tensors["centre"])
        if "temperature" in tensors:
            logits = self._of_format_1(unit, z)
        else:
            white = normalize(z @ tensors["projection"])
            logits = self.before_pool(unit, z) + white @ tensors["means"].T + tensors["biases"]
        return Scores(logits, logits[:, self.schema.unseen])

    def before_pool(self, unit: Tensor, z: Tensor) -> Tensor:
        """The logits of the words, the attributes and the examples, for some `directions`."""
        tensors, logits = self.tensors, unit @ self.tensors["texts"].T
        if len(tensors["regression"]):
            logits += z @ tensors["weights"].T
        correction = Correction.among(tensors)
        return logits if correction is None else correction(logits, z)

    def unrefined(self, features: Tensor) -> Tensor | None:
        tensors = self.tensors
        return None if "temperature" in tensors else normalize(features) @ tensors["texts"].T

    def affinity(self, features: Tensor) -> Tensor:
        """Without the pool: strangers may well form a cluster of their own."""
        tensors, (unit, z) = self.tensors, directions(features, self.tensors["centre"])
        if "temperature" in tensors:
            return (unit @ tensors["texts"].T + tensors["offsets"]).amax(1)
        return self.before_pool(unit, z).amax(1)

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

    def _of_format_1(self, unit: Tensor, z: Tensor) -> Tensor:
        """Such a model has a `temperature`, and adds a stored gain near each example."""
        tensors = self.tensors
        logits = unit @ tensors["texts"].T + tensors["offsets"] + z @ tensors["weights"].T
        logits = (logits + tensors["biases"]) / tensors["temperature"]
        if "corrections" not in tensors:
            return logits
        gains = ((z @ tensors["examples"].T - 0.9) / 0.1).clamp(min=0) * tensors["corrections"]
        classes = tensors["example_labels"].expand(len(z), -1)
        return logits + torch.zeros_like(logits).scatter_reduce_(1, classes, gains, "amax")


def directions(features: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's direction from the origin, and its direction z from the pool's centre."""
    unit = normalize(features)
    return unit, normalize(unit - centre, eps=1e-3)


def parts(vectors: Tensor, schema: Schema, tensors: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Class vectors are text vectors, then attributes. Each attribute gets the same range."""
    (width,), scale = schema.feature_shape, schema.source.preprocessing["names"]["scale"]
    attributes = (vectors[:, width:] - tensors["attribute_centre"]) / tensors["attribute_range"]
    return scale * normalize(vectors[:, :width]), normalize(attributes)
