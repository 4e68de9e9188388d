"""AdamW on one flat buffer, with float32 weights behind a working copy in any format."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from zslray.methods.trainer import OPTIMISER
from zslray.methods.workers import Workers

CPU_CHUNK = 1 << 19
"""Few enough numbers to stay in the cache between the cast, the update and the cast back."""


class FlatAdamW:
    """Betas (0.5, 0.999), as is usual for GANs, and PyTorch's defaults otherwise.

    Products read `working` and write `gradient`; `step` applies one to the other.
    """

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
        parts = [buffer.split(size) for buffer in buffers]
        self._counts = weights.new_zeros(len(parts[0]))
        self._chunks = list(zip(self._counts, *parts, strict=True))
        self._wide = torch.empty_like(parts[0][0]) if self._mixed else self.gradient

    def step(self) -> None:
        self.workers.average(self.gradient)
        # Each call counts its own step, so each chunk has a copy of the count.
        self._counts.copy_(self.steps)
        self.steps += 1
        for count, weights, working, gradient, mean, square in self._chunks:
            wide = self._wide[: len(gradient)].copy_(gradient) if self._mixed else gradient
            adamw(
                [weights],
                [wide],
                [mean],
                [square],
                [],
                [count],
                fused=True,
                lr=self.rate,
                beta1=0.5,
                beta2=0.999,
                weight_decay=self.decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
            if self._mixed:
                working.copy_(weights)

    def state(self, name: str) -> dict[str, Tensor]:
        own = {"moments": self.moments, "steps": self.steps}
        return {name: self.weights} | {f"{OPTIMISER}{name}.{key}": own[key] for key in own}

    def refresh(self) -> None:
        """Bring the working copy up to date, after `weights` were set from outside."""
        self.working.copy_(self.weights)
