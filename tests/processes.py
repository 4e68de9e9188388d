"""Real commands and servers for tests. All listen on loopback and contact nothing else."""

import json
import os
import shutil
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[1]
STARTUP = ROOT / "tests/startup"
"""Every Python with this folder on its path runs the file in it."""
HOST = "127.0.0.1"


def with_startup(python_path):
    return os.pathsep.join(filter(None, [str(python_path), str(STARTUP)]))


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def alive(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]


class Process:
    """A child process, ended with all its offspring when its block ends."""

    def __init__(self, *command, env=None, cwd=ROOT):
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        variables = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)} | (env or {})
        variables["PYTHONPATH"] = with_startup(variables["PYTHONPATH"])
        with self._out.open("w") as out, self._err.open("w") as err:
            words = [str(word) for word in command]
            self.popen = psutil.Popen(words, env=variables, cwd=cwd, stdout=out, stderr=err)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()
        print(self.out[-3000:], self.err[-3000:])
        self._folder.cleanup()

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def offspring(self):
        return self.popen.children(recursive=True) if alive([self.popen]) else []

    def kill_all(self):
        for process in [self.popen, *self.offspring()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.popen.wait()

    def until(self, condition):
        """Wait for something that this process must live to bring about."""

        def met():
            running = alive([self.popen])
            value = condition()
            assert value or running, self.out + self.err
            return value

        return wait_for(met)

    def status(self):
        return self.popen.wait(600)

    def result(self):
        assert self.status() == 0, self.err
        return json.loads(self.out)


def command(*arguments, settings=None, **more):
    changes = [f"--set={name}={value}" for name, value in (settings or {}).items()]
    return Process(sys.executable, "-m", "zslray", *arguments, *changes, **more)


@contextmanager
def mlflow_server(folder, port):
    """Serves `folder`/mlflow.db."""
    options = ["--host", HOST, "--port", port, "--workers", 1]
    options += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    options += ["--artifacts-destination", folder / "artifacts"]
    light = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with Process(sys.executable, "-m", "mlflow", "server", *options, env=light) as server:
        server.until(lambda: answers(port))
        yield f"http://{HOST}:{port}"


@contextmanager
def s3_server(folder):
    """Yields the storage URI, with credentials in it, of a bucket in SeaweedFS."""
    from pyarrow import fs

    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the PATH: make test-all installs it")
    key = {"accessKey": "tester", "secretKey": "s3cr3t-of-the-bucket"}
    identity = {"name": "tester", "credentials": [key], "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("s3", "master", "volume", "filer")
    names = [f"{part}.{kind}" for part in parts for kind in ("port", "port.grpc")]
    ports = free_ports(len(names))
    options = [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    options += [f"-ip={HOST}", f"-dir={folder}", f"-s3.config={folder}/s3.json"]
    options += ["-s3.port.iceberg=0", "-master.telemetry=false", "-volume.minFreeSpace=0"]
    options += ["-master.volumeSizeLimitMB=256", "-volume.max=30"]
    with Process("weed", "server", "-s3", *options, cwd=folder) as server:
        server.until(lambda: answers(ports[0]))
        uri = f"s3://tester:{key['secretKey']}@bucket/zslray?region=us-east-1&scheme=http"
        uri += f"&endpoint_override={HOST}:{ports[0]}"
        filesystem, _ = fs.FileSystem.from_uri(f"{uri}&allow_bucket_creation=true")
        filesystem.create_dir("bucket")
        # The first write waits until the server has made its volumes.
        with filesystem.open_output_stream("bucket/first") as stream:
            stream.write(b"1")
        yield uri


@contextmanager
def gcs_server():
    """Yields the storage URI of a bucket in an emulator of Google's store."""
    if not shutil.which("gcp-storage-emulator"):
        pytest.skip("needs gcp-storage-emulator on the PATH: make test-all installs it")
    (port,) = free_ports(1)
    options = [f"--host={HOST}", f"--port={port}", "--in-memory", "--default-bucket=bucket"]
    with Process("gcp-storage-emulator", "start", *options) as server:
        server.until(lambda: answers(port))
        yield f"gs://anonymous@bucket/zslray?scheme=http&endpoint_override={HOST}:{port}"


# `ray start` joins a second node only after it has looked up the machine's outward address.
NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
address, folder = sys.argv[1:]
node = Node(RayParams(
    gcs_address=address, temp_dir=folder, node_ip_address="127.0.0.1", num_cpus=1,
    dashboard_agent_listen_port=0, object_store_memory=100 << 20,
))
print("joined", flush=True)
signal.pause()
"""


class Cluster(ExitStack):
    """A Ray cluster with its Jobs API. Each node has a home folder of its own."""

    def __init__(self, *head_options, env=None):
        from zslray.runtime.session import SHORT_FOLDER, private_environment

        super().__init__()
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(dir=SHORT_FOLDER)))
        port, dashboard, agent, client = free_ports(4)
        self.address, self.url = f"{HOST}:{port}", f"http://{HOST}:{dashboard}"
        self.env = private_environment(self._scratch) | (env or {})
        self.homes = []
        self._options = [f"--port={port}", f"--dashboard-port={dashboard}", *head_options]
        self._options += [f"--dashboard-agent-listen-port={agent}", f"--dashboard-host={HOST}"]
        self._options += ["--object-store-memory=104857600", f"--temp-dir={self._scratch}/r"]
        # By default, every cluster on a machine wants the same ports for these.
        self._options += [
            "--min-worker-port=0",
            "--max-worker-port=0",
            f"--ray-client-server-port={client}",
        ]

    def start_head(self, env=None):
        start = [Path(sys.executable).with_name("ray"), "start", "--head", "--block"]
        self.head = head = self._node(*start, *self._options, env=env)
        head.until(lambda: "Ray runtime started" in head.out)

    def add_node(self):
        node = self._node(sys.executable, "-c", NODE, self.address, self._scratch / "n")
        node.until(lambda: "joined" in node.out)
        return node

    def _node(self, *words, env=None):
        self.homes.append(self._scratch / f"home{len(self.homes)}")
        own = {"ZSLRAY_HOME": str(self.homes[-1]), "PYTHONUNBUFFERED": "1"}
        return self.enter_context(Process(*words, env=self.env | own | (env or {})))


def mlflow_runs(uri):
    """All of zslray's runs by name, and the client."""
    from mlflow import MlflowClient

    client = MlflowClient(uri if "://" in str(uri) else f"sqlite:///{uri}")
    runs = client.search_runs([client.get_experiment_by_name("zslray").experiment_id])
    named = {run.info.run_name: run for run in runs}
    assert len(named) == len(runs), "a record was uploaded as two runs"
    return named, client


def steps(client, run, metric):
    return sorted(point.step for point in client.get_metric_history(run.info.run_id, metric))
