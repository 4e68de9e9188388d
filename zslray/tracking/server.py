"""MLflow's own server, as a dashboard on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from zslray.errors import InputError, TrainingError
from zslray.storage import Workspace
from zslray.tracking.connection import connect, experiment_id
from zslray.tracking.location import tracking_uri, without_credentials
from zslray.tracking.views import ALL_RUNS, HOST, PORT_FILE, own_server, save_view, view_link


@contextmanager
def ui(*, port: int = 5000) -> Iterator[str]:
    """Serve the dashboard on loopback while the block lasts, and yield its address.

    If MLFLOW_TRACKING_URI is a server already, that server's address is yielded.
    """
    workspace = Workspace.from_environment()
    if (uri := tracking_uri(workspace)).startswith(("http://", "https://")):
        yield without_credentials(uri)
        return
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is not free. Choose another with --port.") from None
    experiment = experiment_id(client := connect(workspace), workspace)
    save_view(client, experiment, ALL_RUNS)
    variables = {
        # Not an argument, where any user of the machine could read its password.
        "MLFLOW_BACKEND_STORE_URI": uri,
        # With its job runners, the server is 16 processes and 2.4 GB.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--artifacts-destination", str(workspace.home / "artifacts")]
    log = workspace.home / "ui.log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, env=os.environ | variables, stdout=output, stderr=output)
    try:
        while not _answers(port):
            if server.poll() is not None:
                raise TrainingError(f"The MLflow server did not start. Its log is {log}.")
            time.sleep(0.2)
        workspace.home.joinpath(PORT_FILE).write_text(str(port))
        yield view_link(own_server(workspace), experiment, ALL_RUNS)
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(server.pid).children(recursive=True):
                process.terminate()
        server.terminate()
        server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
