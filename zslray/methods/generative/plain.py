"""The networks the obvious way: what the fast ones are tested against and timed against.

They are float32 throughout, with autograd's second backward pass and the default AdamW.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear, normalize

from zslray.methods.generative.critic import Penalty
from zslray.methods.generative.network import SLOPE, Network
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
        self,
        real: Tensor,
        fake: Tensor,
        mix: Tensor,
        penalty: Penalty,
        class_vectors: Tensor | None = None,
    ) -> Tensor:
        between = mix * real + (1 - mix) * fake
        between = between if penalty.radius is None else penalty.radius * normalize(between)
        between.requires_grad_()
        with self.learning():
            on_real, on_fake, on_between = (self(x, class_vectors) for x in (real, fake, between))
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
