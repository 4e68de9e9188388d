"""Networks with gradients taken by hand: a hidden layer with LeakyReLU, and a linear output."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.linalg import vector_norm
from torch.nn.functional import leaky_relu_

from zslray.methods.generative.adamw import FlatAdamW
from zslray.methods.generative.config import GenerativeConfig
from zslray.methods.precision import product_dtype
from zslray.methods.products import linear
from zslray.methods.workers import Workers

SLOPE = 0.2


class Sizes(NamedTuple):
    inputs: int
    condition: int
    """The width of a second input, the class vector; 0 for none."""
    hidden: int
    outputs: int

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Those of the network's Layers."""
        inputs, condition, hidden, outputs = self
        return [(hidden, inputs), (hidden, condition), (outputs, hidden), (hidden,), (outputs,)]


class Layers(NamedTuple):
    """A network's weights, or their gradients. Calling it runs the network."""

    first: Tensor
    conditioning: Tensor
    last: Tensor
    first_bias: Tensor
    last_bias: Tensor

    @classmethod
    def among(cls, tensors: Mapping[str, Tensor], network: str) -> "Layers":
        return cls(*(tensors[f"{network}.{part}"] for part in cls._fields))

    def named(self, network: str) -> dict[str, Tensor]:
        return {f"{network}.{part}": tensor for part, tensor in self._asdict().items()}

    def offset(self, condition: Tensor | None) -> Tensor:
        """What the first layer adds to its product with the inputs."""
        if condition is None:
            return self.first_bias
        return linear(condition, self.conditioning, self.first_bias)

    def hidden(self, inputs: Tensor, condition: Tensor | None = None) -> Tensor:
        return leaky_relu_(linear(inputs, self.first).add_(self.offset(condition)), SLOPE)

    def output(self, hidden: Tensor) -> Tensor:
        return linear(hidden, self.last, self.last_bias)

    def __call__(
        self, inputs: Tensor, condition: Tensor | None = None, added: Tensor | None = None
    ) -> Tensor:
        """Float32 outputs, whatever the weights' format. `added` goes to the hidden layer's."""
        dtype = self.first.dtype
        condition = None if condition is None else condition.to(dtype)
        hidden = self.hidden(inputs.to(dtype), condition)
        return self.output(hidden if added is None else hidden + added.to(dtype)).float()


class Network:
    """Call it as any differentiable function. Its weights are frozen, except inside `learning`.

    Layers and their gradients are views of the optimiser's flat buffers, so no step allocates
    anything of the weights' size, and workers average one tensor.
    """

    def __init__(
        self, sizes: Sizes, config: GenerativeConfig, workers: Workers, random: torch.Generator
    ) -> None:
        self.sizes, self.gain = sizes, config.class_gain
        self.dtype = product_dtype(config.precision, random.device, workers)
        flat = torch.zeros(sum(map(prod, sizes.shapes)), device=random.device)
        flat[: -sizes.hidden - sizes.outputs].normal_(0, 0.02, generator=random)
        self.optimiser = FlatAdamW(flat, self.dtype, config.learning_rate, workers)
        self.weights = self._views(flat)
        self.layers = self._views(self.optimiser.working)
        self.gradients = self._views(self.optimiser.gradient)
        self._anchor = torch.empty(0, device=flat.device)
        self._has_gradients = False

    def __call__(
        self, inputs: Tensor, class_vectors: Tensor | None = None, added: Tensor | None = None
    ) -> Tensor:
        condition = self.condition(class_vectors)
        if not self._anchor.requires_grad:
            return self.layers(inputs, condition, added)
        arguments = (self, inputs.to(self.dtype), condition, added, self._anchor)
        outputs: Tensor = _Learning.apply(*arguments)  # type: ignore[no-untyped-call]
        return outputs.float()

    def hidden(self, inputs: Tensor) -> Tensor:
        """The hidden layer, through which the weights learn nothing."""
        return self.layers.hidden(inputs.to(self.dtype))

    def condition(self, class_vectors: Tensor | None) -> Tensor | None:
        return None if class_vectors is None else (self.gain * class_vectors).to(self.dtype)

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Gather the gradients of any backward passes, and then take one AdamW step."""
        self._has_gradients = False
        self._anchor.requires_grad_()
        try:
            yield
        finally:
            self._anchor.requires_grad_(False)
        if self._has_gradients:
            self.optimiser.step()

    def _views(self, flat: Tensor) -> Layers:
        shapes = self.sizes.shapes
        parts = flat.split([prod(shape) for shape in shapes])
        return Layers(*(part.view(shape) for part, shape in zip(parts, shapes, strict=True)))


class Penalty(NamedTuple):
    """weight · mean (‖g‖ − 1)², at mixtures of real and fake samples, at norm `radius` if any."""

    weight: float
    radius: float | None
    one_sided: bool
    """Whether only slopes above 1 count."""


class Critic(Network):
    """A WGAN critic, whose gradient is taken in closed form, with no second backward pass.

    For D(x) = w·φ(h), h = Wx + b and a piecewise-linear φ, the input gradient is g = Wᵀ(w ⊙ φ′(h)),
    and φ′ is locally constant. With u = ∂penalty/∂g, the penalty therefore adds (w ⊙ φ′(h))·uᵀ to
    W's gradient and φ′(h) ⊙ Wu to w's.
    """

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
        inner = _times_slope(signed.expand_as(hidden), hidden)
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
        penalised = _times_slope(linear(rows[2 * n :], layers.first), hidden[2]).sum(0)
        torch.sub(penalised, gap, out=gradients.last[0])
        distance = (gap * layers.last[0]).sum(dtype=torch.float32)
        self.optimiser.step()
        return distance


def _times_slope(values: Tensor, hidden: Tensor) -> Tensor:
    """values ⊙ φ′(h), in one pass. h and φ(h) have the same sign, so either will do."""
    product: Tensor = torch.ops.aten.leaky_relu_backward(values, hidden, SLOPE, True)
    return product


class _Learning(torch.autograd.Function):
    """Writes the weights' gradients straight into the optimiser's buffer.

    The anchor makes autograd call `backward` even when no input needs a gradient.
    """

    @staticmethod
    def forward(
        ctx: Any,
        network: Network,
        inputs: Tensor,
        condition: Tensor | None,
        added: Tensor | None,
        anchor: Tensor,
    ) -> Tensor:
        hidden = network.layers.hidden(inputs, condition)
        ctx.network = network
        read = hidden if added is None else hidden + added.to(hidden.dtype)
        ctx.save_for_backward(inputs, condition, hidden, read)
        return network.layers.output(read)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, condition, hidden, read = ctx.saved_tensors
        network, layers, gradients = ctx.network, ctx.network.layers, ctx.network.gradients
        earlier = network.optimiser.gradient.clone() if network._has_gradients else None
        outer = linear(upstream, layers.last.T)
        inner = _times_slope(outer, hidden)
        torch.mm(upstream.T, read, out=gradients.last)
        torch.sum(upstream, 0, out=gradients.last_bias)
        torch.mm(inner.T, inputs, out=gradients.first)
        torch.sum(inner, 0, out=gradients.first_bias)
        if condition is None:
            gradients.conditioning.zero_()
        else:
            torch.mm(inner.T, condition, out=gradients.conditioning)
        if earlier is not None:
            network.optimiser.gradient.add_(earlier)
        network._has_gradients = True
        return (
            None,
            inner @ layers.first if ctx.needs_input_grad[1] else None,
            inner @ layers.conditioning if ctx.needs_input_grad[2] else None,
            outer.float() if ctx.needs_input_grad[3] else None,
            None,
        )
