"""Bi-VAEGAN's step the obvious way: what the fast one is tested against and timed against.

It is float32 throughout, with autograd's second backward pass and the default AdamW.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear, normalize

from zslray.methods.bivaegan.critic import Penalty
from zslray.methods.bivaegan.levels import Levels
from zslray.methods.bivaegan.network import SLOPE, Network


class PlainNetwork:
    """Stands in for a Network, starting from the same weights."""

    def __init__(self, *arguments: Any) -> None:
        fast = Network(*arguments)
        first, conditioning, *others = fast.weights
        self.weights = [
            w.clone().requires_grad_() for w in (torch.cat([first, conditioning], 1), *others)
        ]
        self.optimiser = torch.optim.AdamW(self.weights, fast.optimiser.rate, betas=(0.5, 0.999))

    def learning(self, inputs: Tensor, condition: Tensor | None = None) -> Tensor:
        self.optimiser.zero_grad()
        return _run(self.weights, inputs, condition)

    def layers(self, inputs: Tensor, condition: Tensor | None = None) -> Tensor:
        return _run([weight.detach() for weight in self.weights], inputs, condition)


def plain_critic_gradient(
    critic: PlainNetwork,
    real: Tensor,
    fake: Tensor,
    mix: Tensor,
    penalty: Penalty,
    conditions: Tensor | None = None,
) -> Tensor:
    between = (penalty.radius * normalize(mix * real + (1 - mix) * fake)).requires_grad_()
    on_real, on_fake, on_between = (critic.learning(x, conditions) for x in (real, fake, between))
    (slope,) = torch.autograd.grad(on_between.sum(), between, create_graph=True)
    distance = on_real.mean() - on_fake.mean()
    excess = slope.norm(dim=1) - 1
    excess = excess.relu() if penalty.one_sided else excess
    (penalty.weight * excess.square().mean() - distance).backward(inputs=critic.weights)
    return distance.detach()


class PlainLevels(Levels):
    network_type: Any = PlainNetwork
    critic_gradient: Any = staticmethod(plain_critic_gradient)


def _run(weights: list[Tensor], inputs: Tensor, condition: Tensor | None) -> Tensor:
    first, last, first_bias, last_bias = weights
    joined = inputs if condition is None else torch.cat([inputs, condition], 1)
    return linear(leaky_relu(linear(joined, first, first_bias), SLOPE), last, last_bias)
