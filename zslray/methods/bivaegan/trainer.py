"""Bi-VAEGAN: its six networks and its two levels of training, under the paper's names."""

from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.config import RECIPES, BiVAEGANConfig
from zslray.methods.bivaegan.guidance import GuidedPool
from zslray.methods.bivaegan.model import BiVAEGANModel
from zslray.methods.bivaegan.pretuning import pretune
from zslray.methods.generative.adversarial import AdversarialTrainer, regression_loss, vae_loss
from zslray.methods.generative.network import Critic, Layers, Network, Penalty, Sizes
from zslray.methods.generative.pool import Pool
from zslray.methods.generative.trainer import Batch, Terms

LEVEL_ONE_EVERY = 5
REGRESSOR_UPDATES = 5
ATTRIBUTE_PENALTY = 0.1
ATTRIBUTE_CRITIC_WIDTH = 100
SHOWN_CLASSES, SHOWN_SAMPLES = 10, 30
"""In a t-SNE figure. The samples are of each class."""


class Generated(NamedTuple):
    """What level 2's terms are made of."""

    real: Batch
    """Seen samples."""
    seen: Batch
    """G's samples of the same classes."""
    unseen: Batch | None
    """G's samples of the pool's classes, drawn by the prior; None in an inductive epoch."""
    vae: Tensor | None
    """The VAE's loss; None for simple-gan."""


class BiVAEGAN(AdversarialTrainer[BiVAEGANConfig]):
    """A generator and a regressor, each aligned with the unlabelled pool by a critic."""

    config_type = BiVAEGANConfig
    model_type = BiVAEGANModel
    recipes = RECIPES
    refit_settings = AdversarialTrainer.refit_settings | {"feature_space"}
    model_networks = ("generator", "regressor")

    def set_up(self) -> None:
        super().set_up()
        config = self.config
        z, a, h, d = self.G.sizes
        self.is_full = config.variant != "simple-gan"
        if self.is_full:
            self.E = self.add("encoder", Network, Sizes(d, a, h, 2 * z))
            self.R = self.add("regressor", Network, Sizes(d, 0, h, a))
        if self.is_full and self.has_pool:
            self.Da = self.add("attribute_critic", Critic, Sizes(a, 0, ATTRIBUTE_CRITIC_WIDTH, 1))
        if config.pretune:
            (width,) = self.task.schema.feature_shape
            shapes = Sizes(width, 0, h, width).shapes
            self.maps |= Layers(*map(self.seen.new_zeros, shapes)).named("pretuner")

    def make_pool(self) -> Pool:
        return GuidedPool(self) if self.config.guided else Pool(self)

    def step(self, number: int) -> None:
        if self.is_full and number % LEVEL_ONE_EVERY == 0:
            self.graphs(self.level_one, self.transductive)
        self.graphs(self.level_two, self.transductive)

    # Level 1: R, on L_R(seen) + λ·WGAN(Da).

    def level_one(self) -> None:
        config = self.config
        if self.transductive:
            count = config.critic_updates * config.batch_size
            # Interleaved, so that each update gets as many seen samples as pool samples.
            both = zip(self.draw_seen(count), self.pool.draw(count), strict=True)
            features, vectors = (torch.stack(pair, 1).flatten(0, 1) for pair in both)
            penalty = Penalty(ATTRIBUTE_PENALTY, 1.0, config.one_sided)
            distance = self.criticise(self.Da, vectors, self.regress(features), penalty, None)
            self.losses.add("attribute_critic", distance)
        for _ in range(REGRESSOR_UPDATES):
            self.minimise(lambda: self.regressor_terms(self.draw_seen(config.batch_size)), self.R)

    def regressor_terms(self, real: Batch) -> Terms:
        features, size = real.features, len(real.features)
        if self.transductive:
            features = torch.cat([features, self.pool.draw(size)[0]])
        regressed = self.regress(features)
        terms: Terms = {"regressor": (1, regression_loss(regressed[:size], real.class_vectors))}
        if self.transductive:
            terms["wgan_da"] = self.config.lambda_, -self.Da(regressed).sum() / size
        return terms

    # Level 2: E and G, on VAE(seen) + α·WGAN(D) + β·L_R(generated unseen) + γ·WGAN(Du).

    def level_two(self) -> None:
        self.train_critics(self.config.radius)
        learners = (self.G, self.E) if self.is_full else (self.G,)
        loss = self.minimise(lambda: self.generator_terms(self._generated()), *learners)
        self.losses.add("generator", loss)

    def generator_terms(self, made: Generated) -> Terms:
        config, terms = self.config, Terms()
        if made.vae is not None:
            terms["vae"] = 1, made.vae
        terms["wgan_d"] = config.alpha, -self.D(*made.seen).mean()
        if made.unseen is not None:
            features, vectors = made.unseen
            if self.is_full:
                terms["cycle"] = config.beta, regression_loss(self.regress(features), vectors)
            terms["wgan_du"] = config.gamma, -self.Du(features, self.pool.condition(vectors)).mean()
        return terms

    def _generated(self) -> Generated:
        """One pass through G makes the seen, the unseen and the VAE's rebuilt samples."""
        size = self.config.batch_size
        real = self.draw_seen(size)
        latents, vectors = [self.noise(size)], [real.class_vectors]
        if self.transductive:
            latents.append(self.noise(size))
            vectors.append(self.pool.draw_classes(size, self.pool.prior))
        if self.is_full:
            encoded = self.pool.labelled(real) if self.transductive else real
            mean, log_variance = self.E(*encoded).chunk(2, dim=1)
            latents.append(mean + self.noise(size) * (log_variance / 2).exp())
            vectors.append(encoded.class_vectors)
        made = self.generate(torch.cat(latents), torch.cat(vectors)).split(size)
        return Generated(
            real,
            Batch(made[0], vectors[0]),
            Batch(made[1], vectors[1]) if self.transductive else None,
            vae_loss(made[-1], encoded.features, mean, log_variance) if self.is_full else None,
        )

    def regress(self, features: Tensor) -> Tensor:
        """R(v), at norm 1."""
        return normalize(self.R(features))

    def fit_maps(self) -> None:
        if self.config.pretune:
            seen, seed = self.tensor(self.task.train[:]), self.seed_for("pretuning")
            encoder = pretune(seen, self.labels, self.class_vectors, self.config, seed)
            self.agree_on(encoder.named("pretuner"))
        super().fit_maps()

    def arrays(self) -> dict[str, NDArray[Any]]:
        """For a figure: the pool's samples, by their predicted classes, and generated ones."""
        if not self.has_pool:
            return {}
        model, pool, random = self.live_model(), self.pool, self.generator("figures")
        predicted = pool.judge(model, pool.fit_head(model, random)).scores.argmax(1) + pool.first
        classes = torch.arange(len(self.class_vectors), device=self.device)
        shown = classes[self.task.schema.unseen][:SHOWN_CLASSES]
        rows = torch.cat([(predicted == label).nonzero()[:SHOWN_SAMPLES, 0] for label in shown])
        labels = shown.repeat_interleave(SHOWN_SAMPLES)
        arrays = {"real": pool.samples[rows], "real_labels": predicted[rows], "labels": labels}
        arrays["features"] = model.generate(self.class_vectors[labels], random)
        return {f"generated.{name}": tensor.cpu().numpy() for name, tensor in arrays.items()}
