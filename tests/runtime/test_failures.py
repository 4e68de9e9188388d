"""Real commands, whose workers, drivers and servers are killed."""

import os
import signal
from collections import Counter
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest
import safetensors.torch
import torch

import zslray
from tests.processes import alive, command, free_ports, mlflow_runs, mlflow_server, steps, wait_for
from tests.toys import TOY, traced
from zslray.tracking import publisher
from zslray.tracking.upload import Uploader

pytestmark = pytest.mark.slow

TRAIN = ("train", TOY, "--data", "digit-sets", "--json")


def same_weights(workspace, *names):
    paths = (workspace.home / "runs" / name / "model/model.safetensors" for name in names)
    one, other = map(safetensors.torch.load_file, paths)
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


def kill_driver(driver, trace):
    """Kill it alone, and wait until its workers have followed."""
    workers = [p for p in driver.offspring() if p.pid in {entry["pid"] for entry in traced(trace)}]
    assert workers
    driver.popen.kill()
    wait_for(lambda: not alive(workers), 60)


def test_a_killed_worker_resumes_to_the_same_weights(workspace, mlflow_db, tmp_path):
    method = "tests.toys:WatchedBiVAEGAN"
    settings = {"epochs": 6, "checkpoint_seconds": 0}
    arguments = ("train", method, "--data", "digit-sets", "--recipe", "tiny", "--json")
    watched = settings | {"trace": tmp_path, "pause": 0.5}
    with command(*arguments, "--name", "broken", settings=watched) as run:
        run.until(lambda: len(traced(tmp_path)) >= 3)
        (worker,) = [p for p in run.offspring() if p.pid == traced(tmp_path)[0]["pid"]]
        worker.kill()
        result = run.result()
    rounds = Counter(entry["round"] for entry in traced(tmp_path))
    assert (rounds[0], len({entry["pid"] for entry in traced(tmp_path)})) == (1, 2)
    runs, client = mlflow_runs(mlflow_db)
    assert [run.info.run_id for run in runs.values()] == [result["run_id"]]
    assert steps(client, runs["broken"], "time/seconds") == [1, 2, 3, 4, 5, 6]

    zslray.train(
        method, "digit-sets", recipe="tiny", settings=settings, name="whole", in_process=True
    )
    assert same_weights(workspace, "broken", "whole")


def test_a_run_outlives_ctrl_c_and_a_killed_driver(workspace, mlflow_db, tmp_path):
    settings = {"rounds": 12, "noise": 0.1, "trace": tmp_path, "pause": 1}
    with command(*TRAIN, "--name", "a", settings=settings) as run:
        run.until(lambda: len(traced(tmp_path)) >= 2)
        offspring = run.offspring()
        run.popen.send_signal(signal.SIGINT)
        assert (run.status(), run.out, "Traceback" in run.err) == (130, "", False)
        wait_for(lambda: not alive(offspring), 5)
    assert mlflow_runs(mlflow_db)[0]["a"].info.status == "KILLED"

    with command(*TRAIN, "--name", "a", settings=settings) as run:
        before = len(traced(tmp_path))
        run.until(lambda: len(traced(tmp_path)) > before)
        with pytest.raises(zslray.InputError, match="Another command"):
            zslray.train(TOY, "digit-sets", name="a")
        kill_driver(run, tmp_path)

    zslray.train(TOY, "digit-sets", name="a", in_process=True)
    assert Counter(entry["round"] for entry in traced(tmp_path))[0] == 1
    runs, client = mlflow_runs(mlflow_db)
    assert runs["a"].info.status == "FINISHED"
    assert steps(client, runs["a"], "loss/size") == list(range(1, 13))


def test_sigterm_ends_a_run_as_ctrl_c_does_and_leaves_no_temporary_file(mlflow_db, tmp_path):
    (tmp_path / "hold1").touch()
    # Short, so that Ray's own folder is put there too.
    with TemporaryDirectory(dir="/tmp") as scratch:
        arguments = (*TRAIN, "--name", "a")
        with command(*arguments, settings={"trace": tmp_path}, env={"TMPDIR": scratch}) as run:
            run.until(lambda: traced(tmp_path))
            offspring = run.offspring()
            run.popen.terminate()
            assert (run.status(), run.out, "Traceback" in run.err) == (143, "", False)
            wait_for(lambda: not alive(offspring), 5)
        assert os.listdir(scratch) == []  # noqa: PTH208
    assert mlflow_runs(mlflow_db)[0]["a"].info.status == "KILLED"


def test_a_search_outlives_a_killed_driver(workspace, mlflow_db, tmp_path):
    (space := tmp_path / "space.yaml").write_text(
        f"method: {TOY}\nspace:\n  noise: {{low: 0.01, high: 0.1}}\n"
    )
    arguments = ("tune", space, "--data", "digit-sets", "--name", "s", "--json", "--trials")
    # Scored only at the end, so that no trial is pruned.
    settings = {"trace": tmp_path, "pause": 0.5, "eval_every": 4}

    def finished():
        return [path.parent.name for path in workspace.home.glob("runs/*/outcome.json")]

    with command(*arguments, 6, settings=settings) as search:
        search.until(lambda: len(finished()) >= 2 and traced(tmp_path)[-1]["round"] == 1)
        offspring = search.offspring()
        kill_driver(search, tmp_path)
    kept = [int(name[-3:]) for name in finished()]
    with command(*arguments, 7, settings=settings) as search:
        result = search.result()

    assert [trial["state"] for trial in result["trials"]] == ["finished"] * 7
    # The confirmation has other seeds.
    trained = Counter(entry["noise"] for entry in traced(tmp_path) if entry["seed"] == 0)
    for trial in result["trials"]:
        final = 4 * (trial["settings"] == result["best"])
        # An interrupted trial may repeat the one round that had no checkpoint yet.
        allowed = (4,) if trial["number"] in kept else (4, 5)
        assert trained[trial["settings"]["noise"]] - final in allowed
    runs, _ = mlflow_runs(mlflow_db)
    assert Counter(run.info.status for run in runs.values()) == {"FINISHED": 9}
    # Ray's agents try for a minute to report the loss, and then end too.
    wait_for(lambda: not alive(offspring), 120)


def test_a_trial_that_is_always_killed_fails_alone(private_ray, mlflow_db):
    faults = ["death", "none"]
    result = zslray.tune(
        lambda trial: {"fault": faults[trial.number]}, "digit-sets", method=TOY, trials=2
    )
    assert list(result.trials["state"]) == ["failed", "finished"]
    assert "lack of memory" in result.trials["error"][0]


def test_every_metric_arrives_once_across_an_mlflow_outage(workspace, mlflow_db, tmp_path):
    (port,) = free_ports(1)
    env = {"MLFLOW_TRACKING_URI": f"http://user:hunter2@127.0.0.1:{port}"}
    settings = {"rounds": 8, "trace": tmp_path}
    # Training waits before these rounds, for as long as the files are there.
    for index in (2, 6):
        (tmp_path / f"hold{index}").touch()

    def arrived():
        runs, client = mlflow_runs(mlflow_db)
        return "a" in runs and steps(client, runs["a"], "loss/size") == [1, 2]

    Uploader(workspace)
    with ExitStack() as stack:
        with mlflow_server(workspace.home, port):
            arguments = (*TRAIN, "--in-process", "--name", "a")
            run = stack.enter_context(command(*arguments, settings=settings, env=env))
            run.until(arrived)
        (tmp_path / "hold2").unlink()
        run.until(lambda: "not taking uploads" in run.err and len(traced(tmp_path)) == 6)
        with mlflow_server(workspace.home, port):
            (tmp_path / "hold6").unlink()
            assert run.result()["run_id"]
        assert "hunter2" not in run.out + run.err
    runs, client = mlflow_runs(mlflow_db)
    assert runs["a"].info.status == "FINISHED"
    assert steps(client, runs["a"], "loss/size") == list(range(1, 9))


def test_results_wait_in_storage_for_an_mlflow_that_never_came(
    cli, mlflow_db, tmp_path, monkeypatch
):
    monkeypatch.setattr(publisher, "PATIENCE_SECONDS", 0)
    arguments = (*TRAIN, "--in-process", "--name", "a", "--set", f"trace={tmp_path}")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2@127.0.0.1:{free_ports(1)[0]}")
        alone = cli(*arguments)
    assert alone.json["run_id"] is None
    assert "--name a" in alone.err
    assert "hunter2" not in alone.err

    assert cli(*arguments).json["metrics"] == alone.json["metrics"]
    runs, client = mlflow_runs(mlflow_db)
    assert steps(client, runs["a"], "loss/size") == [1, 2, 3, 4]
    assert len(traced(tmp_path)) == 4


def test_two_commands_start_at_once_on_a_new_home(workspace):
    with command(*TRAIN, "--in-process") as one, command(*TRAIN, "--in-process") as other:
        ids = {one.result()["run_id"], other.result()["run_id"]}
    runs, _ = mlflow_runs(workspace.home / "mlflow.db")
    assert {run.info.run_id for run in runs.values()} == ids
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 2
