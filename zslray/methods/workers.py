"""How the workers of one run keep their tensors equal.

Hand-computed gradients bypass DistributedDataParallel, so trainers call these themselves.
"""

from collections.abc import Iterable
from typing import TypeVar

import torch
import torch.distributed
from torch import Tensor
from torch.nn.functional import pad

T = TypeVar("T")


class Workers:
    """A single worker, which has nothing to agree on."""

    rank = 0
    count = 1

    def average(self, tensor: Tensor) -> None:
        """Replace a tensor, in place, by its mean over the workers."""

    def broadcast(self, tensor: Tensor) -> None:
        """Replace a tensor, in place, by rank 0's."""

    def share(self, value: T) -> T:
        """Rank 0's value, where the others can't know its shape."""
        return value

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        """In one exchange. A number after each gradient says whether any worker has one."""
        if self.count == 1:
            return
        learnt = [p for p in parameters if p.requires_grad]
        own = [
            p.new_zeros(p.numel() + 1) if p.grad is None else pad(p.grad.flatten(), (0, 1), value=1)
            for p in learnt
        ]
        self.average(flat := torch.cat(own))
        for parameter, mean in zip(learnt, flat.split(list(map(len, own))), strict=True):
            if parameter.grad is not None or mean[-1]:
                # A fused optimiser wants a gradient that is laid out as its parameter is.
                parameter.grad = torch.empty_like(parameter).copy_(mean[:-1].view(parameter.shape))


class DistributedWorkers(Workers):
    """The members of the default process group."""

    def __init__(self) -> None:
        self.rank = torch.distributed.get_rank()
        self.count = torch.distributed.get_world_size()

    def average(self, tensor: Tensor) -> None:
        torch.distributed.all_reduce(tensor)
        tensor.div_(self.count)

    def broadcast(self, tensor: Tensor) -> None:
        torch.distributed.broadcast(tensor, src=0)

    def share(self, value: T) -> T:
        torch.distributed.broadcast_object_list(values := [value], src=0)
        return values[0]


def gpu_budget(device: torch.device) -> int:
    """The bytes that this worker may still take of a GPU: free ones, within its share."""
    if device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    free, total = torch.cuda.mem_get_info(device)
    share = torch.cuda.get_per_process_memory_fraction(device) * total
    return int(max(0, min(free, share - torch.cuda.memory_reserved(device))))
