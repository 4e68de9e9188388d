"""Bi-VAEGAN's epochs: preparing the features, the two levels, the prior, and the classifiers."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.classifier import Examples, Head, fit_head, synthesise
from zslray.methods.bivaegan.config import RECIPES, BiVAEGANConfig
from zslray.methods.bivaegan.levels import Levels, Material
from zslray.methods.bivaegan.model import BiVAEGANModel, named_heads
from zslray.methods.bivaegan.network import Layers
from zslray.methods.bivaegan.pool import PoolJudge
from zslray.methods.bivaegan.pretuning import pretune
from zslray.methods.bivaegan.spaces import CHUNK, Spaces, named
from zslray.methods.trainer import OPTIMISER, Trainer
from zslray.methods.transductive import starting_prior
from zslray.methods.whitening import fit_whitening, whitened_width

FIGURE_CLASSES = 10
FIGURE_SAMPLES = 30
"""Of each class."""


class BiVAEGAN(Trainer[BiVAEGANConfig]):
    """A generator and a regressor, each aligned with the unlabelled pool by a critic."""

    config_type = BiVAEGANConfig
    model_type = BiVAEGANModel
    recipes = RECIPES
    refit_settings = Trainer.refit_settings | {
        "feature_space",
        "synthesis_count",
        "classifier_steps",
        "classifier_batch",
        "classifier_rate",
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        config, task = self.config, self.task
        self.maps = self._blank_maps()
        (width,) = task.schema.feature_shape
        width = whitened_width(width, config.components) if config.whiten else width
        prior = starting_prior(task, self.device)
        self.material = Material(
            seen=torch.empty(len(task.train), width, device=self.device),
            labels=self.tensor(task.labels),
            pool=torch.empty(len(task.pool), width, device=self.device),
            class_vectors=Spaces(config, self.maps).semantic(self.tensor(task.class_vectors)),
            prior=prior,
            assignments=prior.new_zeros(len(task.pool) if config.guided else 0, len(prior)),
        )
        self.levels = Levels(config, self.material, self.workers, self.generator("weights"))
        self.steps = config.epoch_steps or math.ceil(
            len(task.train) / (config.batch_size * self.workers.count)
        )

    @classmethod
    def rounds(cls, config: BiVAEGANConfig) -> int:
        return config.epochs

    def train_round(self, index: int) -> dict[str, float]:
        config = self.config
        if index == 0:
            self.prepare()
        pooled, warm = len(self.task.pool) > 0, index >= max(1, config.warmup_epochs)
        if pooled and warm and config.guided:
            self._agree_on(self._judge("pool", index).reassigned())
        elif pooled and warm and config.estimates_prior:
            self._agree_on(self._judge("pool", index).estimated())
        # A prior that is still to be estimated would mislead the pool's critic.
        waits = config.estimates_prior and not config.guided and index < config.warmup_epochs
        transductive = pooled and not waits
        self.levels.random.manual_seed(self.seed_for("batches", index, self.workers.rank))
        for number in range(index * self.steps, (index + 1) * self.steps):
            self.levels.step(number, transductive)
        return self.levels.losses.take()

    def model(self) -> BiVAEGANModel:
        tensors = self.maps | {"class_vectors": self.material.class_vectors}
        for name in self.levels.networks.keys() & {"generator", "regressor"}:
            tensors |= named(name, self.levels.networks[name].weights)
        tensors = {name: tensor.clone() for name, tensor in tensors.items()}
        heads = self._fit_heads(self.generator("classifier"))
        return BiVAEGANModel(self.config, self.task.schema, tensors | named_heads(*heads))

    def prior(self) -> Tensor | None:
        return self.material.prior if len(self.task.pool) else None

    def state(self) -> dict[str, Tensor]:
        state = self.maps | {"prior": self.material.prior, "assignments": self.material.assignments}
        for name, network in self.levels.networks.items():
            state[name] = network.optimiser.weights
            state[f"{OPTIMISER}{name}.moments"] = network.optimiser.moments
            state[f"{OPTIMISER}{name}.steps"] = network.optimiser.steps
        return state

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        super().restore(saved)
        if saved:
            for network in self.levels.networks.values():
                network.optimiser.refresh()
            self._embed()

    def arrays(self) -> dict[str, NDArray[Any]]:
        """A few classes' samples: real against generated, and before against after pre-tuning."""
        material, spaces, random = self.material, self._spaces(), self.generator("figures")
        arrays = {}
        if len(material.pool):
            predicted = self._judge("figures").predictions()
            shown = torch.arange(len(material.class_vectors), device=self.device)
            shown = shown[self.task.schema.unseen][:FIGURE_CLASSES]
            rows, labels = _some_rows(predicted, shown), shown.repeat_interleave(FIGURE_SAMPLES)
            arrays["generated.real"] = material.pool[rows]
            arrays["generated.real_labels"] = predicted[rows]
            arrays["generated.features"] = spaces.generate(material.class_vectors[labels], random)
            arrays["generated.labels"] = labels
        if self.config.pretune:
            rows = _some_rows(material.labels, material.labels.unique()[:FIGURE_CLASSES])
            before = self.tensor(self.task.train[rows.cpu().numpy()])
            arrays["pretuning.before"] = normalize(before)
            arrays["pretuning.after"] = normalize(spaces.tuned(before))
            arrays["pretuning.labels"] = material.labels[rows]
        return {name: tensor.cpu().numpy() for name, tensor in arrays.items()}

    def _blank_maps(self) -> dict[str, Tensor]:
        """The preprocessing's tensors, which the first round fits."""
        config, zeros = self.config, partial(torch.zeros, device=self.device)
        (d,), hidden = self.task.schema.feature_shape, config.hidden
        centre = normalize(self.tensor(self.task.class_vectors))[self.task.schema.seen].mean(0)
        maps = {"class_centre": centre * config.whiten}
        if config.whiten:
            maps |= {
                "centre": zeros(d),
                "projection": zeros(d, whitened_width(d, config.components)),
            }
        if config.pretune:
            shapes = [(hidden, d), (hidden, 0), (d, hidden), (hidden,), (d,)]
            maps |= named("pretuner", Layers(*map(zeros, shapes)))
        return maps

    def prepare(self) -> None:
        """Fit the preprocessing, and the guide if there is one."""
        config, material, task = self.config, self.material, self.task
        if config.pretune:
            seen, seed = self.tensor(task.train[:]), self.seed_for("pretuning")
            encoder = pretune(seen, material.labels, material.class_vectors, config, seed)
            self._agree_on(named("pretuner", encoder))
        if config.whiten:
            seen, pool = (self._spaces().tuned(self.tensor(s[:])) for s in (task.train, task.pool))
            fitted = fit_whitening(seen, material.labels, pool, config.shrinkage, config.components)
            self._agree_on(dict(zip(("centre", "projection"), fitted, strict=True)))
        self._embed()
        if len(material.assignments):
            self._agree_on(self._judge("guide").guided())

    def _agree_on(self, tensors: Mapping[str, Tensor]) -> None:
        """Take rank 0's values into the state: workers' hardware may round differently."""
        state = self.state()
        for name, tensor in tensors.items():
            self.workers.broadcast(state[name].copy_(tensor))

    def _embed(self) -> None:
        spaces, task, material = self._spaces(), self.task, self.material
        for samples, table in ((task.train, material.seen), (task.pool, material.pool)):
            for start in range(0, len(samples), CHUNK):
                part = slice(start, start + CHUNK)
                table[part] = spaces.visual(self.tensor(samples[part]))

    def _spaces(self) -> Spaces:
        """The live maps, with the networks in their fast format."""
        tensors = dict(self.maps)
        for name, network in self.levels.networks.items():
            tensors |= named(name, network.layers)
        return Spaces(self.config, tensors)

    def _fit_heads(self, random: torch.Generator) -> tuple[Head, Head]:
        """The GZSL classifier, on generated and real seen samples, and the ZSL one."""
        spaces, material, schema = self._spaces(), self.material, self.task.schema
        vectors = material.class_vectors
        seen = (material.seen, material.labels - schema.seen_count)
        features, labels = synthesise(spaces, vectors[schema.unseen], random, seen)
        generated = Examples(features[: -len(material.seen)], labels[: -len(material.seen)])
        return (
            fit_head(spaces, Examples(features, labels + schema.seen_count), vectors, random),
            fit_head(spaces, generated, vectors[schema.unseen], random),
        )

    def _judge(self, *purpose: int | str) -> PoolJudge:
        return PoolJudge(self._spaces(), self.material, self.generator(*purpose))


def _some_rows(labels: Tensor, classes: Tensor) -> Tensor:
    return torch.cat([(labels == label).nonzero()[:FIGURE_SAMPLES, 0] for label in classes])
