"""f-Translator (Zhu, Xie, Liu and Elgammal, ICCV 2019): a generator with no encoder or critic.

Each training sample keeps its own latent z. A step alternates two things on
L = ‖x − g(a, z)‖² / 2σ² + ‖z‖² / 2: Langevin updates of a batch's latents, and an update of g.
"""

from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from zslray.methods.config import Recipes
from zslray.methods.generative.config import TINY, GenerativeConfig
from zslray.methods.generative.model import GenerativeModel
from zslray.methods.generative.trainer import GenerativeTrainer, Terms
from zslray.methods.trainer import OPTIMISER


class FTranslatorConfig(GenerativeConfig):
    epochs: PositiveInt = 5
    """Rounds of training; the generator soon fits the seen classes too well."""
    class_gain: PositiveFloat = 0.1
    """The norm at which it is given a class vector; a small one carries over to unseen classes."""
    components: NonNegativeInt = 256
    """Principal components kept after whitening; 0 keeps all."""
    classifier: Literal["softmax", "lda"] = "lda"
    """Linear discriminant analysis, or the paper's softmax regression."""
    latent_size: PositiveInt = 10
    """The size of a sample's latent z."""
    sigma: PositiveFloat = 0.3
    """σ, the standard deviation of a feature around the generator's output."""
    langevin_steps: PositiveInt = 5
    """Updates of a batch's latents for each update of the generator."""
    langevin_size: PositiveFloat = 0.1
    """s, the size of those updates."""


class FTranslatorModel(GenerativeModel[FTranslatorConfig]):
    def generate(self, class_vectors: Tensor, random: torch.Generator) -> Tensor:
        """g(a, z) + σ·noise. Without the noise, no real sample would look like a generated one."""
        means = super().generate(class_vectors, random)
        noise = torch.randn(means.shape, generator=random, device=random.device)
        return self.bounded(means + self.config.sigma * noise)


class FTranslator(GenerativeTrainer[FTranslatorConfig]):
    """A feature generator trained by alternating back-propagation: composition's cost baseline."""

    config_type = FTranslatorConfig
    model_type = FTranslatorModel
    recipes: ClassVar[Recipes] = {
        "cub-cpu": {},
        "tiny": TINY
        | {"epoch_steps": 20, "class_gain": 1.0, "langevin_steps": 2, "classifier_steps": 20},
    }

    def set_up(self) -> None:
        super().set_up()
        self.latents = self.noise(len(self.seen))
        # Each worker infers the latents of its own samples, and shares them after the epoch.
        rows = torch.arange(len(self.seen), device=self.device)
        self._own = rows[self.workers.rank :: self.workers.count]

    def step(self, number: int) -> None:
        self.graphs(self.alternate)

    def alternate(self) -> None:
        # Without replacement, so that no latent is written twice.
        keys = torch.rand(len(self._own), generator=self.random, device=self.device)
        rows = self._own[keys.topk(min(self.config.batch_size, len(keys))).indices]
        features, vectors = self.seen[rows], self.class_vectors[self.labels[rows]]
        latents = self.latents[rows] = self.infer(self.latents[rows], features, vectors)
        self.minimise(lambda: self.terms(latents, features, vectors), self.G)

    def terms(self, latents: Tensor, features: Tensor, class_vectors: Tensor) -> Terms:
        """L, averaged over the batch."""
        error = self.generate(latents, class_vectors) - features
        return {
            "reconstruction": (1 / (2 * self.config.sigma**2), error.square().sum(1).mean()),
            "latent": (1 / 2, latents.square().sum(1).mean()),
        }

    def infer(self, latents: Tensor, features: Tensor, class_vectors: Tensor) -> Tensor:
        """Langevin dynamics: z ← z − (s² / 2)·∂L/∂z + s·noise."""
        size = self.config.langevin_size
        for _ in range(self.config.langevin_steps):
            terms = self.terms(latents.requires_grad_(), features, class_vectors).values()
            energy = len(latents) * torch.stack([weight * term for weight, term in terms]).sum()
            (slope,) = torch.autograd.grad(energy, latents)
            latents = latents.detach() - size**2 / 2 * slope + size * self.noise(len(latents))
        return latents

    def train_round(self, index: int) -> dict[str, float]:
        losses = super().train_round(index)
        if self.workers.count > 1:
            shared = torch.zeros_like(self.latents)
            shared[self._own] = self.workers.count * self.latents[self._own]
            self.workers.average(shared)
            self.latents.copy_(shared)
        return losses

    def state(self) -> dict[str, Tensor]:
        return super().state() | {f"{OPTIMISER}latents": self.latents}
