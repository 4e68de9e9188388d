"""Replaying a training step as a CUDA graph, since small steps are bound by kernel launches."""

from collections.abc import Callable

import torch

from zslray.methods.workers import Workers

WARM_UP_CALLS = 2


def replayed(
    step: Callable[[], None], random: torch.Generator, workers: Workers, wanted: bool
) -> Callable[[], None]:
    """The step as a graph where that is wanted and possible: for a lone worker on a GPU."""
    possible = random.device.type == "cuda" and workers.count == 1
    return _Replayed(step, random) if wanted and possible else step


class _Replayed:
    """Calls a step; once it is warm, captures it and replays the capture.

    The step must work on tensors that stay in place, and never read a value back to the host.
    Every call is one real step, so the result is that of calling the step itself.
    """

    def __init__(self, step: Callable[[], None], random: torch.Generator) -> None:
        self._step, self._random = step, random
        self._graph: torch.cuda.CUDAGraph | None = None
        self._calls = 0

    def __call__(self) -> None:
        if self._calls < WARM_UP_CALLS:
            self._calls += 1
            self._step()
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            self._graph.register_generator_state(self._random)
            # Other threads, such as one that reads ahead, may use the GPU meanwhile.
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._step()
        self._graph.replay()
