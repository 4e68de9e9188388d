"""Homes that earlier format versions wrote. A new version adds an archive; none is ever rewritten.

Each holds the data set `small`, a finished run named after each method, two runs that stopped
after their first round, and the study `search`.
"""

import shutil
from pathlib import Path

import pytest
from sklearn.metrics import balanced_accuracy_score

import zslray
from zslray.experiment.record import RunRecord


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda p: p.stem
)
def stored(request, workspace, mlflow_db):
    shutil.unpack_archive(request.param, workspace.home)


@pytest.mark.parametrize("name", ["eszsl", "prototypes", "bivaegan", "composition", "dazle"])
def test_a_model_scores_what_its_run_logged(workspace, name):
    data, model = zslray.load_data("small"), zslray.load_model(name)
    rows = data.splits["test_unseen"]
    features = data.regions if len(model.schema.feature_shape) == 2 else data.pooled
    truth = [data.class_names[label] for label in data.labels[rows]]
    accuracy = balanced_accuracy_score(truth, model.predict(features[rows], "unseen"))
    logged = RunRecord.open(workspace, name).outcome().metrics["test/zsl"]
    assert 100 * accuracy == pytest.approx(logged)


@pytest.mark.parametrize("method", ["bivaegan", "composition"])
def test_a_checkpoint_resumes(workspace, method):
    record = RunRecord.open(workspace, f"{method}-unfinished")
    (first,), spec = record.rounds(), record.spec
    zslray.train(method, "small", settings=spec.settings, name=spec.name, in_process=True)
    assert (record.finished, record.rounds()[0]) == (True, first)


def test_a_study_opens_whole():
    study = zslray.tune("eszsl", "small", trials=2, name="search")
    assert list(study.trials["state"]) == ["finished"] * 2
    assert zslray.load_model("search").config.feature_ridge == study.best["feature_ridge"]
