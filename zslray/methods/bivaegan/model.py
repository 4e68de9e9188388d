"""A trained Bi-VAEGAN: its maps, its generator, and a classifier for each of ZSL and GZSL."""

import torch
from torch import Tensor

from zslray.methods.bivaegan.classifier import Examples, Head, fit_head, synthesise
from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.bivaegan.spaces import Spaces
from zslray.methods.model import Model, Scores


def named_heads(everything: Head, unseen: Head) -> dict[str, Tensor]:
    heads = {"all": everything, "unseen": unseen}
    return {f"{n}.{part}": t for n, head in heads.items() for part, t in head._asdict().items()}


class BiVAEGANModel(Model[BiVAEGANConfig]):
    def forward(self, features: Tensor) -> Scores:
        spaces = Spaces(self.config, self.tensors)
        classified = spaces.classified(spaces.visual(features))
        return Scores(self._head("all")(classified), self._head("unseen")(classified))

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        """Fit the new classes' rows against generated samples of every class.

        The other rows stay as they are, and so do those classes' scores.
        """
        spaces, random = Spaces(self.config, self.tensors), torch.Generator(self.device)
        random.manual_seed(0)
        vectors = torch.cat([self.tensors["class_vectors"], spaces.semantic(class_vectors)])
        examples, seen_count = synthesise(spaces, vectors, random), self.schema.seen_count
        first = seen_count * self.config.synthesis_count
        unseen = Examples(examples.features[first:], examples.labels[first:] - seen_count)
        return {"class_vectors": vectors} | named_heads(
            fit_head(spaces, examples, vectors, random, self._head("all")),
            fit_head(spaces, unseen, vectors[seen_count:], random, self._head("unseen")),
        )

    def _head(self, among: str) -> Head:
        return Head(*(self.tensors[f"{among}.{part}"] for part in Head._fields))
