"""TF-VAEGAN (Narayan, Gupta, Khan, Snoek and Shao, ECCV 2020): f-VAEGAN with a decoder's feedback.

R decodes class vectors from features, through a hidden layer h. With g the generator's hidden
layer, a first sample x̃₀ = out(g) is improved to x̃ = out(g + δ·F(h(x̃₀))). The classifier reads
[x, R(x), h(x)].
"""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.config import Recipes
from zslray.methods.fvaegan import FVAEGAN, FVAEGANConfig, FVAEGANModel
from zslray.methods.generative.adversarial import regression_loss
from zslray.methods.generative.network import Layers, Network, Sizes
from zslray.methods.generative.trainer import Terms


class TFVAEGANConfig(FVAEGANConfig):
    epochs: PositiveInt = 16
    """Rounds of training, every second one with feedback."""
    radius: PositiveFloat = 16.0
    """r, as in f-vaegan. A large one weighs x above R(x) and h(x) in the classifier."""
    gamma: NonNegativeFloat = 0.015
    """γ, the weight of the seen classes' critic, whose values grow with r."""
    pool_gamma: NonNegativeFloat = 0.05
    """The weight of the pool's critic."""
    beta: NonNegativeFloat = 0.1
    """β, the weight of the decoder's error on generated samples."""
    delta: NonNegativeFloat = 1.0
    """δ, the strength of the feedback in training."""
    synthesis_delta: NonNegativeFloat = 1.0
    """δ in the samples that the classifier is fitted on."""
    decoder_rate: PositiveFloat = 1e-3
    """R's learning rate."""
    feedback_rate: PositiveFloat = 1e-4
    """F's learning rate."""


class TFVAEGANModel(FVAEGANModel[TFVAEGANConfig]):
    def generated(self, noise: Tensor, condition: Tensor) -> Tensor:
        G, R, F = (Layers.among(self.tensors, name) for name in TFVAEGAN.model_networks)
        first = self.bounded(G(noise, condition)).to(R.first.dtype)
        return self.bounded(G(noise, condition, self.config.synthesis_delta * F(R.hidden(first))))

    def classified(self, visual: Tensor) -> Tensor:
        decoder = Layers.among(self.tensors, "decoder")
        hidden = decoder.hidden(visual.to(decoder.first.dtype))
        return torch.cat([visual, normalize(decoder.output(hidden).float()), hidden], 1)


def _paper(name: str, rate: float, beta: float, deltas: tuple[float, float]) -> dict[str, object]:
    """The paper's epoch passes over the data twice, and so is two of ours."""
    shared = FVAEGAN.recipes[name]
    own = {"feedback_rate": rate, "beta": beta, "delta": deltas[0], "synthesis_delta": deltas[1]}
    return {**shared, **own, "decoder_rate": 1e-4, "epochs": 2 * shared["epochs"]}


class TFVAEGAN(FVAEGAN[TFVAEGANConfig]):
    """f-VAEGAN with a decoder of class vectors, which corrects the generator and helps classify."""

    config_type = TFVAEGANConfig
    model_type = TFVAEGANModel
    model_networks = ("generator", "decoder", "feedback")
    refit_settings = FVAEGAN.refit_settings | {"synthesis_delta"}
    recipes: ClassVar[Recipes] = {
        **FVAEGAN.recipes,
        "awa2": _paper("awa2", 1e-4, 0.1, (0.01, 0.01)),
        "cub": _paper("cub", 1e-5, 0.01, (1.0, 1.0)),
        "sun": _paper("sun", 1e-4, 0.01, (0.1, 0.01)),
    }

    def set_up(self) -> None:
        super().set_up()
        _, a, h, d = self.G.sizes
        self.R = self.add("decoder", Network, Sizes(d, 0, h, a))
        self.F = self.add("feedback", Network, Sizes(h, 0, h, h))
        self.R.optimiser.rate = self.config.decoder_rate
        self.F.optimiser.rate = self.config.feedback_rate
        self.feeds_back = False

    def begin_epoch(self, index: int) -> None:
        super().begin_epoch(index)
        self.feeds_back = index % 2 == 1

    def step(self, number: int) -> None:
        self.graphs(self.alternate, self.transductive, self.feeds_back)

    def alternate(self) -> None:
        for _ in range(self.config.critic_updates):
            self.minimise(self.decoder_terms, self.R)
        super().alternate()

    def decoder_terms(self) -> Terms:
        features, vectors = self.draw_seen(self.config.batch_size)
        return {"decoder": (1, regression_loss(normalize(self.R(features)), vectors))}

    def learners(self) -> list[Network]:
        return super().learners() + [self.F] * self.feeds_back

    def generate(self, latents: Tensor, class_vectors: Tensor) -> Tensor:
        if not self.feeds_back:
            return super().generate(latents, class_vectors)
        with torch.no_grad():
            hidden = self.R.hidden(super().generate(latents, class_vectors))
        return self.bounded(self.G(latents, class_vectors, self.config.delta * self.F(hidden)))

    def terms(self, features: Tensor, vectors: Tensor) -> tuple[Terms, Tensor]:
        terms, rebuilt = super().terms(features, vectors)
        terms["cycle"] = self.config.beta, regression_loss(normalize(self.R(rebuilt)), vectors)
        return terms, rebuilt
