"""Ordinary PyTorch modules, which a researcher adds beside the method's own networks."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from zslray.methods.generative.adamw import FlatAdamW
from zslray.methods.workers import Workers


class Registered:
    """The module's parameters and gradients become views of an optimiser's flat buffers."""

    def __init__(self, module: nn.Module, rate: float, workers: Workers) -> None:
        self.module, self._reached = module, False
        learnt = [parameter for parameter in module.parameters() if parameter.requires_grad]
        flat = torch.cat([parameter.detach().flatten() for parameter in learnt]).float()
        self.optimiser = FlatAdamW(flat, flat.dtype, rate, workers)
        sizes = [parameter.numel() for parameter in learnt]
        views = zip(learnt, flat.split(sizes), self.optimiser.gradient.split(sizes), strict=True)
        for parameter, weights, gradient in views:
            parameter.data = weights.view(parameter.shape)
            parameter.grad = view = gradient.view(parameter.shape)
            parameter.register_post_accumulate_grad_hook(partial(self._reach, view))

    def _reach(self, view: Tensor, parameter: Tensor) -> None:
        self._reached = True
        # A user's `zero_grad` drops the view.
        if parameter.grad is not None and parameter.grad.data_ptr() != view.data_ptr():
            parameter.grad = view.copy_(parameter.grad)

    def step(self) -> None:
        """Only if a loss has reached it, or momentum and decay would move it alone."""
        if self._reached:
            self.optimiser.step()
            self.optimiser.gradient.zero_()
            self._reached = False

    def state(self, name: str) -> dict[str, Tensor]:
        state = {f"{name}.{key}": buffer for key, buffer in self.module.named_buffers()}
        return state | self.optimiser.state(name)


def parameters_of(loss: Tensor) -> Iterator[nn.Parameter]:
    """Those that a backward pass would give a gradient."""
    waiting, met = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in met:
            met.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if isinstance(leaf := getattr(node, "variable", None), nn.Parameter):
                yield leaf
