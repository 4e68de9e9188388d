"""Watching the operations that a step dispatches, to find its floor and its memory.

PyTorch's manual documents TorchDispatchMode under this import. Only `bench` needs it.
"""

import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from zslray.methods.products import ONEDNN

_ATEN = torch.ops.aten
PRODUCTS = (_ATEN.mm, _ATEN.addmm, _ATEN.bmm, _ATEN.linear, ONEDNN)


class Floor(TorchDispatchMode):
    """Records a step's matrix products and its updates of the trainer's state, and nothing else."""

    def __init__(self, state: Iterable[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._state = {tensor.untyped_storage().data_ptr() for tensor in state}
        self._calls: list[Callable[[], object]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # PyTorch ends the name of an operation that works in place with an underscore.
        updates = func.overloadpacket.__name__.endswith("_") and any(
            tensor.untyped_storage().data_ptr() in self._state for tensor in _tensors(args[0])
        )
        if updates or func.overloadpacket in PRODUCTS:
            options = {name: _detached(value) for name, value in (kwargs or {}).items()}
            self._calls.append(partial(func, *_detached(args), **options))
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
        for tensor in _tensors(result):
            self._alive[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self._alive.values()))
        return result


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in _tensors(each)]
    return [value] if isinstance(value, Tensor) else []


def _detached(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_detached(each) for each in value]
    return value.detach() if isinstance(value, Tensor) else value
