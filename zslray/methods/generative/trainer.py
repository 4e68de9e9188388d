"""What feature generators share in training: the features, the generator, and the epochs."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import ClassVar, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from zslray.errors import InputError
from zslray.methods.generative.adamw import Registered
from zslray.methods.generative.classifier import CHUNK
from zslray.methods.generative.model import GenerativeConfigT, GenerativeModel
from zslray.methods.generative.network import Network, Sizes
from zslray.methods.steps import Graphs, Losses
from zslray.methods.task import Samples, slices
from zslray.methods.trainer import Trainer
from zslray.methods.whitening import centred, fit_whitening, whitened_width

NetworkT = TypeVar("NetworkT", bound=Network)
ModuleT = TypeVar("ModuleT", bound=nn.Module)
Terms = dict[str, tuple[float, Tensor]]
"""An objective: the weight and the value of each term, by the name that it is logged under."""


class Batch(NamedTuple):
    """Features [n, d], and their class vectors [n, a]."""

    features: Tensor
    class_vectors: Tensor


class GenerativeTrainer(Trainer[GenerativeConfigT]):
    """A subclass supplies `step`, which trains the generator G and any networks that it adds.

    A step reads no value back from the device and replaces no tensor, so it can be a CUDA graph.
    """

    model_type: ClassVar[type[GenerativeModel]] = GenerativeModel  # type: ignore[type-arg]
    refit_settings = Trainer.refit_settings | {
        "synthesis_count",
        "unseen_weight",
        "classifier",
        "classifier_steps",
        "classifier_batch",
        "classifier_rate",
    }
    may_memorise = False
    model_networks: ClassVar[tuple[str, ...]] = ("generator",)
    """The networks that a model keeps, if they exist."""

    def set_up(self) -> None:
        config, task = self.config, self.task
        (given,), vectors = task.schema.feature_shape, self.tensor(task.class_vectors)
        width = whitened_width(given, config.components) if config.whiten else given
        # The preprocessing's tensors, which the first round fits.
        self.maps = {"class_centre": normalize(vectors)[task.schema.seen].mean(0) * config.whiten}
        if config.whiten:
            self.maps["centre"] = vectors.new_zeros(given)
            self.maps["projection"] = vectors.new_zeros(given, width)
        self.class_vectors = centred(vectors, self.maps["class_centre"])
        self.seen, self.labels = vectors.new_empty(len(task.train), width), self.tensor(task.labels)

        self.random, self.losses = self.generator("weights"), Losses()
        self.graphs = Graphs(self.random, self.workers, config.cuda_graphs)
        self.networks: dict[str, Network] = {}
        self._modules: dict[str, Registered] = {}
        self._checked: set[str] = set()
        self.bounded = self.model_type(config, task.schema, self.maps).bounded
        a, h = vectors.shape[1], config.hidden
        self.G = self.add("generator", Network, Sizes(config.latent_size or a, a, h, width))

    @classmethod
    def rounds(cls, config: GenerativeConfigT) -> int:
        return config.epochs

    def add(self, name: str, kind: type[NetworkT], sizes: Sizes) -> NetworkT:
        """A new network, which checkpoints will hold."""
        network = self.networks[name] = kind(sizes, self.config, self.workers, self.random)
        return network

    def register(self, name: str, module: ModuleT, rate: float | None = None) -> ModuleT:
        """Have a module trained by the terms that use it, checkpointed and averaged."""
        if name in self.state() or not any(p.requires_grad for p in module.parameters()):
            raise InputError(f"{name!r} needs a name of its own, and parameters to learn.")
        rate = self.config.learning_rate if rate is None else rate
        self._modules[name] = Registered(module.to(self.device), rate, self.workers)
        return module

    @abstractmethod
    def step(self, number: int) -> None:
        """Take the run's step `number`, counted from 0."""

    def train_round(self, index: int) -> dict[str, float]:
        self.begin_epoch(index)
        # What a term reaches may change, as after a warm-up.
        self._checked.clear()
        self.random.manual_seed(self.seed_for("batches", index, self.workers.rank))
        one_pass = math.ceil(len(self.seen) / (self.config.batch_size * self.workers.count))
        steps = self.config.epoch_steps or one_pass
        for number in range(index * steps, (index + 1) * steps):
            self.step(number)
        return self.losses.take()

    def begin_epoch(self, index: int) -> None:
        if index == 0:
            self.fit_maps()
            self.embed()

    def minimise(self, objective: Callable[[], Terms], *networks: Network) -> Tensor:
        """One step of these networks, and of any registered module, on the terms' weighted sum.

        Each term's value is logged.
        """
        with ExitStack() as learning:
            for network in networks:
                learning.enter_context(network.learning())
            weighted = []
            for name, (weight, term) in objective().items():
                weighted.append(weight * self.losses.add(name, term))
                if name not in self._checked:
                    self._check(name, term)
            loss = torch.stack(weighted).sum()
            loss.backward()
        for registered in self._modules.values():
            registered.step()
        return loss

    def _check(self, name: str, term: Tensor) -> None:
        """A parameter that is in the state is registered, or its owner sees to it."""
        self._checked.add(name)
        kept = {tensor.untyped_storage().data_ptr() for tensor in self.state().values()}
        for parameter in _parameters_of(term):
            if parameter.untyped_storage().data_ptr() not in kept:
                raise InputError(
                    f"The term {name!r} uses a parameter of shape {tuple(parameter.shape)} that "
                    'would never be trained. In __init__, call self.register("NAME", module). '
                    "To keep it fixed: module.requires_grad_(False)."
                )

    def generate(self, latents: Tensor, class_vectors: Tensor) -> Tensor:
        """G(z, a), in the space of the samples."""
        return self.bounded(self.G(latents, class_vectors))

    def noise(self, count: int) -> Tensor:
        """z from N(0, I)."""
        return torch.randn(count, self.G.sizes.inputs, generator=self.random, device=self.device)

    def draw_seen(self, count: int) -> Batch:
        """Seen samples, and their classes' vectors."""
        rows = torch.randint(len(self.seen), (count,), generator=self.random, device=self.device)
        return Batch(self.seen[rows], self.class_vectors[self.labels[rows]])

    def fit_maps(self) -> None:
        config, task, tuned = self.config, self.task, self.live_model().tuned
        if config.whiten:
            seen, pool = (tuned(self.tensor(samples[:])) for samples in (task.train, task.pool))
            centre, projection = fit_whitening(
                seen, self.labels, pool.split(4096), config.shrinkage, config.components
            )
            self.agree_on({"centre": centre, "projection": projection})

    def embed(self) -> None:
        """Bring the tables that batches are drawn from up to date with the maps."""
        self.fill(self.seen, self.task.train)

    def fill(self, table: Tensor, samples: Samples) -> None:
        model = self.live_model()
        for part in slices(len(samples), CHUNK):
            table[part] = model.visual(self.tensor(samples[part]))

    def live_model(self) -> GenerativeModel[GenerativeConfigT]:
        """A model without classifiers, on the networks as they train, in their fast format."""
        return self.model_type(self.config, self.task.schema, self._tensors("layers"))

    def model(self) -> GenerativeModel[GenerativeConfigT]:
        heads = self.live_model().fit_heads(self.seen, self.labels, self.generator("classifier"))
        tensors = {name: tensor.clone() for name, tensor in self._tensors("weights").items()}
        return self.model_type(self.config, self.task.schema, tensors | heads)

    def state(self) -> dict[str, Tensor]:
        state = dict(self.maps)
        for name, network in self.networks.items():
            state |= network.optimiser.state(name)
        for name, registered in self._modules.items():
            state |= registered.state(name)
        return state

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        # Stored checkpoints may hold an empty tensor for a part that their run didn't use.
        super().restore({name: tensor for name, tensor in saved.items() if tensor.numel()})
        if saved:
            for network in self.networks.values():
                network.optimiser.refresh()
            self.embed()

    def _tensors(self, layers: str) -> dict[str, Tensor]:
        tensors = self.maps | {"class_vectors": self.class_vectors}
        for name in self.networks.keys() & self.model_networks:
            tensors |= getattr(self.networks[name], layers).named(name)
        return tensors


def _parameters_of(loss: Tensor) -> Iterator[nn.Parameter]:
    """Those that a backward pass would give a gradient."""
    waiting, met = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in met:
            met.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if isinstance(leaf := getattr(node, "variable", None), nn.Parameter):
                yield leaf
