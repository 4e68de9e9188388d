import numpy as np
import psutil
import pytest
import ray

import zslray
from tests.processes import mlflow_runs, steps, wait_for
from tests.toys import TOY, traced
from zslray.background import in_thread
from zslray.experiment.record import RunRecord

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
    plans = [{"noise": 0.001}, {"fault": "diverge"}, {"noise": 50, "pause": 4}]
    result = zslray.tune(
        lambda trial: plans[trial.number],
        "digit-sets",
        method=TOY,
        settings={"trace": str(tmp_path)},
        trials=3,
        workers=2,
    )
    assert list(result.trials["state"]) == ["finished", "failed", "pruned"]
    assert {entry["rank"] for entry in traced(tmp_path) if entry["noise"] == 0.001} == {0, 1}
    assert result.metrics["test/zsl"] > 50


def test_a_failed_rank_ends_the_one_that_waits_for_it_and_frees_both(private_ray, mlflow_db):
    with pytest.raises(zslray.TrainingError, match="out of memory"):
        zslray.train(TOY, "digit-sets", settings={"fault": "deserter"}, workers=2)
    wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], 60)


def test_ray_train_restarts_a_killed_rank(private_ray, workspace, mlflow_db, tmp_path):
    (hold := tmp_path / "hold2").touch()
    settings = {"noise": 0.1, "trace": str(tmp_path)}
    training = in_thread(lambda: zslray.train(TOY, "digit-sets", settings=settings, workers=2))
    wait_for(lambda: len(traced(tmp_path)) == 4)
    (name,) = workspace.runs.names()
    wait_for(lambda: RunRecord.open(workspace, name).checkpoints.latest()[0] == 2)
    psutil.Process(next(entry["pid"] for entry in traced(tmp_path) if entry["rank"])).kill()
    hold.unlink()
    assert training.result(600).metrics["test/zsl"] > 50
    assert [e["round"] for e in traced(tmp_path) if e["rank"]] == [0, 1, 2, 3]


def test_workers_train_together_when_only_one_has_bfloat16(private_ray, mlflow_db, tmp_path):
    settings = {"trace": str(tmp_path)}
    zslray.train("tests.toys:Unequal", "digit-sets", recipe="tiny", settings=settings, workers=2)
    assert {(e["rank"], e["dtype"]) for e in traced(tmp_path)} == {
        (0, "torch.float32"),
        (1, "torch.float32"),
    }
