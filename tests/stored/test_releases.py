"""The homes that `freeze.py` wrote with each release. None is ever rewritten."""

import json
import os
import shutil
import zipfile
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest

import zslray
from tests.stored.freeze import MODIFIED
from zslray.experiment.record import RunRecord
from zslray.experiment.sweep import SweepRecord
from zslray.reports.run import run_tables
from zslray.workflows.grid import plan_grid

ARCHIVES = sorted(Path(__file__).parent.glob("release-*.zip"))
SPACE = {"anchor": {"low": 0.5, "high": 8}}


def answers_in(archive):
    return json.loads(zipfile.Path(archive, "answers.json").read_text())


def calls_in(archive):
    calls = defaultdict(list)
    for call in answers_in(archive)["calls"]:
        calls[call["arguments"][0]].append(call)
    return [pytest.param(archive, own, id=f"{archive.stem}-{run}") for run, own in calls.items()]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def archive(request):
    return request.param


@pytest.fixture(autouse=True)
def answers(archive, workspace, monkeypatch):
    """The home, as if it had been written here: a few of its files hold absolute paths."""
    shutil.unpack_archive(archive, home := workspace.home.resolve())
    monkeypatch.chdir(home)
    answers = answers_in(archive)
    for file in home.glob("runs/*/model/manifest.json"):
        file.write_text(file.read_text().replace(answers["home"], str(home)))
    plan = pd.read_parquet("predictions/_zslray/plan")
    plan["name"] = plan["name"].str.replace(answers["home"], str(home))
    plan.to_parquet("predictions/_zslray/plan")
    for file in home.glob("inputs/parts/*"):
        os.utime(file, (MODIFIED, MODIFIED))
    return answers


def assert_equal(table, expected):
    expected = pd.DataFrame(expected)
    pd.testing.assert_frame_equal(table[list(expected)], expected, atol=2e-3, rtol=0)


def recorded(answers, *arguments):
    return next(c["table"] for c in answers["calls"] if c["arguments"] == list(arguments))


@pytest.mark.parametrize(("archive", "calls"), [c for a in ARCHIVES for c in calls_in(a)])
def test_a_model_gives_its_recorded_answers(calls):
    for call in calls:
        function = getattr(zslray, call["function"])
        assert_equal(function(*call["arguments"], **call["options"]), call["table"])


def test_every_run_and_group_is_listed_and_reported(answers, mlflow_db):
    listed = zslray.list_runs(trials=True)
    assert {run.name: run.metrics for run in listed} == answers["runs"]
    assert {run.state for run in listed} == {"finished"}
    for name, count in {"seeds": 1, "sweep": 2, "search": 3}.items():
        table = zslray.report(name, figures=False).table
        assert table["metric"].str.endswith("zsl").sum() == count
    assert zslray.compare("sweep-cell001", "seeds").metrics["test/zsl"]["difference"] == 0


@pytest.mark.parametrize("name", ["eszsl-none", "prototypes-unseen", "bivaegan-mixed", "seeds"])
def test_a_name_gives_its_run_and_its_checkpoint_the_same_scores(answers, mlflow_db, name):
    method = "eszsl" if name == "seeds" else name.partition("-")[0]
    logged = answers["runs"][name]
    assert zslray.train(method, "small", name=name).metrics == pytest.approx(logged)
    assert zslray.evaluate(name).metrics["test/harmonic"] == pytest.approx(logged["test/harmonic"])


def test_a_refit_keeps_its_settings(answers, mlflow_db):
    assert zslray.evaluate("bivaegan-mixed", name="refit").metrics == answers["runs"]["refit"]


def test_a_study_is_extended_and_reused_with_the_pool_that_it_had(
    private_ray, mlflow_db, workspace
):
    study = zslray.tune(SPACE, "small", method="prototypes", trials=3, name="search")
    assert list(study.trials["state"]) == ["finished"] * 3
    zslray.train("prototypes", "small", recipe="search", name="reused", in_process=True)
    runs = ["search-trial000-fold1", "search-trial002-fold1", study.final.name, "reused"]
    settings = [RunRecord.open(workspace, run).spec.settings for run in runs]
    assert {(each["pool"], each["margin"]) for each in settings} == {("unseen", 0)}


def test_a_sweep_opens_with_its_cells(answers, mlflow_db):
    sweep = zslray.sweep(
        "eszsl", "small", vary={"margin": [0, 1]}, seeds=2, name="sweep", test=True
    )
    assert {run.name: run.metrics for run in zslray.list_runs(trials=True)} == answers["runs"]
    assert set(sweep.table["margin"]) == {0, 1}


def test_a_sweep_is_extended_with_the_pool_and_the_margins_that_it_had(workspace):
    """Its pool is stored as `auto`, which then meant `unseen`."""
    request = {"vary": {}, "recipes": [], "settings": {}, "seeds": None, "fold": None}
    datasets = {"small": zslray.load_data("small")}
    for _ in range(2):
        grid = plan_grid(workspace, "sweep", ["eszsl", "prototypes"], datasets, **request)
        runs = list(grid.runs.values())
        assert [run.name for run in runs] == [f"sweep-cell00{n // 2}-seed{n % 2}" for n in range(8)]
        assert not any(RunRecord.open(workspace, r.name).spec.differences(r) for r in runs[:4])
        added = [(run.settings["pool"], run.settings["margin"]) for run in runs[4::2]]
        assert added == [("unseen", 0), ("unseen", 1)]
        SweepRecord.store(workspace, grid.request)


def test_counts_that_were_unchecked_are_still_marked(workspace):
    tables = {
        name: run_tables(RunRecord.open(workspace, name)) for name in ("texts", "prototypes-unseen")
    }
    assert ["checked" in own["counts"] for own in tables.values()] == [True, False]


def test_a_backbone_encodes_and_a_model_carries_it(answers):
    (backbone,) = zslray.list_backbones()
    assert (backbone.name, backbone.classes) == ("tuned", [f"shade{n}" for n in range(4)])
    zslray.remove_backbone("tuned")
    table = zslray.predict("tuned", "inputs/pictures/shade4", top=2, reject=0.05)
    assert_equal(table, recorded(answers, "tuned", "inputs/pictures/shade4"))


def test_a_review_has_its_answers_and_its_audit(answers):
    review = zslray.Review("texts")
    assert list(review.predictions["class"][:3]) == ["leak", "(none)", "noise"]
    assert (review.predictions["probability"] == 1).sum() >= 28
    assert review.accuracy.value == pytest.approx(answers["runs"]["reviewed"]["review/accuracy"])
    assert_equal(review.counts, recorded(answers, "reviewed"))


def test_a_scoring_and_a_list_of_samples_open(answers, mlflow_db):
    result = zslray.train("names", "pictures", name="pictures")
    scored = result.tables()["truth-samples"]
    right = 100 * (scored["class"] == scored["predicted"]).mean()
    assert (len(scored), result.metrics["truth/accuracy"]) == (30, pytest.approx(right))
    # The same pictures are known again by the digests of their content.
    again = zslray.evaluate("pictures", truth="inputs/pictures").tables()["truth-samples"]
    pd.testing.assert_frame_equal(again, scored, atol=2e-3)
    assert list(zslray.Review("pictures").predictions["class"]) == list(scored["predicted"])


@pytest.mark.slow
def test_a_folder_of_predictions_is_finished(private_ray):
    whole, kept = pd.read_parquet("predictions"), Path("predictions/part-000000.parquet")
    written = kept.stat().st_mtime_ns
    Path("predictions/part-000001.parquet").unlink()
    zslray.predict("table", "inputs/parts", out="predictions/", top=2)
    assert_equal(pd.read_parquet("predictions"), whole.drop(columns="sample"))
    assert kept.stat().st_mtime_ns == written
