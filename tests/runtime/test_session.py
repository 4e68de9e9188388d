import re
import shutil
import sys

import pytest

from tests.processes import Process
from tests.processes import command as zslray_command
from tests.toys import TOY

# What the tests' own environment might lend to the command.
SETTINGS = [
    "AWS_EC2_METADATA_DISABLED",
    "DO_NOT_TRACK",
    "MLFLOW_DISABLE_TELEMETRY",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
    "RAY_USAGE_STATS_ENABLED",
]


@pytest.mark.parametrize(("command", "advised"), [("train", True), ("tune", False)])
def test_a_ray_that_does_not_start_advises_only_options_that_exist(command, advised, mlflow_db):
    with zslray_command(
        command, "eszsl", "--data", "digit-sets", env={"RAY_OVERRIDE_RESOURCES": "?"}
    ) as run:
        assert (run.status(), "Ray did not start" in run.err) == (1, True)
        assert ("--in-process" in run.err) == advised


def test_a_refusal_leaves_no_thread_that_could_abort_the_exit():
    script = """
import json, threading, zslray
try:
    zslray.train("eszsl", "digit-sets")
except zslray.InputError as refusal:
    print(json.dumps([str(refusal), [thread.name for thread in threading.enumerate()]]))
"""
    # This address is refused at once, and is never contacted.
    with Process(sys.executable, "-c", script, env={"RAY_ADDRESS": "ray://127.0.0.1"}) as run:
        refusal, threads = run.result()
    assert "Ray Client" in refusal
    assert threads == ["MainThread"]


def test_workers_of_the_private_ray_have_the_users_home(private_ray):
    from pathlib import Path

    import ray

    assert ray.get(ray.remote(lambda: Path.home()).remote()) == Path.home()
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_private_run_stays_on_loopback_and_out_of_the_users_home(
    mlflow_db, tmp_path, monkeypatch
):
    # MLflow sends no telemetry when it sees these, so they would hide a leak.
    for name in [*SETTINGS, "CI", "PYTEST_CURRENT_TEST"]:
        monkeypatch.delenv(name, raising=False)
    (home := tmp_path / "home").mkdir()
    strace = ["strace", "-f", "--seccomp-bpf", "-o", tmp_path / "calls"]
    strace += ["-e", "trace=bind,connect,listen,sendto,sendmsg,sendmmsg", "-s", 0, "-yy"]
    train = ["-m", "zslray", "train", TOY, "--data", "digit-sets", "--workers", 2, "--json"]
    with Process(*strace, sys.executable, *train, env={"HOME": str(home)}) as run:
        assert run.result()["run_id"]
        assert "ray" not in re.sub("zslray|`ray status`", "", run.err.lower())

    calls = (tmp_path / "calls").read_text()
    reached = re.findall(
        r"(?:connect|send\w+)\(.*sin6?_port=htons\((\d+)\).*?\"([\d.:a-f]+)\"", calls
    )
    listening = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?(.*?)\]?:\d+\]>", calls)
    loopback = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert reached
    assert [(host, port) for port, host in reached if host not in loopback or port == "53"] == []
    assert listening
    assert set(listening) <= loopback
    assert not (home / ".ray").exists()
    assert not (home / "ray_results").exists()


@pytest.mark.slow
def test_a_ray_without_the_private_names_still_trains(mlflow_db):
    script = """
from zslray.runtime import internals
internals.resolve_name = lambda name: __import__("gone")
import zslray
print(zslray.train("eszsl", "digit-sets").metrics["test/zsl"])
"""
    public = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with Process(sys.executable, "-c", script, env=public) as run:
        assert run.result() > 30
        assert "listens on" not in run.err
