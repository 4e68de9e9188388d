"""Training steps that never wait for the device, since small ones are bound by kernel launches."""

from collections import Counter
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from zslray.methods.workers import Workers

WARM_UP_CALLS = 2


class Graphs:
    """Takes a step; once it is warm, captures it as a CUDA graph and replays that.

    The step must work on tensors that stay in place, and never read a value back to the host.
    Every call is one real step, so the result is that of calling the step itself. That is all
    that happens unless graphs are wanted and possible: for a lone worker on a GPU.
    """

    def __init__(self, random: torch.Generator, workers: Workers, wanted: bool) -> None:
        self._random = random
        self._is_on = wanted and random.device.type == "cuda" and workers.count == 1
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._calls = Counter[Hashable]()

    def __call__(self, step: Callable[[], None], *branches: bool) -> None:
        """A graph keeps the branches that it was captured with, so each choice gets its own."""
        self._calls[key := (step, branches)] += 1
        if not self._is_on or self._calls[key] <= WARM_UP_CALLS:
            return step()
        if key not in self._graphs:
            graph = self._graphs[key] = torch.cuda.CUDAGraph()
            graph.register_generator_state(self._random)
            # Other threads, such as one that reads ahead, may use the GPU meanwhile.
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                step()
        self._graphs[key].replay()


class Losses:
    """Running means of losses, kept on the device."""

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
