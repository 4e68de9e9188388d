import base64
import json
import os
import re
import socket
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

import mlflow.pyfunc
import pandas as pd
import psutil
import pytest

import zslray
from tests.finished_runs import finished_run
from tests.own_data import colours, sensors
from tests.tiny_backbones import tiny_text_encoder
from zslray.data.store import open_dataset
from zslray.methods.registry import METHODS, find_method
from zslray.tracking.connection import connect, experiment_id, find_model
from zslray.tracking.pyfunc import LIBRARIES, log_model

# zslray's other dependencies are made unimportable, as in a server's own environment.
FRESH_PROCESS = """
import sys
sys.modules.update(dict.fromkeys(["ray", "optuna", "typer", "h5py", "openpyxl", "transformers"]))
import mlflow, pandas
version = mlflow.register_model(sys.argv[1], "sensors").version
mlflow.MlflowClient().set_registered_model_alias("sensors", "best", version)
model = mlflow.pyfunc.load_model("models:/sensors@best")
model.predict(pandas.read_parquet("in.parquet"), {"top": 2}).to_parquet("out.parquet")
print(sys.modules["zslray"].__file__)
"""


@pytest.fixture
def client(workspace, mlflow_db, monkeypatch):
    # MLflow puts a model's code on the path when it loads one.
    monkeypatch.setattr(sys, "path", list(sys.path))
    return connect(workspace)


def logged(client, workspace, *arguments, **options):
    run_id = client.create_run(experiment_id(client, workspace)).info.run_id
    record = finished_run(workspace, *arguments, **options)
    for _ in range(2):
        log_model(client, run_id, record)
    [output] = client.get_run(run_id).outputs.model_outputs
    assert find_model(client, run_id).model_id == output.model_id
    return client.get_logged_model(output.model_id)


def assert_same(served, expected):
    assert (
        served[["rank", "class"]].to_numpy().tolist()
        == expected[["rank", "class"]].to_numpy().tolist()
    )
    assert served["probability"].tolist() == pytest.approx(expected["probability"], abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_every_methods_model_is_a_pyfunc_without_a_pickle(client, workspace, method):
    model = logged(client, workspace, method)
    folder = Path(model.artifact_location.removeprefix("file://"))
    assert not [*folder.rglob("*.pkl"), *folder.rglob("*.pyc")]
    requirements = (folder / "requirements.txt").read_text()
    assert "zslray" not in requirements
    assert "+" not in requirements

    dataset = open_dataset(workspace, "digit-sets")
    features = getattr(dataset, find_method(method).features)[:5].astype("float32")
    served = mlflow.pyfunc.load_model(folder).predict(features, {"top": 3, "among": "unseen"})
    assert_same(served, zslray.predict(method, features, top=3, among="unseen"))


def test_a_model_of_texts_is_served_texts(client, workspace, tmp_path):
    texts = pd.DataFrame({"text": [f"{w} {n}" for w in ("ox", "a wren") for n in "uvwxyz"]})
    encoder, vectors = tiny_text_encoder(tmp_path), {"a": [1, 0], "b": [0, 1], "c": [1, 1]}
    zslray.save_data(
        zslray.make_dataset(texts, sorted("ab" * 6), vectors, text_encoder=encoder), name="t"
    )
    served = mlflow.pyfunc.load_model(logged(client, workspace, data="t").artifact_location)
    assert_same(served.predict(texts), zslray.predict("eszsl", texts))


def test_a_model_needs_only_libraries_that_zslray_does():
    needed = {re.match(r"[\w-]+", line)[0] for line in metadata.requires("zslray")}
    assert set(LIBRARIES) <= needed


def test_a_registered_model_loads_in_a_fresh_process_from_its_own_code(client, workspace, tmp_path):
    samples = sensors(workspace)[1].iloc[::20, -2::-1]
    samples.to_parquet(tmp_path / "in.parquet")
    model = logged(client, workspace, data="sensors")
    settings = {
        "MLFLOW_TRACKING_URI": client.tracking_uri,
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    }
    ended = subprocess.run(
        [sys.executable, "-c", FRESH_PROCESS, f"runs:/{model.source_run_id}/model"],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    assert Path(ended.stdout.strip()).match("code/zslray/__init__.py")
    expected = zslray.predict("eszsl", samples, top=2)
    assert_same(pd.read_parquet(tmp_path / "out.parquet"), expected)

    run = f"runs:/{model.source_run_id}"
    for uri in ("models:/sensors@best", "models:/sensors/1", model.model_uri, f"{run}/model"):
        assert zslray.predict(uri, samples, top=2).equals(expected)
    for uri in ("models:/sensors/2", "models:/other@best", "models:/", f"{run}/other", "runs:/0"):
        with pytest.raises(zslray.InputError, match="MLflow"):
            zslray.load_model(uri)


@pytest.mark.slow
@pytest.mark.parametrize("data", ["sensors", "colours"])
def test_mlflow_serves_a_model(client, workspace, tmp_path, data):
    if data == "sensors":
        inputs = sensors(workspace)[1].iloc[::20, :-1]
        rows = inputs.to_dict("records")
    else:
        inputs = colours(workspace, tmp_path).image_paths[::6]
        rows = [{"image": base64.b64encode(Path(file).read_bytes()).decode()} for file in inputs]
    uri = logged(client, workspace, data=data).model_uri
    body = {"dataframe_records": rows, "params": {"top": 2}}
    answer = serve(uri, body, tmp_path, {"MLFLOW_TRACKING_URI": client.tracking_uri})
    assert_same(answer, zslray.predict("eszsl", inputs, top=2))


def serve(uri, body, folder, variables):
    """What `mlflow models serve` answers to one request."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    server = psutil.Popen(
        ["mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "--port", str(port)],
        cwd=folder,
        env=os.environ | variables | {"PATH": path},
    )
    body = json.dumps(body).encode()
    request = Request(
        f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
    )
    try:
        answer = post_when_up(request, server)
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()
    return pd.DataFrame(answer["predictions"])


def post_when_up(request, server):
    deadline = time.monotonic() + 180
    while True:
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
                return json.load(response)
        except URLError as error:
            starting = isinstance(error.reason, ConnectionRefusedError) and server.poll() is None
            if not starting or time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def test_a_served_model_takes_whole_numbers_keeps_ids_and_rejects(client, workspace):
    samples = sensors(workspace)[1].iloc[:60:20, :-1].assign(id=["x", "y", "z"])
    samples["sensor 5"] = samples["sensor 5"].astype("int64")
    served = mlflow.pyfunc.load_model(logged(client, workspace, data="sensors").artifact_location)
    assert list(served.predict(samples)) == ["sample", "rank", "class", "probability"]
    table = served.predict(samples, {"reject": 0.5})
    pd.testing.assert_frame_equal(table, zslray.predict("eszsl", samples, reject=0.5))


def test_a_served_model_names_a_bad_row_and_drops_none(client, workspace, tmp_path):
    samples = sensors(workspace)[1].iloc[:3, :-1].assign(id=["x", "y", "z"])
    samples.iloc[1, :-1] = float("nan")
    served = mlflow.pyfunc.load_model(logged(client, workspace, data="sensors").artifact_location)
    for request, name in ((samples, "'y'"), (samples.drop(columns="id"), "2")):
        with pytest.raises(ValueError, match=f"Row 2, sample {name}: .* empty"):
            served.predict(request)

    good = Path(colours(workspace, tmp_path).image_paths[0]).read_bytes()
    model = logged(client, workspace, "prototypes", data="colours")
    with pytest.raises(ValueError, match=r"Row 40, sample 40: .*not an image"):
        mlflow.pyfunc.load_model(model.artifact_location).predict(
            pd.DataFrame({"image": [good] * 39 + [b"no picture"]})
        )
