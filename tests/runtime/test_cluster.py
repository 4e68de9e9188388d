"""How a real Ray's nodes are shared out. Its resources are only declared."""

import os
import sys

import pytest

from tests.processes import Cluster, Process
from zslray.errors import InputError
from zslray.hardware import usable_cpus
from zslray.runtime.cluster import Demand, may_grow, plan_demand

CHECK = """
import os, ray
from zslray.errors import InputError
from zslray.runtime.cluster import Demand, may_grow, plan_demand
ray.init()
assert not may_grow()
for (workers, gpus, runs), (cpus, share, places) in {
    (1, None, 1): (4, 1, 2),
    (2, None, 1): (4, 1, 1),
    (1, 0.25, 9): (2, 0.25, 8),
    (1, 0.1, 9): (0.8, 0.1, 20),
    (1, 0.6, 9): (4, 0.6, 2),
    (1, 0, 1): (16, 0, 1),
    (1, 0, 5): (3, 0, 5),
    (2, 0, 4): (2, 0, 4),
    (1, 0, 99): (1, 0, 16),
}.items():
    demand = plan_demand(workers, gpus, runs)
    assert (demand, demand.places()) == (Demand(workers, cpus, share), places), demand
asked = [(1, (1, 0, 1), 1), (4, (1, 0, 99), 4), (16, (2, 0, 1), 8), (1, (1, 1, 1), 1)]
for threads, request, cpus in asked:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    assert plan_demand(*request).cpus == cpus, (threads, request)
try:
    plan_demand(3, 0.6, 1)
except InputError as error:
    print(error)
"""


@pytest.mark.slow
def test_a_fixed_cluster_is_shared_out_and_refuses_at_once(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with Cluster("--num-cpus=16", "--num-gpus=2") as cluster:
        cluster.start_head({"RAY_enable_worker_prestart": "0"})
        env = cluster.env | {"RAY_ADDRESS": cluster.address}
        with Process(sys.executable, "-c", CHECK, env=env) as check:
            assert check.status() == 0, check.err
            assert "at most 16 CPU, 2 GPU" in check.out


def test_the_private_ray_has_what_pytorch_can_use(private_ray, monkeypatch):
    import ray
    import torch

    assert ray.cluster_resources().get("GPU", 0) == torch.cuda.device_count()
    assert not may_grow()
    monkeypatch.setenv("ZSLRAY_GPUS", "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert plan_demand(1, None, 1) == Demand(1, 1, 0)
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert plan_demand(1, None, 1) == Demand(1, usable_cpus(), 0)
    monkeypatch.setenv("ZSLRAY_GPUS", "all")
    with pytest.raises(InputError, match="ZSLRAY_GPUS is a number from 0 to 1"):
        plan_demand(1, None, 1)


def test_cpus_are_those_of_the_affinity_and_of_slurm(monkeypatch):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "64")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cpus() == 1
