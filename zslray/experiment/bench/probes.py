"""Watching the operations that a step dispatches, to find its floor and its memory."""

import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_ATEN = torch.ops.aten
PRODUCTS = (_ATEN.mm, _ATEN.addmm, _ATEN.bmm, _ATEN.linear, torch.ops.mkldnn._linear_pointwise)


class Floor(TorchDispatchMode):
    """Records a step's matrix products and its updates of the trainer's state, and nothing else."""

    def __init__(self, state: Iterable[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._state = {tensor.untyped_storage().data_ptr() for tensor in state}
        self._calls: list[Callable[[], object]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        updates = func._schema.is_mutable and any(
            isinstance(leaf, Tensor) and leaf.untyped_storage().data_ptr() in self._state
            for leaf in tree_leaves(args[0])
        )
        if updates or func.overloadpacket in PRODUCTS:
            kept, options = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}))
            self._calls.append(partial(func, *kept, **options))
        return func(*args, **(kwargs or {}))

    @torch.no_grad()
    def replay(self) -> None:
        for call in self._calls:
            call()


class PeakMemory(TorchDispatchMode):
    """The most bytes that were alive at once in the tensors made inside it, on any device."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak = 0
        self._alive: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor):
                self._alive[leaf.untyped_storage()] = leaf.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self._alive.values()))
        return result
