"""The steps the obvious way: what the fast forms are tested against and timed against.

They are float32 throughout. The networks have autograd's second backward pass and the default
AdamW. Composition builds every dense feature, and loops over the targets.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, leaky_relu, linear, normalize

from zslray.methods.composition.pursuit import TOLERANCE
from zslray.methods.composition.trainer import Composition
from zslray.methods.generative.network import SLOPE, Network, Penalty
from zslray.methods.generative.trainer import GenerativeTrainer


class PlainNetwork:
    """Stands in for a Network or a Critic, starting from its weights."""

    def __init__(self, fast: Network) -> None:
        first, conditioning, *others = fast.weights
        self.weights = [w.clone() for w in (torch.cat([first, conditioning], 1), *others)]
        self.sizes, self.gain = fast.sizes, fast.gain
        self.optimiser = torch.optim.AdamW(self.weights, fast.optimiser.rate, betas=(0.5, 0.999))

    def __call__(
        self, inputs: Tensor, class_vectors: Tensor | None = None, added: Tensor | None = None
    ) -> Tensor:
        hidden = self.hidden(inputs, class_vectors)
        return linear(hidden if added is None else hidden + added, *self.weights[1::2])

    def hidden(self, inputs: Tensor, class_vectors: Tensor | None = None) -> Tensor:
        if class_vectors is not None:
            inputs = torch.cat([inputs, self.gain * class_vectors], 1)
        return leaky_relu(linear(inputs, *self.weights[::2]), SLOPE)

    @contextmanager
    def learning(self) -> Iterator[None]:
        self.optimiser.zero_grad()
        for weight in self.weights:
            weight.requires_grad_()
        yield
        self.optimiser.step()
        for weight in self.weights:
            weight.requires_grad_(False)

    def learn(
        self, real: Tensor, fake: Tensor, mix: Tensor, penalty: Penalty, vectors: Tensor | None
    ) -> Tensor:
        between = mix * real + (1 - mix) * fake
        between = between if penalty.radius is None else penalty.radius * normalize(between)
        between.requires_grad_()
        with self.learning():
            on_real, on_fake, on_between = (self(x, vectors) for x in (real, fake, between))
            (slope,) = torch.autograd.grad(on_between.sum(), between, create_graph=True)
            distance = on_real.mean() - on_fake.mean()
            excess = slope.norm(dim=1) - 1
            excess = excess.relu() if penalty.one_sided else excess
            (penalty.weight * excess.square().mean() - distance).backward(inputs=self.weights)
        return distance.detach()


def make_plain(trainer: GenerativeTrainer[Any]) -> dict[str, PlainNetwork]:
    """Swap a prepared trainer's networks for plain ones. Afterwards it can only take steps."""
    plain = {name: PlainNetwork(network) for name, network in trainer.networks.items()}
    names = {network: name for name, network in trainer.networks.items()}
    for attribute, value in vars(trainer).items():
        if isinstance(value, Network):
            setattr(trainer, attribute, plain[names[value]])
    trainer.networks.clear()
    return plain


def plain_pursuit(target: Tensor, vectors: Tensor, k: int) -> tuple[list[int], Tensor]:
    """Algorithm 1, line by line: the vectors picked for one target, and their weights."""
    target, vectors = target.double(), vectors.double()
    lengths = vectors.norm(dim=1)
    picked: list[int] = []
    residual, outside, weights = target, vectors, target[:0]
    for _ in range(k):
        independent = outside.square().sum(1) > TOLERANCE * lengths.square()
        gain = torch.where(independent, vectors @ residual / lengths, 0)
        if picked and gain.max() <= TOLERANCE * target.norm():
            break
        picked.append(int(gain.argmax()))
        inverse = torch.linalg.pinv(vectors[picked])
        weights = (target @ inverse).clamp(min=0)
        residual = target - weights @ vectors[picked]
        outside = vectors - vectors @ inverse @ vectors[picked]
    return picked, weights.float()


def dense_features(regions: Tensor, embeddings: Tensor, attention_map: Tensor) -> Tensor:
    """h, [n, attributes, d]."""
    attention = torch.einsum("ad,nrd->nar", embeddings @ attention_map, regions).softmax(2)
    return attention @ regions


class PlainComposition(Composition):
    """Draws the same random numbers as the fast trainer, so it takes the same steps."""

    def set_up(self) -> None:
        super().set_up()
        learnt, config = [self.weights["embeddings"], self.weights["score_map"]], self.config
        self.optimiser = torch.optim.RMSprop(
            learnt, config.learning_rate, weight_decay=config.weight_decay
        )

    def composition_step(self) -> None:
        config, vectors, embeddings = self.config, self.class_vectors, self.weights["embeddings"]
        real = dense_features(self.regions, embeddings, self.weights["attention_map"].detach())
        detectors = embeddings @ self.weights["score_map"]

        def logits(dense: Tensor) -> Tensor:
            return torch.einsum("ad,nad->na", detectors, dense) @ vectors.T + self.margins

        targets = self.draw_targets(self.random)
        shape = (len(targets), config.candidates, vectors.shape[1])
        draws = torch.rand(shape, generator=self.random, device=self.device)
        attributes = torch.arange(vectors.shape[1], device=self.device)
        composed = []
        with torch.no_grad():
            for target, uniform in zip(targets, draws, strict=True):
                related = torch.arange(len(self.labels), device=self.device)
                if config.k:
                    picked, _ = plain_pursuit(vectors[target], vectors[self.labels], config.k)
                    related = related[picked]
                likeness = config.temperature * vectors[self.labels[related]] @ vectors[target]
                prior, order = likeness.softmax(0).sort(descending=True)
                slots = torch.bucketize(uniform, prior.cumsum(0)[:-1], right=True)
                candidates = real[related[order][slots], attributes]
                fit = logits(candidates).log_softmax(1)[:, target] + prior.log()[slots].sum(1)
                composed.append(candidates[fit.argmax()].clone())

        loss = cross_entropy(logits(real), self.labels)
        loss = loss + cross_entropy(logits(torch.stack(composed)), targets)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
