"""What the VAE-GANs share: their losses, a critic D of the seen classes, and Du of the pool."""

import math
from typing import TypeVar

import torch
from torch import Tensor
from torch.linalg import vector_norm

from zslray.methods.generative.config import AdversarialConfig
from zslray.methods.generative.network import Critic, Penalty, Sizes
from zslray.methods.generative.pool import Pool
from zslray.methods.generative.trainer import Batch, GenerativeTrainer
from zslray.methods.task import slices

AdversarialConfigT = TypeVar("AdversarialConfigT", bound=AdversarialConfig)
PENALTY = 10.0


def regression_loss(predicted: Tensor, class_vectors: Tensor) -> Tensor:
    """L_R, a weighted L1 error: Σ|e|³ / ‖e‖₂."""
    error = predicted - class_vectors
    loss: Tensor = error.abs().pow(3).sum(1) / vector_norm(error, dim=1).clamp(min=1e-12)
    return loss.mean()


def divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """The latents' KL divergence from N(0, I), summed over the batch too."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2


def vae_loss(rebuilt: Tensor, features: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Squared reconstruction error, plus the KL divergence of the latent from N(0, I)."""
    return ((rebuilt - features).square().sum() + divergence(mean, log_variance)) / len(features)


class AdversarialTrainer(GenerativeTrainer[AdversarialConfigT]):
    def set_up(self) -> None:
        super().set_up()
        _, a, h, d = self.G.sizes
        self.pool, self.has_pool = self.make_pool(), len(self.task.pool) > 0
        self.D = self.add("critic", Critic, Sizes(d, a, h, 1))
        if self.has_pool:
            self.Du = self.add("pool_critic", Critic, Sizes(d, a * self.pool.conditional, h, 1))
        self.transductive = False
        """Whether this epoch uses the pool."""

    def make_pool(self) -> Pool:
        return Pool(self)

    def train_critics(self, radius: float | None) -> None:
        """`critic_updates` updates of D and Du, whose penalty is taken at this norm, if any."""
        count = self.config.critic_updates * self.config.batch_size
        seen, vectors = self.draw_seen(count)
        pool, unseen = self.pool.draw(count) if self.transductive else (seen[:0], vectors[:0])
        # G is fixed during the critics' updates, so one call makes all their samples.
        fake = self.generate(self.noise(count + len(pool)), torch.cat([vectors, unseen]))
        penalty = Penalty(PENALTY, radius, self.config.one_sided)
        self.losses.add("critic", self.criticise(self.D, seen, fake[:count], penalty, vectors))
        if self.transductive:
            given = self.pool.condition(unseen)
            distance = self.criticise(self.Du, pool, fake[count:], penalty, given)
            self.losses.add("pool_critic", distance)

    def criticise(
        self, critic: Critic, real: Tensor, fake: Tensor, penalty: Penalty, vectors: Tensor | None
    ) -> Tensor:
        """An update on each of `critic_updates` parts of the samples. Gives the last distance."""
        mix = torch.rand(len(real), 1, generator=self.random, device=self.device)
        for part in slices(len(real), len(real) // self.config.critic_updates):
            given = None if vectors is None else vectors[part]
            distance = critic.learn(real[part], fake[part], mix[part], penalty, given)
        return distance

    @classmethod
    def warmup_rounds(cls, config: AdversarialConfigT) -> int:
        return config.warmup_epochs if config.uses_pool else 0

    def draw_seen(self, count: int) -> Batch:
        features, vectors = super().draw_seen(count)
        if jitter := self.config.jitter:
            noise = torch.randn(vectors.shape, generator=self.random, device=self.device)
            vectors = vectors + jitter / math.sqrt(vectors.shape[1]) * noise
        return Batch(features, vectors)

    def begin_epoch(self, index: int) -> None:
        super().begin_epoch(index)
        if self.has_pool and index == 0:
            self.agree_on(self.pool.start(self))
        elif self.has_pool and index >= self.config.warmup_epochs:
            self.agree_on(self.pool.renew(self.live_model(), self.generator("pool", index)))
        self.transductive = self.has_pool and self.pool.is_ready(index)

    def embed(self) -> None:
        super().embed()
        self.fill(self.pool.samples, self.pool.imitated)

    def state(self) -> dict[str, Tensor]:
        return super().state() | self.pool.state()

    def prior(self) -> Tensor | None:
        return self.pool.shares() if self.has_pool else None
