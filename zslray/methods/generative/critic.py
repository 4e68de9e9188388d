"""A WGAN critic's gradient in closed form, with no second backward pass.

For D(x) = w·φ(h), h = Wx + b and a piecewise-linear φ, the input gradient is g = Wᵀ(w ⊙ φ′(h)),
and φ′ is locally constant. With u = ∂penalty/∂g, the penalty therefore adds (w ⊙ φ′(h))·uᵀ to W's
gradient and φ′(h) ⊙ Wu to w's.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import leaky_relu_

from zslray.methods.generative.network import SLOPE, Network, times_slope
from zslray.methods.products import linear


class Penalty(NamedTuple):
    """weight · mean (‖g‖ − 1)², at mixtures of real and fake samples, at norm `radius` if any."""

    weight: float
    radius: float | None
    one_sided: bool
    """Whether only slopes above 1 count."""


class Critic(Network):
    """A network with one output, which `learn` trains as a WGAN critic."""

    def learn(
        self, real: Tensor, fake: Tensor, mix: Tensor, penalty: Penalty, vectors: Tensor | None
    ) -> Tensor:
        """Take one step on mean D(fake) − mean D(real) + the penalty.

        The penalty is taken at mix·real + (1 − mix)·fake.
        `real` and `fake` are [n, d], `mix` is [n, 1], and any class `vectors` serve all three.
        Returns the Wasserstein estimate before the step, mean D(real) − mean D(fake).
        """
        conditions = self.condition(vectors)
        layers, gradients, n = self.layers, self.gradients, len(real)
        # The rows of W's one stacked product: real, fake, and later u.
        rows = real.new_empty(3 * n, real.shape[1], dtype=self.dtype)
        rows[:n], rows[n : 2 * n] = real, fake

        # h is linear in x, so the mixture's comes from the other two, with no product of its own.
        hidden = rows.new_empty(3, n, len(layers.first))
        hidden[:2] = linear(rows[: 2 * n], layers.first).unflatten(0, (2, n))
        torch.lerp(hidden[1], hidden[0], mix.to(self.dtype), out=hidden[2])
        if penalty.radius is not None:
            length = vector_norm(fake.lerp(real, mix), dim=1, keepdim=True).clamp(min=1e-12)
            hidden[2].mul_((penalty.radius / length).to(self.dtype))
        hidden += layers.offset(conditions)

        # ∂loss/∂h for the real and fake rows, then w ⊙ φ′(h) for the mixtures.
        signed = torch.stack([layers.last / -n, layers.last / n, layers.last])
        inner = times_slope(signed.expand_as(hidden), hidden)
        g = linear(inner[2], layers.first.T).float()
        norm = vector_norm(g, dim=1, keepdim=True).clamp(min=1.0 if penalty.one_sided else 1e-12)
        torch.mul(g, (2 * penalty.weight / n) * (1 - norm.reciprocal()), out=rows[2 * n :])

        torch.mm(inner.flatten(0, 1).T, rows, out=gradients.first)
        both = inner[0] + inner[1]
        torch.sum(both, 0, out=gradients.first_bias)
        if conditions is not None:
            torch.mm(both.T, conditions, out=gradients.conditioning)
        active = leaky_relu_(hidden[:2], SLOPE)
        gap = (active[0] - active[1]).mean(0)
        penalised = times_slope(linear(rows[2 * n :], layers.first), hidden[2]).sum(0)
        torch.sub(penalised, gap, out=gradients.last[0])
        distance = (gap * layers.last[0]).sum(dtype=torch.float32)
        self.optimiser.step()
        return distance
