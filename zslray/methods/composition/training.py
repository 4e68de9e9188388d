"""What composition and DAZLE share in training: the weights, the batches and RMSprop."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.optim.rmsprop import rmsprop

from zslray.methods.composition.attention import (
    Attended,
    AttentionConfigT,
    AttentionModel,
    attend,
    unit_class_vectors,
)
from zslray.methods.composition.batches import RegionBatches, fit_projection, project
from zslray.methods.composition.config import PAPER_MARGIN
from zslray.methods.model import margins
from zslray.methods.precision import product_dtype
from zslray.methods.steps import Graphs, Losses
from zslray.methods.task import Samples
from zslray.methods.trainer import OPTIMISER, Trainer
from zslray.methods.whitening import whitened_width


class AttentionTrainer(Trainer[AttentionConfigT]):
    """A subclass supplies steps, which read `regions` and `labels` and call `descend`."""

    model_type = AttentionModel
    features = "regions"
    may_memorise = False

    def set_up(self) -> None:
        config, task, device, workers = self.config, self.task, self.device, self.workers
        self.class_vectors = unit_class_vectors(self.tensor(task.class_vectors), config)
        self.margins = margins(config.margin_or(PAPER_MARGIN), task.schema, device)
        shape, dtype = task.schema.feature_shape, product_dtype(config.precision, device, workers)
        self.width = whitened_width(shape[1], config.components)
        # Fitted in the first round, and never trained.
        self.fixed: dict[str, Tensor] = {}
        if config.components:
            self.fixed["projection"] = torch.zeros(self.width, shape[1], device=device)
        self.random = self.generator("weights")
        self.weights = {name: w.requires_grad_() for name, w in self.initial_weights().items()}
        # RMSprop's mean square and momentum.
        self.moments = {name: w.new_zeros(2, *w.shape) for name, w in self.weights.items()}

        self.losses, self.graphs = Losses(), Graphs(self.random, workers, config.cuda_graphs)
        self.batches = RegionBatches(task.labels, config.batch_size, device)
        kept = max(1, round(shape[0] * (1 - config.region_dropout)))
        self.regions = torch.empty(self.batches.size, kept, self.width, dtype=dtype, device=device)
        # A CPU converts float16 to bfloat16 three times faster by way of float32.
        self._staging = self.regions.float() if device.type == "cpu" else self.regions
        self.labels = torch.empty(self.batches.size, dtype=torch.int64, device=device)

    def initial_weights(self) -> dict[str, Tensor]:
        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=self.random, device=self.device)

        given, schema = self.task.attribute_embeddings, self.task.schema
        if given is None:
            embeddings = normal(len(schema.attributes), self.config.embedding_size)
        else:
            embeddings = self.tensor(given).float()
        score_map = normal(embeddings.shape[1], self.width)
        return {
            "embeddings": normalize(embeddings),
            "attention_map": torch.zeros_like(score_map),
            "score_map": score_map,
        }

    def run_steps(self, step: Callable[[], None], count: int, index: int) -> dict[str, float]:
        """Take round `index`'s steps, each on a new batch, and return their mean losses."""
        if index == 0 and self.fixed:
            shrinkage, seed = self.config.region_shrinkage, self.seed_for("projection")
            self.agree_on({"projection": fit_projection(self.task, self.width, shrinkage, seed)})
        if not self.batches.is_loaded:
            self.batches.load(self.projected(self.task.train))
        self.random.manual_seed(self.seed_for("steps", index, self.workers.rank))
        plan = self.batches.draw(count, self.seed_for("batches", index, self.workers.rank))
        for regions, labels in self.batches.read(plan):
            self.regions.copy_(self._dropped(self._staging.copy_(self._thinned(regions))))
            self.labels.copy_(labels)
            self.graphs(step)
        return self.losses.take()

    def _thinned(self, regions: Tensor) -> Tensor:
        """As many of each sample's regions as a step takes, chosen at random."""
        (count, given), kept = regions.shape[:2], self.regions.shape[1]
        if kept == given:
            return regions
        order = torch.rand(count, given, generator=self.random, device=self.device).argsort(1)
        return regions[torch.arange(count, device=self.device)[:, None], order[:, :kept]]

    def _dropped(self, regions: Tensor) -> Tensor:
        if not (share := self.config.dropout):
            return regions
        kept = regions.new_empty(len(regions), 1, self.width)
        return regions.mul_(kept.bernoulli_(1 - share, generator=self.random).div_(1 - share))

    def attend(self, frozen: str | None = None) -> Attended:
        weights = {name: w.detach() if name == frozen else w for name, w in self.weights.items()}
        return attend(self.regions, weights, self.config)

    def projected(self, samples: Samples) -> Samples:
        """Samples' regions as the attention takes them."""
        if not self.fixed:
            return samples
        projection = self.fixed["projection"].to(self.regions.dtype)
        return project(samples, self.task.schema.feature_shape[0], projection)

    def descend(self, loss: Tensor, momentum: float) -> None:
        """One RMSprop update of the weights that the loss depends on."""
        found = torch.autograd.grad(loss, list(self.weights.values()), allow_unused=True)
        gradients = {n: g for n, g in zip(self.weights, found, strict=True) if g is not None}
        for gradient in gradients.values():
            self.workers.average(gradient)
        # The functional form, since a checkpoint's tensors must exist before the first step.
        rmsprop(
            [self.weights[name].detach() for name in gradients],
            list(gradients.values()),
            [self.moments[name][0] for name in gradients],
            [],
            [self.moments[name][1] for name in gradients],
            [torch.zeros(()) for _ in gradients],
            lr=self.config.learning_rate,
            alpha=0.99,
            eps=1e-8,
            weight_decay=self.config.weight_decay,
            momentum=momentum,
            centered=False,
        )

    def state(self) -> dict[str, Tensor]:
        moments = {OPTIMISER + name: both for name, both in self.moments.items()}
        return self.weights | self.fixed | {"class_vectors": self.class_vectors} | moments
