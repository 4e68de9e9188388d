"""How the workers of one run keep their tensors equal.

Hand-computed gradients bypass DistributedDataParallel, so trainers call these themselves.
"""

import torch.distributed
from torch import Tensor


class Workers:
    """A single worker, which has nothing to agree on."""

    rank = 0
    count = 1

    def average(self, tensor: Tensor) -> None:
        """Replace a tensor, in place, by its mean over the workers."""

    def broadcast(self, tensor: Tensor) -> None:
        """Replace a tensor, in place, by rank 0's."""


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
