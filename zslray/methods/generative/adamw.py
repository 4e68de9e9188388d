"""AdamW on one flat buffer, with float32 weights behind a working copy in any format."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from zslray.methods.trainer import OPTIMISER
from zslray.methods.workers import Workers

CPU_CHUNK = 1 << 19
"""Few enough numbers to stay in the cache between the cast, the update and the cast back."""
OPTIONS = {"beta1": 0.5, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
"""The betas that are usual for GANs, and PyTorch's defaults otherwise."""


class FlatAdamW:
    """Products read `working` and write `gradient`; `step` applies one to the other."""

    def __init__(
        self,
        weights: Tensor,
        dtype: torch.dtype,
        rate: float,
        workers: Workers,
        decay: float = 0.01,
    ) -> None:
        self.weights, self.rate, self.workers, self.decay = weights, rate, workers, decay
        self.working = weights.to(dtype)
        self.gradient = torch.zeros_like(self.working)
        self.moments = weights.new_zeros(2, len(weights))
        self.steps = weights.new_zeros(())
        self._mixed = dtype != weights.dtype
        size = CPU_CHUNK if self._mixed and weights.device.type == "cpu" else len(weights)
        buffers = (self.weights, self.working, self.gradient, *self.moments)
        self._chunks = list(zip(*(buffer.split(size) for buffer in buffers), strict=True))
        self._wide = torch.empty_like(weights[:size]) if self._mixed else self.gradient

    def step(self) -> None:
        self.workers.average(self.gradient)
        options: dict[str, Any] = OPTIONS | {"lr": self.rate, "weight_decay": self.decay}
        for weights, working, gradient, mean, square in self._chunks:
            wide = self._wide[: len(gradient)].copy_(gradient) if self._mixed else gradient
            # Each call counts a step, so it gets a copy of the count.
            count = self.steps.clone()
            adamw([weights], [wide], [mean], [square], [], [count], fused=True, **options)
            if self._mixed:
                working.copy_(weights)
        self.steps += 1

    def state(self, name: str) -> dict[str, Tensor]:
        own = {"moments": self.moments, "steps": self.steps}
        return {name: self.weights} | {f"{OPTIMISER}{name}.{key}": own[key] for key in own}

    def refresh(self) -> None:
        """Bring the working copy up to date, after `weights` were set from outside."""
        self.working.copy_(self.weights)


class Registered:
    """A researcher's own module, whose parameters and gradients become views of flat buffers."""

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
