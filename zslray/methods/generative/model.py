"""A trained feature generator: its maps, its generator, and a classifier each for ZSL and GZSL."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.generative.classifier import CHUNK, Head, TrainingSet, fit_lda, fit_softmax
from zslray.methods.generative.config import GenerativeConfig
from zslray.methods.generative.network import Layers
from zslray.methods.model import Model, Scores
from zslray.methods.whitening import centred, whiten

GenerativeConfigT = TypeVar("GenerativeConfigT", bound=GenerativeConfig)


class GenerativeModel(Model[GenerativeConfigT]):
    """Features go from the data set through `tuned` and `visual` to `classified`."""

    def forward(self, features: Tensor) -> Scores:
        classified = self.classified(self.visual(features))
        return Scores(*(head(classified) for head in heads_among(self.tensors)))

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        """Fit the new classes' rows against generated samples of every class.

        The other rows stay as they are, and so do those classes' scores.
        """
        random, seen_count = torch.Generator(self.device).manual_seed(0), self.schema.seen_count
        added = centred(class_vectors, self.tensors["class_centre"])
        vectors = torch.cat([self.tensors["class_vectors"], added])
        examples, first = self.synthesise(vectors, random), seen_count * self.config.synthesis_count
        unseen = TrainingSet(examples.features[first:], examples.labels[first:] - seen_count)
        gzsl, zsl = heads_among(self.tensors)
        gzsl = self.fit_head(examples, vectors, random, gzsl)
        zsl = self.fit_head(unseen, vectors[seen_count:], random, zsl)
        return {"class_vectors": vectors} | _named(gzsl, zsl)

    def tuned(self, features: Tensor) -> Tensor:
        """A data set's features as they are before any whitening."""
        return features

    def visual(self, features: Tensor) -> Tensor:
        """A data set's features in the space that is generated."""
        return self.bounded(self.whitened(features))

    def whitened(self, features: Tensor) -> Tensor:
        features = self.tuned(features)
        if self.config.whiten:
            features = whiten(features, self.tensors["centre"], self.tensors["projection"])
        return features

    def bounded(self, outputs: Tensor) -> Tensor:
        """The generator's outputs, where `visual` puts real samples."""
        return self.config.radius * normalize(outputs)

    def classified(self, visual: Tensor) -> Tensor:
        """Visual features in the space that the classifier works in."""
        return visual

    def generate(self, class_vectors: Tensor, random: torch.Generator) -> Tensor:
        """One visual sample for each row."""
        shape = (len(class_vectors), self.tensors["generator.first"].shape[1])
        noise = torch.randn(shape, generator=random, device=random.device)
        return self.generated(noise, self.config.class_gain * class_vectors)

    def generated(self, noise: Tensor, condition: Tensor) -> Tensor:
        return self.bounded(Layers.among(self.tensors, "generator")(noise, condition))

    def synthesise(
        self, class_vectors: Tensor, random: torch.Generator, real: TrainingSet | None = None
    ) -> TrainingSet:
        """`synthesis_count` samples of each class, numbered from 0, then any `real` visual ones."""
        classes = torch.arange(len(class_vectors), device=random.device)
        labels = classes.repeat_interleave(self.config.synthesis_count)
        parts: Iterator[Tensor] = (
            self.generate(class_vectors[part], random) for part in labels.split(CHUNK)
        )
        if real is not None:
            parts, labels = chain(parts, real[0].split(CHUNK)), torch.cat([labels, real.labels])
        table, done = torch.empty(0), 0
        for part in map(self.classified, parts):
            if done == 0:
                table = part.new_empty(len(labels), part.shape[1], dtype=torch.bfloat16)
            table[done : (done := done + len(part))] = part
        return TrainingSet(table, labels)

    def fit_head(
        self,
        examples: TrainingSet,
        class_vectors: Tensor,
        random: torch.Generator,
        fixed: Head | None = None,
    ) -> Head:
        """A classifier with a row for each class vector. The first rows may be `fixed`."""
        if self.config.classifier == "lda":
            return fit_lda(examples, len(class_vectors), fixed)
        dtype = self.tensors["generator.first"].dtype
        return fit_softmax(examples, len(class_vectors), self.config, dtype, random, fixed)

    def fit_heads(self, seen: Tensor, labels: Tensor, random: torch.Generator) -> dict[str, Tensor]:
        """The GZSL classifier, on generated and real `seen` samples, and the ZSL one."""
        vectors, schema = self.tensors["class_vectors"], self.schema
        real = TrainingSet(seen, labels - schema.seen_count)
        features, labels, _ = self.synthesise(vectors[schema.unseen], random, real)
        weights = None
        if self.config.unseen_weight:
            weights = torch.ones_like(vectors[:, 0])
            weights[schema.unseen] = self.config.unseen_weight
        both = TrainingSet(features, labels + schema.seen_count, weights)
        generated = TrainingSet(features[: -len(seen)], labels[: -len(seen)])
        gzsl = self.fit_head(both, vectors, random)
        return _named(gzsl, self.fit_head(generated, vectors[schema.unseen], random))


def heads_among(tensors: Mapping[str, Tensor]) -> list[Head]:
    """The GZSL classifier and the ZSL one."""
    return [Head(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in ("all", "unseen")]


def _named(gzsl: Head, zsl: Head) -> dict[str, Tensor]:
    named = {"all.weight": gzsl.weight, "all.bias": gzsl.bias}
    return named | {"unseen.weight": zsl.weight, "unseen.bias": zsl.bias}
