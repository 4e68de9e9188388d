"""DAZLE's attention model, without ever building an attribute's feature.

The score e_a = v_aᵀ W_e h_a is linear in h_a = Σ_r α_ar f_r, so e_a = Σ_r α_ar (v_aᵀ W_e f_r).
The products of the regions with V·W_α and with V·W_e then give all that is needed.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import Floats
from zslray.errors import InputError, unknown
from zslray.methods.composition.config import AttentionConfig
from zslray.methods.model import Model, Scores
from zslray.methods.products import linear

AttentionConfigT = TypeVar("AttentionConfigT", bound=AttentionConfig)
MAPS = ("attention_map", "score_map", "gate_map")
"""W_α, W_e and, for DAZLE, W_g; each is [embedding, d], or [embedding, components]."""


class Attended(NamedTuple):
    """Every tensor is [n, regions, attributes]."""

    attention: Tensor
    """α, which sums to 1 over the regions."""
    evidence: Tensor
    """v_aᵀ W_e f_r"""
    gate: Tensor | None = None

    def scores(self) -> Tensor:
        """e, [n, attributes]."""
        scores = (self.attention * self.evidence).sum(1)
        if self.gate is None:
            return scores
        return scores * (self.attention * self.gate).sum(1).sigmoid()

    def donated_scores(self) -> Tensor:
        """The same values with h held constant, so that no gradient reaches the attention."""
        return (self.attention.detach() * self.evidence).sum(1)


def attend(regions: Tensor, weights: Mapping[str, Tensor], config: AttentionConfig) -> Attended:
    """Attend to [n, r, d] regions of norm 1. Products are taken in the regions' format."""
    if "projection" in weights:
        regions = linear(regions, weights["projection"].to(regions.dtype))
    embeddings = weights["embeddings"]
    embeddings = (normalize(embeddings) if config.unit_embeddings else embeddings).to(regions.dtype)
    maps = (weights[name].to(regions.dtype) for name in MAPS if name in weights)
    logits, *others = (_bilinear(regions, embeddings, matrix).float() for matrix in maps)
    return Attended(logits.softmax(1), *others)


def _bilinear(regions: Tensor, embeddings: Tensor, matrix: Tensor) -> Tensor:
    """v_aᵀ W f_r for every attribute and region, multiplied in the cheaper order."""
    (a, e), d = embeddings.shape, matrix.shape[1]
    # With W frozen, W·f needs no backward product of the regions' size.
    if embeddings.requires_grad and not matrix.requires_grad and e * (d + 2 * a) < 2 * a * d:
        return linear(linear(regions, matrix), embeddings)
    return linear(regions, embeddings @ matrix)


def unit_class_vectors(class_vectors: Tensor, config: AttentionConfig) -> Tensor:
    """z, at norm 1."""
    return normalize(class_vectors.relu() if config.clip_attributes else class_vectors)


class Explanation(NamedTuple):
    contributions: Floats
    """[n, attributes] each attribute's part in the class's lead over the average class."""
    attention: Floats
    """[n, attributes, regions] where the model looked for each attribute."""


class AttentionModel(Model[AttentionConfigT]):
    """It can say why it chose a class, for `predict --explain` and a run's figure."""

    def forward(self, features: Tensor) -> Scores:
        scores = self._attend(features).scores() @ self.tensors["class_vectors"].T
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        added = unit_class_vectors(class_vectors, self.config)
        return {"class_vectors": torch.cat([self.tensors["class_vectors"], added])}

    @property
    def class_vectors(self) -> Floats:
        """[classes, attributes], as the explanations weigh them."""
        return self.tensors["class_vectors"].cpu().numpy()

    def explain(self, features: ArrayLike, classes: Sequence[str]) -> Explanation:
        """What speaks for and against one named class for each sample."""
        regions = self._checked(features)
        if len(classes) != len(regions):
            raise InputError(f"Name one class for each sample: {len(classes)} for {len(regions)}.")
        positions = {name: position for position, name in enumerate(self.schema.classes)}
        for name in classes:
            if name not in positions:
                raise unknown("class", name, positions)
        vectors = self.tensors["class_vectors"]
        lead = vectors[[positions[name] for name in classes]] - vectors.mean(0)
        attended = self._attend(torch.tensor(regions, device=self.device).float())
        contributions, attention = attended.scores() * lead, attended.attention.transpose(1, 2)
        return Explanation(contributions.cpu().numpy(), attention.cpu().numpy())

    def _attend(self, regions: Tensor) -> Attended:
        return attend(normalize(regions, dim=2), self.tensors, self.config)
