"""CUDA's rules on a CPU: where tensors may meet, and what a graph repeats. No kernel is CUDA's."""

from contextlib import ExitStack, contextmanager
from unittest import mock
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
REAL_GENERATOR = torch.Generator
# These may take tensors of both devices. The result, if any, lies with the first.
MIXING = {"copy_", "__set__", "tensor_split", "view_as", "_has_compatible_shallow_copy_type"}


def tensors(*values):
    """It is called twice for every operation, and PyTorch's own walk of a tree is slow."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (tuple, list, dict)):
            found += tensors(*(value.values() if isinstance(value, dict) else value))
    return found


def storage(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


class Generator(REAL_GENERATOR):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.place = CUDA if torch.device(device).type == "cuda" else CPU

    @property
    def device(self):
        return self.place


class Placement(TorchFunctionMode):
    """Marks the storages that would lie on the GPU."""

    def __init__(self):
        super().__init__()
        self.marked = WeakSet()

    def holds(self, tensor):
        return storage(tensor) in self.marked

    def mark(self, result):
        self.marked.update(map(storage, tensors(result)))
        return result

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        name = func.__self__.__name__ if name == "__get__" else name
        # An operator is called directly only to repeat what autograd did, which is never marked.
        if func is torch.device or name == "_parse_to" or isinstance(func, torch._ops.OpOverload):
            return func(*args, **kwargs)
        if name in ("device", "is_cuda", "is_cpu"):
            held = self.holds(args[0])
            return {"device": CUDA if held else CPU, "is_cuda": held, "is_cpu": not held}[name]
        if name in ("to", "cpu", "cuda"):
            return self.move(name, *args, **kwargs)
        given = tensors(args, kwargs)
        there = any(map(self.holds, given))
        if name in ("numpy", "__array__") and there:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("device") is not None:
            there, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", CPU
            args = (args[0].clone(), *args[1:]) if name == "as_tensor" and given else args
        elif name in MIXING:
            there = self.holds(given[0])
        elif there:
            self.check_mixing(name, args, given)
        random = kwargs.get("generator")
        if random is not None and (random.device.type == "cuda") != there:
            raise RuntimeError(f"{name}: the generator is on {random.device}, and the tensor not")
        if there and name == "as_tensor":
            args = (torch.tensor(args[0]) if not given else args[0], *args[1:])
        result = func(*args, **kwargs)
        return self.mark(result) if there else result

    def check_mixing(self, name, args, given):
        if name in ("__getitem__", "__setitem__"):
            # Indices may stay on the CPU, and so may a value that is copied into a slice.
            given = [args[0], *tensors(args[2:] if tensors(args[1]) else ())]
            if not any(map(self.holds, tensors(args[0], args[1]))):
                return
        if any(tensor.ndim and not self.holds(tensor) for tensor in given):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

    def move(self, name, tensor, *args, **kwargs):
        there, dtype = self.holds(tensor) if name == "to" else name == "cuda", kwargs.get("dtype")
        for each in (*args, kwargs.get("device")):
            if isinstance(each, Tensor):
                there, dtype = self.holds(each), each.dtype
            elif isinstance(each, str | torch.device):
                there = torch.device(each).type == "cuda"
            elif isinstance(each, torch.dtype):
                dtype = each
        copy = kwargs.get("copy", False) or there != self.holds(tensor)
        layout = kwargs.get("memory_format", torch.preserve_format)
        moved = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        return self.mark(moved) if there else moved


class Graph(TorchDispatchMode):
    """Repeats the operations that it saw, on the same memory and with the same Python numbers."""

    def __init__(self):
        super().__init__()
        self.calls, self.ahead = [], True

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert torch.Tag.data_dependent_output not in func.tags, f"{func} can't be captured"
        result = func(*args, **(kwargs or {}))
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            self.calls.append((func, args, kwargs or {}, tensors(result)))
        return result

    def register_generator_state(self, generator):
        pass

    @torch.no_grad()
    def replay(self):
        # A real capture computes nothing, and this one has done the first replay's work.
        if self.ahead:
            self.ahead = False
            return
        with torch._C.DisableTorchFunction():
            for func, args, kwargs, results in self.calls:
                for kept, new in zip(results, tensors(func(*args, **kwargs)), strict=True):
                    kept.data.copy_(new)


def memory_fraction(device):
    if torch.device(device).index is None:
        raise ValueError("Expected a torch.device with a specified index or an integer")
    return 1.0


@contextmanager
def cuda_rules():
    cuda = {
        "is_available": lambda: True,
        "current_device": lambda: 0,
        "get_device_capability": lambda: (9, 0),
        "get_arch_list": lambda: ["sm_90"],
        "is_bf16_supported": lambda **_: False,
        "is_current_stream_capturing": lambda: False,
        "get_device_name": lambda device: "CUDA's rules",
        "get_per_process_memory_fraction": memory_fraction,
        "mem_get_info": lambda device: (10**9, 10**9),
        "CUDAGraph": Graph,
        "graph": lambda graph, **_: graph,
        **dict.fromkeys(["memory_reserved", "max_memory_allocated"], lambda device: 0),
        **dict.fromkeys(["init", "reset_peak_memory_stats", "synchronize"], lambda *_: None),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
        # From PyTorch 2.16, optimisers ask this stream whether a graph is being captured.
        stream = mock.Mock(is_capturing=lambda: False)
        stack.enter_context(mock.patch.object(torch.accelerator, "current_stream", lambda: stream))
        stack.enter_context(mock.patch.object(torch, "Generator", Generator))
        stack.enter_context(mock.patch.object(Tensor, "pin_memory", lambda tensor: tensor))
        yield stack.enter_context(Placement())
