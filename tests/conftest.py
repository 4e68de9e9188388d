import json
import os
import shutil
import signal
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from tests.processes import STARTUP, with_startup
from tests.tiny_backbones import tiny_text_encoder
from zslray.cli import main
from zslray.data import digit_sets
from zslray.data.dataset import Dataset
from zslray.storage import Workspace

# Set before any library is imported, and inherited by every process that a test starts.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
}
for name in list(os.environ):
    if name.startswith(("MLFLOW_EXPERIMENT_", "MLFLOW_TRACKING_URI", "RAY_ADDRESS", "ZSLRAY_")):
        del os.environ[name]
# A private Ray's daemons take the first path, and its workers the second.
os.environ["PYTHONPATH"] = with_startup(os.environ.get("PYTHONPATH", ""))
sys.path.append(str(STARTUP))
# A shell's background jobs ignore Ctrl-C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Files that start Ray go first, so that quick ones keep both processes busy to the end."""
    long = Counter(
        item.path
        for item in items
        if item.get_closest_marker("slow") or "private_ray" in item.fixturenames
    )
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (-long[item.path] / sizes[item.path], item.path))


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Fixtures wider than one test must not reach the user's home either."""
    os.environ["ZSLRAY_HOME"] = str(tmp_path_factory.mktemp("session-home"))


@pytest.fixture(scope="session", autouse=True)
def _digit_sets_once():
    """Every home stores its own copy, but it need be computed only once."""
    digit_sets.digit_sets = cache(digit_sets.digit_sets)


@pytest.fixture(autouse=True)
def workspace(tmp_path_factory, monkeypatch):
    """Every test has an empty ZSLRAY_HOME of its own."""
    monkeypatch.setenv("ZSLRAY_HOME", str(tmp_path_factory.mktemp("home")))
    return Workspace.from_environment()


@pytest.fixture(scope="session")
def mlflow_template(request, tmp_path_factory):
    """An empty MLflow database. Making one takes five seconds, so pytest's cache keeps it."""
    template = request.config.cache.mkdir("mlflow") / f"{metadata.version('mlflow')}.db"
    if not template.exists():
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        folder = tmp_path_factory.mktemp("mlflow")
        SqlAlchemyStore(f"sqlite:///{folder}/mlflow.db", str(folder))
        # Another process of the tests may be looking for it.
        shutil.move(folder / "mlflow.db", beside := template.with_suffix(f".{os.getpid()}"))
        beside.replace(template)
    return template


@pytest.fixture
def mlflow_db(request, workspace, mlflow_template, monkeypatch):
    """Ask for this in any test that trains: it puts an empty database in the workspace.

    Drawing takes nine tenths of a run's upload, so runs upload figures only in tests marked so.
    """
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("zslray.reports.run.save_figures", lambda *_: None)
    return shutil.copy(mlflow_template, workspace.home / "mlflow.db")


@pytest.fixture(scope="session")
def private_ray(_session_home, tmp_path_factory):
    """One private Ray for this process's tests. Yields a folder that its workers import from."""
    from zslray.runtime.session import ray_session

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(modules := tmp_path_factory.mktemp("modules"))
        with ray_session():
            yield modules


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark data is not in ../shared/data")
    return folder


@dataclass
class Printed:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process: cli("data", "list", "--json").json"""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Printed(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def small():
    """Two seen classes and two unseen, with one unlabelled sample and one in no split."""
    random = np.random.default_rng(0)
    return Dataset(
        class_names=("ant", "bee", "Blue_Jay", "NA"),
        class_vectors=random.random((4, 3), np.float32),
        attribute_names=("a", "b", "c"),
        attribute_embeddings=random.random((3, 2), np.float32),
        unseen_classes=np.array([2, 3]),
        validation_classes=np.array([1]),
        labels=np.array([0, 1, 0, 1, 2, 3, -1, 3]),
        splits={"train": [0, 1], "test_seen": [2, 3], "test_unseen": [4, 5], "unlabelled": [6]},
        pooled=random.random((8, 5), np.float32),
        regions=random.random((8, 4, 5)).astype(np.float16),
        image_paths=tuple(f"{number}.jpg" for number in range(8)),
    )


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return tiny_text_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write
