"""A trained Bi-VAEGAN, which may pre-tune its features and classify in the regressor's spaces."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.bivaegan.guidance import GUIDE, guide_among, guided, spreading
from zslray.methods.generative.classifier import CHUNK, Head, TrainingSet
from zslray.methods.generative.model import GenerativeModel, heads_among
from zslray.methods.generative.network import Layers
from zslray.methods.model import Scores

COSINE_SCALE = 20.0
PROBES = 256


class BiVAEGANModel(GenerativeModel[BiVAEGANConfig]):
    def tuned(self, features: Tensor) -> Tensor:
        if not self.config.pretune:
            return features
        encoder = Layers.among(self.tensors, "pretuner")
        return torch.cat([encoder(normalize(part)).relu() for part in features.split(CHUNK)])

    def classified(self, visual: Tensor) -> Tensor:
        if self.config.space == "visual":
            return visual
        regressor = Layers.among(self.tensors, "regressor")
        hidden = regressor.hidden(visual.to(regressor.first.dtype))
        if self.config.space == "hidden":
            return hidden.float()
        attributes = normalize(regressor.output(hidden).float())
        if self.config.space == "all":
            return torch.cat([visual, attributes, hidden], 1)
        return attributes

    def forward(self, features: Tensor) -> Scores:
        scores = super().forward(features)
        if (guide := guide_among(self.tensors)) is None:
            return scores
        visual, weight = self.visual(features), self.config.guide_weight
        spread = map(torch.mul, self.tensors["spreading"], scores)
        return Scores(*(guided(guide, visual, logits, weight) for logits in spread))

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        changed = super().extend(class_vectors)
        if guide := guide_among(self.tensors):
            changed |= guide.extended(changed["class_vectors"][-len(class_vectors) :]).named(GUIDE)
        return changed

    def fit_heads(self, seen: Tensor, labels: Tensor, random: torch.Generator) -> dict[str, Tensor]:
        heads = super().fit_heads(seen, labels, random)
        if guide_among(self.tensors):
            vectors = self.tensors["class_vectors"][self.schema.unseen]
            probes = self.generate(vectors[torch.arange(PROBES) % len(vectors)], random)
            made = self.classified(probes)
            heads["spreading"] = torch.stack([spreading(head(made)) for head in heads_among(heads)])
        return heads

    def fit_head(
        self,
        examples: TrainingSet,
        class_vectors: Tensor,
        random: torch.Generator,
        fixed: Head | None = None,
    ) -> Head:
        if self.config.space != "regressor":
            return super().fit_head(examples, class_vectors, random, fixed)
        bias = class_vectors.new_zeros(len(class_vectors))
        if fixed is not None:
            bias[: len(fixed.bias)] = fixed.bias
        return Head(COSINE_SCALE * class_vectors, bias)
