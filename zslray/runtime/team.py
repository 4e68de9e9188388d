"""The torch process group of one run's workers."""

import socket
import tempfile
import uuid
from pathlib import Path

import ray
import torch
import torch.distributed
from torch._C._distributed_c10d import FileStore, Store, TCPStore

from zslray.methods.workers import DistributedWorkers, Workers
from zslray.runtime.placement import Resources

Address = tuple[str, int] | Path
"""Where workers meet: a host and a port or, on one machine, a file."""


class Team:
    """One worker's device and its link to the others. Rank 0 hosts, and the rest join."""

    def __init__(self, resources: Resources, rank: int, count: int, gpu: int = 0) -> None:
        self.rank, self.count = rank, count
        self.workers = Workers()
        torch.set_num_threads(max(1, int(resources.cpus)))
        on_gpu = resources.gpus > 0 and torch.cuda.is_available()
        self.device = torch.device("cuda", gpu) if on_gpu else torch.device("cpu")
        if on_gpu:
            torch.cuda.set_device(self.device)
        # NCCL refuses two ranks on one GPU.
        self._backend = "nccl" if on_gpu and resources.gpus == 1 else "gloo"
        self._listener: int | None = None

    def host(self) -> Address:
        """Open the meeting point on the node's own address: torch would open it on all."""
        host = ray.util.get_node_ip_address()
        # A TCPStore asks the name server about its peers, which a private Ray must not.
        if host in ("127.0.0.1", "::1"):
            return Path(tempfile.gettempdir(), f"zslray-team-{uuid.uuid4().hex}")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, 0), family=family)
        port = listener.getsockname()[1]
        self._listener = listener.detach()
        return host, port

    def join(self, address: Address) -> None:
        store: Store
        if isinstance(address, Path):
            store = FileStore(str(address), self.count)
        else:
            store = TCPStore(*address, self.count, self.rank == 0, master_listen_fd=self._listener)
        torch.distributed.init_process_group(
            self._backend, store=store, rank=self.rank, world_size=self.count
        )
        self.workers = DistributedWorkers()

    def leave(self) -> None:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
