"""Jobs on a two-node cluster with a home folder a node, S3 storage and an MLflow server."""

import json
import shutil
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import torch

import zslray
from tests.finished_runs import finished_run
from tests.own_data import colours
from tests.processes import (
    ROOT,
    Cluster,
    Process,
    command,
    free_ports,
    mlflow_runs,
    mlflow_server,
    s3_server,
    wait_for,
)
from tests.toys import traced
from zslray.cli.jobs import check_job
from zslray.data.store import open_dataset, save_dataset
from zslray.methods.registry import METHODS

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "name", ["demo", "extract", "finetune", "sweep-methods", "train-{}", "tune-{}"]
)
def test_the_shipped_jobs_parse(name):
    for job in {name.format(method) for method in METHODS}:
        check_job(ROOT / "jobs" / f"{job}.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command: rm -r /", "give a zslray command"),
        ("command: zslray trian eszsl", "Did you mean 'train'?"),
        ("command: zslray train eszsl --dta cub", "--data"),
        ("command: zslray train 'eszsl", "No closing quotation"),
        ("comand: zslray demo", "Did you mean 'command'?"),
        ("command: zslray demo\nfiles: [absent.py]", "does not exist"),
        ("command: zslray demo\nenv: {ZSLRAY_STORAGE: 's3://k:hunter2@b'}", "credential"),
    ],
)
def test_a_bad_job_is_refused(cli, tmp_path, monkeypatch, text, words):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "any")
    (job := tmp_path / "job.yaml").write_text(text)
    printed = cli("submit", job, "--address", f"http://127.0.0.1:{free_ports(1)[0]}")
    assert (printed.status, "hunter2" in printed.err) == (2, False)
    assert words in printed.err


def test_a_missing_cluster_is_named_before_any_token(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN", raising=False)
    address = f"http://127.0.0.1:{free_ports(1)[0]}"
    with command(
        "submit", "jobs/demo.yaml", "--address", address, env={"HOME": str(tmp_path)}
    ) as run:
        assert (run.status(), "No Ray dashboard answers" in run.err) == (2, True)
        assert "ray start --head" in run.err


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, mlflow_template):
    with ExitStack() as stack:
        tracking = tmp_path_factory.mktemp("mlflow")
        shutil.copy(mlflow_template, tracking / "mlflow.db")
        env = {
            "ZSLRAY_STORAGE": stack.enter_context(s3_server(tmp_path_factory.mktemp("s3"))),
            "MLFLOW_TRACKING_URI": stack.enter_context(mlflow_server(tracking, *free_ports(1))),
            # The nodes have none of the tests' modules.
            "PYTHONPATH": "",
        }
        cluster = stack.enter_context(Cluster("--num-cpus=1", "--num-gpus=1", env=env))
        cluster.start_head()
        cluster.node = cluster.add_node()
        cluster.client = {name: cluster.env[name] for name in ("HOME", "RAY_AUTH_TOKEN")}
        yield cluster


def on(cluster, *arguments):
    return command(*arguments, "--address", cluster.url, env=cluster.client)


@slow
def test_what_is_local_to_one_node_is_refused(cluster):
    env = cluster.env | {"RAY_ADDRESS": cluster.address}
    for name in ("ZSLRAY_STORAGE", "MLFLOW_TRACKING_URI"):
        with command("train", "eszsl", "--data", "digit-sets", env=env | {name: ""}) as run:
            assert (run.status(), f"Set {name}" in run.err) == (2, True)


@slow
def test_the_token_is_needed_and_a_jobs_status_is_the_commands(cluster, tmp_path):
    (job := tmp_path / "job.yaml").write_text("command: zslray train eszsl --data '$(absent)'")
    stranger = cluster.client | {"RAY_AUTH_TOKEN": "wrong"}
    with command("submit", job, "--address", cluster.url, env=stranger) as run:
        assert (run.status(), "token" in run.err) == (2, True)
    with on(cluster, "submit", job) as run:
        assert (run.status(), "'$(absent)' can't name" in run.out) == (2, True)


@slow
def test_plain_ray_job_submit_packs_trials_on_a_gpu(cluster):
    submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", cluster.url]
    tune = ["zslray", "tune", "eszsl", "--data", "digit-sets", "--trials", 2, "--gpus", 0.5]
    with Process(*submit, "--", *tune, env=cluster.client) as run:
        assert (run.status(), "2 finished" in run.out) == (0, True)


@slow
def test_a_stopped_job_leaves_no_run_running_and_resumes_under_ray_train(cluster, tmp_path):
    train = "zslray train mine.toys:Toy --data digit-sets --name stopped"
    (hold := tmp_path / "hold2").touch()
    # A package that its own .gitignore hides.
    (package := tmp_path / "mine").mkdir()
    (package / ".gitignore").write_text("*\n")
    shutil.copy(ROOT / "tests/toys.py", package)
    job = {"command": f"{train} --set trace={tmp_path}", "files": ["mine"]}
    (path := tmp_path / "job.yaml").write_text(json.dumps(job))
    with on(cluster, "submit", path, "--detach", "--json") as run:
        job_id = run.result()["id"]
    wait_for(lambda: len(traced(tmp_path)) == 2)
    with on(cluster, "jobs", "stop", job_id) as run:
        assert run.status() == 0

    def state():
        with on(cluster, "jobs", "list", "--json") as run:
            return {job["id"]: job["state"] for job in run.result()["jobs"]}[job_id]

    wait_for(lambda: state() == "stopped")
    runs, _ = mlflow_runs(cluster.env["MLFLOW_TRACKING_URI"])
    assert runs["stopped"].info.status == "KILLED"
    with on(cluster, "jobs", "logs", job_id) as run:
        assert (run.status(), "toys:Toy" in run.out) == (0, True)

    with on(cluster, "submit", path, "--detach", "--json") as run:
        job_id = run.result()["id"]
    with on(cluster, "jobs", "logs", job_id, "--follow") as run:
        run.until(lambda: "Resuming stopped after round 2 of 4" in run.out)
        hold.unlink()
        assert (run.status(), run.out.count("Resuming"), "harmonic" in run.out) == (0, 1, True)
    assert state() == "succeeded"
    token = {"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}
    shown = requests.get(f"{cluster.url}/api/train/v2/runs/v1", headers=token).json()["train_runs"]
    assert ("stopped", "FINISHED") in {(run["name"], run["status"]) for run in shown}


@slow
def test_listed_pictures_get_a_gpu(cluster, workspace, tmp_path):
    pictures = colours(workspace, tmp_path).image_paths
    model = finished_run(workspace, data="colours").model_folder.path
    (listed := tmp_path / "paths.csv").write_text("\n".join(["path", *pictures]))
    env = cluster.env | {"RAY_ADDRESS": cluster.address}
    with command("predict", model, listed, "--out", f"{tmp_path}/out/", "--json", env=env) as run:
        assert run.result()["samples"] == len(pictures)
        assert "was given a GPU" in run.err or torch.cuda.is_available()


@slow
def test_a_search_survives_a_lost_node(cluster, workspace, tmp_path, monkeypatch):
    save_dataset(workspace, "pushed", open_dataset(workspace, "digit-sets"))
    monkeypatch.setenv("ZSLRAY_STORAGE", cluster.env["ZSLRAY_STORAGE"])
    zslray.push_data("pushed")
    space = {"method": "toys:Toy", "space": {"noise": {"low": 0.01, "high": 0.1}}}
    space["settings"] = {"trace": str(tmp_path), "pause": 1, "eval_every": 4}
    (tmp_path / "space.yaml").write_text(json.dumps(space))
    job = {
        "command": "zslray tune space.yaml --data pushed --trials 6 --gpus 0 --name lost",
        "files": ["space.yaml", str(ROOT / "tests/toys.py")],
    }
    (tmp_path / "job.yaml").write_text(json.dumps(job))

    def training_on_the_node():
        pids = {process.pid for process in cluster.node.offspring()}
        return any(entry["pid"] in pids and entry["round"] == 1 for entry in traced(tmp_path))

    with on(cluster, "submit", tmp_path / "job.yaml") as run:
        run.until(training_on_the_node)
        cluster.node.kill_all()
        assert (run.status(), "6 finished" in run.out) == (0, True)
        logs = run.out + run.err
    assert [len(list(home.glob("copies/*"))) for home in cluster.homes] == [1, 1]
    runs, client = mlflow_runs(cluster.env["MLFLOW_TRACKING_URI"])
    ours = [run for run in runs.values() if run.data.tags.get("study", run.info.run_name) == "lost"]
    assert Counter(run.info.status for run in ours) == {"FINISHED": 8}
    assert client.list_artifacts(runs["lost"].info.run_id, "tables")
    assert "s3cr3t" not in logs + repr([run.to_dictionary() for run in ours])
