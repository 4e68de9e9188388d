"""What the cluster has, what each worker gets of it, and where a worker finds its files."""

import math
import re
import uuid
from dataclasses import dataclass

import ray
from ray._private.state import state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from zslray.errors import InputError
from zslray.storage import Folder, Workspace
from zslray.tracking.location import is_on_disk, tracking_uri

CPUS_PER_GPU_WORKER = 4
UNBOUNDED_NODES = 1000
RETRIES = 3
"""How often work is started again after its process or its node was lost."""


@dataclass(frozen=True)
class Site:
    """The driver's workspace, as sent to workers."""

    driver: Workspace
    node: str

    @classmethod
    def of(cls, workspace: Workspace) -> "Site":
        return cls(workspace, ray.get_runtime_context().get_node_id())

    def workspace(self) -> Workspace:
        """Another node has the same storage and a home of its own."""
        driver, storage = self.driver, self.driver.storage
        if ray.get_runtime_context().get_node_id() == self.node:
            home = driver.home
        else:
            home = Workspace.from_environment().home
        # A relative path would mean another folder in a worker.
        return Workspace(home, storage.path if storage.is_local else driver.location)


@dataclass(frozen=True)
class Resources:
    """One worker's share of the cluster."""

    cpus: float
    gpus: float
    slots: int
    """How many runs, with all their workers, the cluster can hold at once."""

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})


def plan_resources(workers: int = 1, gpus: float | None = None, *, runs: int = 1) -> Resources:
    """Share the cluster among `runs` runs at a time, or refuse what it can never give."""
    nodes = [(cpu, gpu) for cpu, gpu in _nodes() if cpu]
    if gpus is None:
        gpus = 1 if any(gpu for _, gpu in nodes) else 0
    if gpus:
        places = [(cpu, int(gpu) * int(1 / gpus + 1e-9)) for cpu, gpu in nodes if gpu >= 1]
        share = min([CPUS_PER_GPU_WORKER, *(cpu / count for cpu, count in places)])
        cpus = math.floor(share) or math.floor(100 * share) / 100
        room = sum(count for _, count in places)
    else:
        # No more than the smallest node has, so that any node can stand in for a lost one.
        cpus = int(min((cpu for cpu, _ in nodes), default=1)) or 1
        while (room := sum(int(cpu // cpus) for cpu, _ in nodes)) < workers * runs and cpus > 1:
            cpus -= 1
    if room < workers:
        has = ", ".join(f"{sum(n[i] for n in nodes):g} {k}" for i, k in enumerate(["CPU", "GPU"]))
        needs = f"{gpus:g} GPU" if gpus else "1 CPU"
        raise InputError(
            f"This needs {workers} × {needs}, and the cluster has at most {has}. "
            "Lower --workers or --gpus."
        )
    return Resources(cpus, gpus, room // workers)


def has_several_nodes() -> bool:
    return len(_nodes()) > 1


def check_shared(workspace: Workspace) -> None:
    """On several nodes, refuse a storage that one of them can't reach."""
    if not has_several_nodes():
        return
    remedy = "Set ZSLRAY_STORAGE to a URI or a shared path that every node can reach."
    if workspace.location is None:
        raise InputError(f"The cluster has several nodes, and ZSLRAY_HOME is on one. {remedy}")
    folder, marker = workspace.storage / "claims", f".{uuid.uuid4().hex}"
    folder.write(marker, b"")
    try:
        look = ray.remote(num_cpus=0)(_finds)
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
        looks = [look.options(scheduling_strategy=at).remote(folder, marker) for at in places]
        for node, found in zip(nodes, ray.get(looks), strict=True):
            if not found:
                address = node["NodeManagerAddress"]
                raise InputError(f"The node {address} can't see {workspace.storage}. {remedy}")
    finally:
        folder.delete(marker)


def check_tracking(workspace: Workspace) -> None:
    if has_several_nodes() and is_on_disk(tracking_uri(workspace)):
        raise InputError(
            "The cluster has several nodes, and MLflow's store is a file on one. "
            "Set MLFLOW_TRACKING_URI to an MLflow server."
        )


def _finds(folder: Folder, name: str) -> bool:
    try:
        return folder.has(name)
    except OSError:
        return False


def _nodes() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each node that the cluster has or, if it autoscales, may get."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    config = state.get_cluster_config()
    possible = [
        dict(group.resources)
        for group in (config.node_group_configs if config else [])
        # A fixed cluster lists each node, lost ones too, as a group named after its id.
        if not re.fullmatch("node_[0-9a-f]{56}", group.name)
        for _ in range(UNBOUNDED_NODES if group.max_count < 0 else max(1, group.max_count))
    ]
    return [(n.get("CPU", 0), n.get("GPU", 0)) for n in max(nodes, possible, key=len)]
