import numpy as np
import pytest
import torch

import zslray
from tests.processes import answers, mlflow_runs, steps
from tests.toys import TOY, traced
from zslray.runtime.placement import Resources
from zslray.runtime.session import LOOPBACK
from zslray.runtime.team import Team

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", ["WatchedBiVAEGAN", "WatchedComposition"])
def test_two_workers_stay_equal_and_apply_their_mean_gradient(
    private_ray, mlflow_db, tmp_path, method
):
    settings = {"trace": str(tmp_path), "precision": "float32"}
    if method == "WatchedComposition":
        del settings["precision"]
    zslray.train(
        f"tests.toys:{method}", "digit-sets", recipe="tiny", settings=settings, workers=2, name="a"
    )
    ranks = [[entry for entry in traced(tmp_path) if entry["rank"] == rank] for rank in (0, 1)]
    assert len(ranks[0]) >= 3
    for one, other in zip(*ranks, strict=True):
        assert (one["state"], one["prior"]) == (other["state"], other["prior"])
        assert one["own"] != other["own"]
        mean = np.mean([one["own"], other["own"]], axis=0)
        np.testing.assert_allclose(one["applied"], mean, rtol=1e-4, atol=1e-9)
    runs, client = mlflow_runs(mlflow_db)
    assert list(runs) == ["a"]
    assert steps(client, runs["a"], "time/seconds") == list(range(1, len(ranks[0]) + 1))


def test_a_search_has_two_workers_a_trial_on_two_cpus(private_ray, mlflow_db, tmp_path):
    plans = [{"noise": 0.01}, {"noise": 50}, {"fault": "diverge"}, {"noise": 0.001}]
    result = zslray.tune(
        lambda trial: plans[trial.number],
        "digit-sets",
        method=TOY,
        settings={"trace": str(tmp_path)},
        trials=4,
        workers=2,
    )
    assert (result.trials["state"][0], result.trials["state"][2]) == ("finished", "failed")
    assert {entry["rank"] for entry in traced(tmp_path) if entry["noise"] == 0.001} == {0, 1}
    assert result.metrics["test/zsl"] > 50


def test_workers_on_a_network_meet_at_a_port(monkeypatch):
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "localhost")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", LOOPBACK)
    team = Team(Resources(torch.get_num_threads(), 0, 1), rank=0, count=1)
    host, port = team.host()
    team.join((host, port))
    try:
        assert answers(port)
        team.workers.average(value := torch.ones(1))
        assert value == 1
    finally:
        team.leave()
