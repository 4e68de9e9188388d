"""What the VAE-GANs share: a critic D of the seen classes, and a critic Du of the pool."""

import math
from typing import TypeVar

import torch
from torch import Tensor

from zslray.methods.generative.config import AdversarialConfig
from zslray.methods.generative.critic import Critic, Penalty
from zslray.methods.generative.pool import Pool
from zslray.methods.generative.sifting import Sifted, sift
from zslray.methods.generative.trainer import GenerativeTrainer

AdversarialConfigT = TypeVar("AdversarialConfigT", bound=AdversarialConfig)
PENALTY = 10.0


class AdversarialTrainer(GenerativeTrainer[AdversarialConfigT]):
    def set_up(self) -> None:
        super().set_up()
        _, a, _, d = self.G.sizes
        self.sifted = self.sift_pool()
        samples = self.seen.new_empty(len(self.sifted.samples), d)
        kind = self.pool_type()
        self.pool = kind(self.config, samples, self.class_vectors, self.sifted.prior, self.random)
        self.has_pool = len(self.task.pool) > 0
        self.maps |= self.pool.kept
        self.D = self.add("critic", Critic, d, a, 1)
        if self.has_pool:
            self.Du = self.add("pool_critic", Critic, d, a if self.pool.conditional else 0, 1)
        # Whether this epoch uses the pool.
        self.transductive = False

    def sift_pool(self) -> Sifted:
        return sift(self.task, self.config, self.device)

    def pool_type(self) -> type[Pool]:
        return Pool

    def train_critics(self, radius: float | None) -> None:
        """`critic_updates` updates of D and Du, whose penalty is taken at this norm, if any."""
        count = self.config.critic_updates * self.config.batch_size
        seen, vectors = self.draw_seen(count)
        pool, unseen = self.pool.draw(count) if self.transductive else (seen[:0], vectors[:0])
        # G is fixed during the critics' updates, so one call makes all their samples.
        fake = self.generate(self.noise(count + len(pool)), torch.cat([vectors, unseen]))
        penalty = Penalty(PENALTY, radius, self.config.one_sided)
        self.criticise("critic", self.D, seen, fake[:count], penalty, vectors)
        if self.transductive:
            given = self.pool.condition(unseen)
            self.criticise("pool_critic", self.Du, pool, fake[count:], penalty, given)

    def criticise(
        self,
        name: str,
        critic: Critic,
        real: Tensor,
        fake: Tensor,
        penalty: Penalty,
        class_vectors: Tensor | None = None,
    ) -> None:
        """Update a critic once on each of `critic_updates` equal parts of the samples."""
        size = len(real) // self.config.critic_updates
        mix = torch.rand(len(real), 1, generator=self.random, device=self.device)
        for start in range(0, len(real), size):
            part = slice(start, start + size)
            given = None if class_vectors is None else class_vectors[part]
            distance = critic.learn(real[part], fake[part], mix[part], penalty, given)
        self.losses.add(name, distance)

    @classmethod
    def warmup_rounds(cls, config: AdversarialConfigT) -> int:
        return config.warmup_epochs if config.uses_pool else 0

    def draw_seen(self, count: int) -> tuple[Tensor, Tensor]:
        features, vectors = super().draw_seen(count)
        if jitter := self.config.jitter:
            noise = torch.randn(vectors.shape, generator=self.random, device=self.device)
            vectors = vectors + jitter / math.sqrt(vectors.shape[1]) * noise
        return features, vectors

    def begin_epoch(self, index: int) -> None:
        super().begin_epoch(index)
        if self.has_pool and index == 0:
            self.agree_on(self.pool.start(self.task, self.seen, self.class_vectors))
        elif self.has_pool and index >= self.config.warmup_epochs:
            self.agree_on(self.pool.renew(self.live_model(), self.generator("pool", index)))
        self.transductive = self.has_pool and self.pool.is_ready(index)

    def embed(self) -> None:
        super().embed()
        self.fill(self.pool.samples, self.sifted.samples)

    def state(self) -> dict[str, Tensor]:
        return super().state() | self.pool.state()

    def prior(self) -> Tensor | None:
        return self.sifted.whole(self.pool.prior) if self.has_pool else None
