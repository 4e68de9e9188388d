"""Running means of losses, kept on the device so that a step never waits for it."""

import torch
from torch import Tensor


class Losses:
    def __init__(self) -> None:
        self._totals: dict[str, Tensor] = {}

    def add(self, name: str, loss: Tensor) -> Tensor:
        """Count a value of a loss, and hand it back."""
        if name not in self._totals:
            self._totals[name] = torch.zeros(2, device=loss.device)
        total, count = self._totals[name]
        total.add_(loss.detach())
        count.add_(1)
        return loss

    def take(self) -> dict[str, float]:
        """Each loss's mean since the last call."""
        totals = {name: both.tolist() for name, both in self._totals.items()}
        for both in self._totals.values():
            both.zero_()
        return {name: total / count for name, (total, count) in totals.items() if count}
