"""From a data set's features to the spaces that Bi-VAEGAN trains and classifies in."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.bivaegan.network import Layers
from zslray.methods.bivaegan.pretuning import pretuned
from zslray.methods.whitening import centred, whiten

CHUNK = 2048


def named(network: str, layers: Layers) -> dict[str, Tensor]:
    return {f"{network}.{part}": tensor for part, tensor in layers._asdict().items()}


@dataclass(frozen=True)
class Spaces:
    """The fitted maps, as the named tensors that a trainer's state and a model both hold."""

    config: BiVAEGANConfig
    tensors: dict[str, Tensor]

    def layers(self, network: str) -> Layers:
        return Layers(*(self.tensors[f"{network}.{part}"] for part in Layers._fields))

    def tuned(self, features: Tensor) -> Tensor:
        if not self.config.pretune:
            return features
        return torch.cat(
            [pretuned(part, self.layers("pretuner")) for part in features.split(CHUNK)]
        )

    def visual(self, features: Tensor) -> Tensor:
        """A data set's features, pre-tuned and whitened if so configured, at norm `radius`."""
        features = self.tuned(features)
        if self.config.whiten:
            features = whiten(features, self.tensors["centre"], self.tensors["projection"])
        return self.config.radius * normalize(features)

    def semantic(self, class_vectors: Tensor) -> Tensor:
        """A data set's class vectors, centred if so configured, at norm 1."""
        return centred(class_vectors, self.tensors["class_centre"])

    def generate(self, class_vectors: Tensor, random: torch.Generator) -> Tensor:
        """One visual sample for each row."""
        noise = torch.randn(class_vectors.shape, generator=random, device=random.device)
        return self.config.radius * normalize(self.layers("generator")(noise, class_vectors))

    def classified(self, visual: Tensor) -> Tensor:
        """Visual features in the classifier's `feature_space`."""
        if self.config.space == "visual":
            return visual
        regressor = self.layers("regressor")
        hidden = regressor.hidden(visual.to(regressor.first.dtype))
        if self.config.space == "hidden":
            return hidden.float()
        attributes = normalize(regressor.output(hidden).float())
        if self.config.space == "all":
            return torch.cat([visual, attributes, hidden], 1)
        return attributes
