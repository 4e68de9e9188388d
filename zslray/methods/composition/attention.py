"""DAZLE's attention, without ever building an attribute's feature.

The score e_a = v_aᵀ W_e h_a is linear in h_a = Σ_r α_ar f_r, so e_a = Σ_r α_ar (v_aᵀ W_e f_r).
One product of the regions with the stacked matrix [V·W_α; V·W_e] then gives all that is needed.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

from zslray.methods.composition.config import AttentionConfig

MAPS = ("attention_map", "score_map", "gate_map")
"""W_α, W_e and, for DAZLE, W_g; each is [embedding, d]."""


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
    embeddings = weights["embeddings"]
    embeddings = (normalize(embeddings) if config.unit_embeddings else embeddings).to(regions.dtype)
    maps = [embeddings @ weights[name].to(regions.dtype) for name in MAPS if name in weights]
    logits, *others = linear(regions, torch.cat(maps)).split(len(embeddings), dim=2)
    return Attended(logits.float().softmax(1), *(other.float() for other in others))


def unit_class_vectors(class_vectors: Tensor, config: AttentionConfig) -> Tensor:
    """z, at norm 1."""
    return normalize(class_vectors.relu() if config.clip_attributes else class_vectors)
