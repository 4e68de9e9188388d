"""The one shape of all six networks: a hidden layer with LeakyReLU, then a linear output."""

from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from zslray.methods.bivaegan.adamw import FlatAdamW
from zslray.methods.products import linear
from zslray.methods.workers import Workers

SLOPE = 0.2


class Sizes(NamedTuple):
    inputs: int
    condition: int
    """The width of a second input, the class vector; 0 for none."""
    hidden: int
    outputs: int


class Layers(NamedTuple):
    """A network's weights, or their gradients. Calling it runs the network."""

    first: Tensor
    conditioning: Tensor
    last: Tensor
    first_bias: Tensor
    last_bias: Tensor

    def offset(self, condition: Tensor | None) -> Tensor:
        """What the first layer adds to its product with the inputs."""
        if condition is None:
            return self.first_bias
        return linear(condition, self.conditioning, self.first_bias)

    def hidden(self, inputs: Tensor, condition: Tensor | None = None) -> Tensor:
        return leaky_relu_(linear(inputs, self.first).add_(self.offset(condition)), SLOPE)

    def output(self, hidden: Tensor) -> Tensor:
        return linear(hidden, self.last, self.last_bias)

    def __call__(self, inputs: Tensor, condition: Tensor | None = None) -> Tensor:
        """Float32 outputs, whatever the weights' format."""
        dtype = self.first.dtype
        condition = None if condition is None else condition.to(dtype)
        return self.output(self.hidden(inputs.to(dtype), condition)).float()


class Network:
    """Layers and their gradients as views of the optimiser's flat buffers.

    So no step allocates anything of the weights' size, and workers average one tensor.
    """

    def __init__(
        self,
        sizes: Sizes,
        rate: float,
        dtype: torch.dtype,
        workers: Workers,
        random: torch.Generator,
    ) -> None:
        inputs, condition, hidden, outputs = sizes
        self._shapes = [
            (hidden, inputs),
            (hidden, condition),
            (outputs, hidden),
            (hidden,),
            (outputs,),
        ]
        flat = torch.zeros(sum(map(prod, self._shapes)), device=random.device)
        flat[: -hidden - outputs].normal_(0, 0.02, generator=random)
        self.dtype = dtype
        self.optimiser = FlatAdamW(flat, dtype, rate, workers)
        self.weights = self._views(flat)
        self.layers = self._views(self.optimiser.working)
        self.gradients = self._views(self.optimiser.gradient)
        self._anchor = torch.empty(0, device=flat.device, requires_grad=True)

    def learning(self, inputs: Tensor, condition: Tensor | None = None) -> Tensor:
        """Outputs whose backward pass overwrites `gradients`: call it once for each update.

        Call `layers` instead for a network that is frozen in this update.
        """
        condition = None if condition is None else condition.to(self.dtype)
        arguments = (self, inputs.to(self.dtype), condition, self._anchor)
        outputs: Tensor = _Learning.apply(*arguments)  # type: ignore[no-untyped-call]
        return outputs.float()

    def _views(self, flat: Tensor) -> Layers:
        parts = flat.split([prod(shape) for shape in self._shapes])
        return Layers(*(part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)))


def times_slope(values: Tensor, hidden: Tensor) -> Tensor:
    """values ⊙ φ′(h), in one pass. h and φ(h) have the same sign, so either will do."""
    product: Tensor = torch.ops.aten.leaky_relu_backward(values, hidden, SLOPE, True)
    return product


class _Learning(torch.autograd.Function):
    """The anchor makes autograd call `backward` even when no input needs a gradient."""

    @staticmethod
    def forward(
        ctx: Any, network: Network, inputs: Tensor, condition: Tensor | None, anchor: Tensor
    ) -> Tensor:
        hidden = network.layers.hidden(inputs, condition)
        ctx.network = network
        ctx.save_for_backward(inputs, condition, hidden)
        return network.layers.output(hidden)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor | None, None, None]:
        inputs, condition, hidden = ctx.saved_tensors
        layers, gradients = ctx.network.layers, ctx.network.gradients
        inner = times_slope(linear(upstream, layers.last.T), hidden)
        torch.mm(upstream.T, hidden, out=gradients.last)
        torch.sum(upstream, 0, out=gradients.last_bias)
        torch.mm(inner.T, inputs, out=gradients.first)
        torch.sum(inner, 0, out=gradients.first_bias)
        if condition is not None:
            torch.mm(inner.T, condition, out=gradients.conditioning)
        return None, inner @ layers.first if ctx.needs_input_grad[1] else None, None, None
