"""What a worker is told, whether it is a Tune trial itself or one of Ray Train's ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from zslray.experiment.lockstep import train_in_lockstep
from zslray.experiment.record import RunRecord
from zslray.methods.own import define
from zslray.methods.workers import Workers
from zslray.runtime.cluster import Demand
from zslray.storage import Workspace


@dataclass(frozen=True)
class WorkerConfig:
    demand: Demand
    workspace: Workspace
    driver_node: str
    stage_only: bool
    defined: dict[str, Any]
    """A script's or a notebook's methods, which Ray sends by value."""

    def open(self, paths: Sequence[str]) -> list[RunRecord]:
        """The records at these paths in storage. Every node is so checked as it takes work."""
        define(self.defined)
        storage = self._workspace().reach(paths[0], ray.util.get_node_ip_address())
        return [RunRecord.at(storage / path) for path in paths]

    def train(self, records: Sequence[RunRecord], workers: Workers, gpu: int = 0) -> Iterator[int]:
        node = f"{ray.util.get_node_ip_address()}/{ray.get_runtime_context().get_node_id()[-8:]}"
        place: Any = {"node": node, "gpu": gpu, "stage_only": self.stage_only}
        cpus, gpus = max(1, int(self.demand.cpus)), self.demand.gpus
        return train_in_lockstep(records, self._workspace(), workers, cpus, gpus, **place)

    def _workspace(self) -> Workspace:
        return self.workspace.on_worker(ray.get_runtime_context().get_node_id() == self.driver_node)
