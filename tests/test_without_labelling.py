"""The platform stands without the labelling tool."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.processes import ROOT, with_startup

SCRIPT = """
import importlib.util, zslray
from zslray.runtime.session import ray_session

assert importlib.util.find_spec("zslray.labelling") is None
with ray_session():
    zslray.train("prototypes", "digit-sets", recipe="tiny", name="first")
    zslray.tune("eszsl", "digit-sets", trials=1, name="study")
    zslray.sweep("eszsl", "digit-sets", vary={"margin": [0, 1]}, name="grid")
features = zslray.load_data("digit-sets").pooled[:7]
print(len(zslray.predict("first", features, reject=0.05)))
print(zslray.report("first", "study", "grid", figures=False).render())
"""


@pytest.mark.slow
def test_train_tune_sweep_predict_and_report_need_no_labelling(tmp_path, mlflow_db):
    left_out = shutil.ignore_patterns("labelling")
    shutil.copytree(ROOT / "zslray", tmp_path / "zslray", ignore=left_out)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": with_startup(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    predicted, report = done.stdout.split("\n", 1)
    assert predicted == "7"
    assert all(name in report for name in ("first", "study", "grid"))
