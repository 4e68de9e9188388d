"""f-VAEGAN (Xian, Sharma, Schiele and Akata, CVPR 2019): a VAE whose decoder is a GAN's generator.

E and G minimise V − γ·[D(G(z, a), a) + D(G(z₀, a), a)], where V is the VAE's loss, z is E's latent
and z₀ is noise. With a pool they also fool Du, the paper's D2.
"""

from typing import ClassVar, Literal, TypeVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from zslray.methods.config import Recipes
from zslray.methods.generative.adversarial import AdversarialTrainer, divergence
from zslray.methods.generative.config import TINY, AdversarialConfig
from zslray.methods.generative.model import GenerativeModel
from zslray.methods.generative.network import Network, Sizes
from zslray.methods.generative.trainer import Terms


class FVAEGANConfig(AdversarialConfig):
    latent_size: NonNegativeInt = 160
    """The size of z, which needs as many dimensions as the features; 0 is a class vector's."""
    jitter: NonNegativeFloat = 0.3
    """The expected norm of noise on seen samples' class vectors, which G then can't memorise."""
    radius: PositiveFloat = 1.0
    """r: a feature's range in training becomes [0, r]; whitened ones' common range, ±r / 2."""
    components: NonNegativeInt = 128
    """Principal components kept after whitening; 0 keeps all."""
    critic_updates: PositiveInt = 3
    """Critic updates for each generator update."""
    gamma: NonNegativeFloat = 0.2
    """γ, the weight of the seen classes' critic."""
    pool_gamma: NonNegativeFloat = 0.5
    """The weight of the pool's critic."""
    classifier: Literal["softmax", "lda"] = "lda"
    """Linear discriminant analysis, or the paper's softmax regression."""


ConfigT = TypeVar("ConfigT", bound=FVAEGANConfig)
_SHORT = {"epoch_steps": 20, "warmup_epochs": 1, "critic_updates": 2}


class FVAEGANModel(GenerativeModel[ConfigT]):
    def visual(self, features: Tensor) -> Tensor:
        return self._boxed((self.whitened(features) - self.tensors["low"]) / self.tensors["span"])

    def bounded(self, outputs: Tensor) -> Tensor:
        return self._boxed(outputs.sigmoid())

    def _boxed(self, shares: Tensor) -> Tensor:
        return self.config.radius * (shares - self.config.whiten / 2)


def paper_recipe(epochs: int, rate: float, gamma: float, count: int) -> dict[str, object]:
    """TF-VAEGAN's published settings, which serve both methods."""
    sizes = {"epochs": epochs, "epoch_steps": 0, "hidden": 4096, "latent_size": 0}
    plain = {"whiten": False, "jitter": 0.0, "one_sided": False, "radius": 1.0, "class_gain": 1.0}
    weights = {"learning_rate": rate, "gamma": gamma, "pool_gamma": gamma, "unseen_weight": 0.0}
    head = {"classifier": "softmax", "synthesis_count": count, "classifier_batch": count}
    steps = {"critic_updates": 5, "classifier_steps": 1250, "eval_every": 10}
    protocol = {"pool": "unseen", "prior": "uniform", "margin": 0.0}
    return {**protocol, **sizes, **plain, **weights, **head, **steps}


class FVAEGAN(AdversarialTrainer[ConfigT]):
    """A VAE and a GAN that share a feature generator: the baseline of later generative methods."""

    config_type = FVAEGANConfig
    model_type = FVAEGANModel
    recipes: ClassVar[Recipes] = {
        "awa2": paper_recipe(120, 1e-5, 10.0, 1800),
        "cub": paper_recipe(300, 1e-4, 10.0, 300),
        "sun": paper_recipe(400, 1e-3, 1.0, 400),
        "cub-cpu": {},
        "tiny": TINY | _SHORT | {"class_gain": 1.0, "latent_size": 16},
    }

    def set_up(self) -> None:
        super().set_up()
        z, a, h, d = self.G.sizes
        self.E = self.add("encoder", Network, Sizes(d, a, h, 2 * z))
        self.maps |= {"low": self.seen.new_zeros(d), "span": self.seen.new_ones(d)}

    def fit_maps(self) -> None:
        super().fit_maps()
        low, high = self.live_model().whitened(self.tensor(self.task.train[:])).aminmax(dim=0)
        if self.config.whiten:
            # One range for all, since a component's spread says how well it tells classes apart.
            high = high.maximum(-low).amax().expand_as(low)
            low = -high
        self.agree_on({"low": low, "span": (high - low).where(high > low, 1)})

    def step(self, number: int) -> None:
        self.graphs(self.alternate, self.transductive)

    def alternate(self) -> None:
        self.train_critics(radius=None)
        real = self.draw_seen(self.config.batch_size)
        self.minimise(lambda: self.terms(*real)[0], *self.learners())

    def learners(self) -> list[Network]:
        return [self.G, self.E]

    def terms(self, features: Tensor, vectors: Tensor) -> tuple[Terms, Tensor]:
        """The objective of E and G on seen samples, and the samples that the VAE rebuilds."""
        config, size = self.config, len(features)
        mean, log_variance = self.E(features, vectors).chunk(2, dim=1)
        given = [vectors, vectors]
        if self.transductive:
            given.append(self.pool.draw_classes(size, self.pool.prior))
        encoded = mean + self.noise(size) * (log_variance / 2).exp()
        latents = torch.cat([encoded, self.noise(size * (len(given) - 1))])
        made = self.generate(latents, torch.cat(given))
        rebuilt, target = (
            (x / config.radius + config.whiten / 2).clamp(0, 1) for x in (made[:size], features)
        )
        # The cross-entropy raises at a NaN, before the other losses can report the divergence.
        error = binary_cross_entropy(rebuilt.nan_to_num(), target, reduction="sum")
        terms: Terms = {
            "vae": (1, (error + divergence(mean, log_variance)) / size),
            "wgan_d": (config.gamma, -self.D(made[: 2 * size], vectors.repeat(2, 1)).sum() / size),
        }
        if self.transductive:
            terms["wgan_du"] = config.pool_gamma, -self.Du(made[2 * size :]).mean()
        return terms, made[:size]
