"""Bi-VAEGAN's six networks and its two levels of training.

Nothing here reads a value back from the device, so a step can be captured as a CUDA graph.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.config import BiVAEGANConfig
from zslray.methods.bivaegan.critic import Penalty, critic_gradient
from zslray.methods.bivaegan.network import Network, Sizes
from zslray.methods.bivaegan.objective import regression_loss, vae_loss
from zslray.methods.graphs import replayed
from zslray.methods.losses import Losses
from zslray.methods.precision import product_dtype
from zslray.methods.workers import Workers

LEVEL_ONE_EVERY = 5
REGRESSOR_UPDATES = 5
PENALTY = 10.0
ATTRIBUTE_PENALTY = 0.1
ATTRIBUTE_CRITIC_WIDTH = 100


@dataclass(frozen=True)
class Material:
    """What batches are drawn from. The tensors are updated in place, never replaced."""

    seen: Tensor
    """[n, d] at norm `radius`"""
    labels: Tensor
    pool: Tensor
    """[m, d] at norm `radius`"""
    class_vectors: Tensor
    """[classes, a] at norm 1"""
    prior: Tensor
    """The shares of the classes that the pool may hold, which are the last ones."""
    assignments: Tensor
    """[m, len(prior)] each pool sample's chance of each such class; no rows unless `guided`."""


class Levels:
    """A level's `transductive` says whether it uses the pool, which it doesn't while warming up."""

    # The plain version, in plain.py, swaps these two.
    network_type = Network
    critic_gradient = staticmethod(critic_gradient)

    def __init__(
        self, config: BiVAEGANConfig, material: Material, workers: Workers, random: torch.Generator
    ) -> None:
        self.config, self.material, self.random = config, material, random
        self.device = random.device
        self.dtype = product_dtype(config.precision, self.device)
        d, a, hidden = material.seen.shape[1], material.class_vectors.shape[1], config.hidden
        full, pooled = config.variant != "simple-gan", len(material.pool) > 0
        needed = {
            "generator": (True, Sizes(a, a, hidden, d)),
            "critic": (True, Sizes(d, a, hidden, 1)),
            "pool_critic": (pooled, Sizes(d, a if config.guided else 0, hidden, 1)),
            "encoder": (full, Sizes(d, a, hidden, 2 * a)),
            "regressor": (full, Sizes(d, 0, hidden, a)),
            "attribute_critic": (full and pooled, Sizes(a, 0, ATTRIBUTE_CRITIC_WIDTH, 1)),
        }
        self.networks = {
            name: self.network_type(sizes, config.learning_rate, self.dtype, workers, random)
            for name, (wanted, sizes) in needed.items()
            if wanted
        }
        self.losses = Losses()
        self._calls = {
            transductive: [
                replayed(partial(level, transductive), random, workers, config.cuda_graphs)
                for level in (self.level_one, self.level_two)
            ]
            for transductive in (False, True)
        }

    def step(self, number: int, transductive: bool) -> None:
        level_one, level_two = self._calls[transductive]
        if number % LEVEL_ONE_EVERY == 0:
            level_one()
        level_two()

    def level_one(self, transductive: bool) -> None:
        """Train R on L_R(seen) + λ·WGAN(Da)."""
        if "regressor" not in self.networks:
            return
        config, regressor, size = self.config, self.networks["regressor"], self.config.batch_size
        if transductive:
            count = config.critic_updates * size
            seen, vectors = self.draw_seen(count)
            pool, pool_vectors = self.draw_pool(count)
            real = torch.stack([vectors, pool_vectors], 1).flatten(0, 1)
            features = torch.stack([seen, pool], 1).flatten(0, 1)
            fake = normalize(regressor.layers(features))
            self._train_critic(
                "attribute_critic", real, fake, Penalty(ATTRIBUTE_PENALTY, 1.0, config.one_sided)
            )

        for _ in range(REGRESSOR_UPDATES):
            features, vectors = self.draw_seen(size)
            if transductive:
                features = torch.cat([features, self.draw_pool(size)[0]])
            predicted = normalize(regressor.learning(features))
            loss = self.losses.add("regressor", regression_loss(predicted[:size], vectors))
            if transductive:
                judged = self.networks["attribute_critic"].layers(predicted)
                loss = loss - config.lambda_ * judged.sum() / size
            loss.backward()
            regressor.optimiser.step()

    def level_two(self, transductive: bool) -> None:
        """Train D and Du, then E and G."""
        config, count = self.config, self.config.critic_updates * self.config.batch_size
        seen, vectors = self.draw_seen(count)
        wanted = vectors
        if transductive:
            pool, pool_vectors = self.draw_pool(count)
            wanted = torch.cat([vectors, pool_vectors])
        # G is fixed during the critics' updates, so one call makes all their samples.
        fake = self._sphere(self.networks["generator"].layers(self.noise(len(wanted)), wanted))
        penalty = Penalty(PENALTY, config.radius, config.one_sided)
        self._train_critic("critic", seen, fake[:count], penalty, vectors)
        if transductive:
            given = pool_vectors if config.guided else None
            self._train_critic("pool_critic", pool, fake[count:], penalty, given)
        self._train_generator(transductive)

    def _train_generator(self, transductive: bool) -> None:
        """VAE(seen) + α·WGAN(D) + β·L_R(unseen) + γ·WGAN(Du), with one pass through G."""
        config, networks, size = self.config, self.networks, self.config.batch_size
        seen, vectors = self.draw_seen(size)
        latents, wanted = [self.noise(size)], [vectors]
        if transductive:
            latents.append(self.noise(size))
            wanted.append(self.draw_classes(size, self.material.prior))
        if "encoder" in networks:
            real, given = seen, vectors
            if transductive and config.guided:
                pool, assigned = self.draw_pool(size // 2)
                real = torch.cat([seen[len(pool) :], pool])
                given = torch.cat([vectors[len(pool) :], assigned])
            mean, log_variance = networks["encoder"].learning(real, given).chunk(2, dim=1)
            latents.append(mean + self.noise(size) * (log_variance / 2).exp())
            wanted.append(given)
        outputs = networks["generator"].learning(torch.cat(latents), torch.cat(wanted))
        made = self._sphere(outputs).split(size)

        loss = -config.alpha * networks["critic"].layers(made[0], vectors).mean()
        if transductive:
            judged = networks["pool_critic"].layers(made[1], wanted[1] if config.guided else None)
            loss = loss - config.gamma * judged.mean()
        if transductive and "regressor" in networks:
            regressed = normalize(networks["regressor"].layers(made[1]))
            loss = loss + config.beta * self.losses.add(
                "cycle", regression_loss(regressed, wanted[1])
            )
        if "encoder" in networks:
            loss = loss + self.losses.add("vae", vae_loss(made[-1], real, mean, log_variance))
        self.losses.add("generator", loss).backward()
        for name in ("generator", "encoder"):
            if name in networks:
                networks[name].optimiser.step()

    def _train_critic(
        self,
        name: str,
        real: Tensor,
        fake: Tensor,
        penalty: Penalty,
        conditions: Tensor | None = None,
    ) -> None:
        """Update a critic once on each of `critic_updates` equal parts of the samples."""
        critic, size = self.networks[name], len(real) // self.config.critic_updates
        mix = self.uniform(len(real))[:, None]
        conditions = None if conditions is None else conditions.to(self.dtype)
        for start in range(0, len(real), size):
            part = slice(start, start + size)
            given = None if conditions is None else conditions[part]
            distance = self.critic_gradient(
                critic, real[part], fake[part], mix[part], penalty, given
            )
            critic.optimiser.step()
        self.losses.add(name, distance)

    def draw_seen(self, count: int) -> tuple[Tensor, Tensor]:
        """Seen samples, and their classes' vectors."""
        rows = self._rows(self.material.seen, count)
        return self.material.seen[rows], self.material.class_vectors[self.material.labels[rows]]

    def draw_pool(self, count: int) -> tuple[Tensor, Tensor]:
        """Pool samples, and class vectors drawn by their assignments, or else by the prior."""
        rows = self._rows(self.material.pool, count)
        shares = self.material.assignments[rows] if self.config.guided else self.material.prior
        return self.material.pool[rows], self.draw_classes(count, shares)

    def draw_classes(self, count: int, shares: Tensor) -> Tensor:
        """The vectors of the pool's classes, drawn by one row of shares or by a row for each."""
        drawn = (shares.cumsum(-1)[..., :-1] <= self.uniform(count)[:, None]).sum(1)
        return self.material.class_vectors[-shares.shape[-1] :][drawn]

    def noise(self, count: int) -> Tensor:
        width = self.material.class_vectors.shape[1]
        return torch.randn(count, width, generator=self.random, device=self.device)

    def uniform(self, count: int) -> Tensor:
        return torch.rand(count, generator=self.random, device=self.device)

    def _rows(self, table: Tensor, count: int) -> Tensor:
        return torch.randint(len(table), (count,), generator=self.random, device=self.device)

    def _sphere(self, features: Tensor) -> Tensor:
        return self.config.radius * normalize(features)
