"""Homes with calibrated runs, one for each model format. None is ever rewritten.

`answers.json` in each holds each run's command, and what that version's `predict` and `count` gave:
for the pool, and for every second one of the data set's last 40 samples.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zslray
from zslray.experiment.record import RunRecord


@pytest.fixture(params=sorted(Path(__file__).parent.glob("calibrated-*.zip")), ids=lambda p: p.stem)
def archive(request):
    return request.param


@pytest.fixture(params=["prototypes", "joint", "guided", "shots", "folder", "corrected"])
def run(request, archive, workspace):
    shutil.unpack_archive(archive, workspace.home)
    return request.param


@pytest.fixture
def answers(run, workspace):
    return json.loads((workspace.home / "answers.json").read_text())[run]


@pytest.fixture
def features(run, answers):
    data = zslray.load_data(answers["command"]["data"])
    return np.asarray(data.regions if run == "joint" else data.pooled)[-40::2]


def assert_equal(table, expected, tolerance=1e-3):
    expected = pd.DataFrame(expected)
    pd.testing.assert_frame_equal(table[list(expected)], expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("among", ["all", "unseen"])
def test_classes_probabilities_and_novelty_are_the_releases(run, answers, features, among):
    assert_equal(zslray.predict(run, features, among=among, top=2, reject=0.05), answers[among])


def test_the_pools_counts_are_the_releases(run, answers):
    if answers["counts"] is None:
        with pytest.raises(zslray.InputError, match="no counts"):
            zslray.count(run)
    else:
        assert_equal(zslray.count(run), answers["counts"])


def test_a_batchs_counts_are_the_releases(run, answers, features):
    """But for a sample that rounding gives to another class."""
    counted = zslray.count(run, features, among="unseen").set_index("class")["count"]
    expected = pd.DataFrame(answers["batch"]).set_index("class")["count"]
    assert (counted - expected).abs().max(skipna=False) <= 1


def test_its_command_still_finds_the_run(run, answers, workspace, mlflow_db):
    logged = RunRecord.open(workspace, run).outcome().metrics
    assert zslray.train(**answers["command"], name=run).metrics == logged


def test_its_checkpoint_gives_the_same_classes(run, features, mlflow_db):
    refit = zslray.load_model(zslray.evaluate(run))
    same = np.equal(refit.predict(features), zslray.load_model(run).predict(features))
    # Examples are learnt again, in today's way.
    assert same.mean() >= (0.7 if run in ("shots", "corrected") else 1)
