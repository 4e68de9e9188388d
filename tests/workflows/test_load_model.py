import shutil

import pytest

import zslray
from tests.finished_runs import finished_run
from zslray.experiment.groups import seed_place
from zslray.experiment.record import RunRecord
from zslray.experiment.study import Arm, Choice, StudyRecord, StudySpec


def test_a_name_and_a_copied_folder_give_the_same_model(workspace, tmp_path):
    record = finished_run(workspace)
    shutil.copytree(record.model_folder.path, tmp_path / "copy")
    expected = zslray.load_model("eszsl").tensors["map"]
    for source in (tmp_path / "copy", str(tmp_path / "copy"), record.folder.path):
        assert zslray.load_model(source).tensors["map"].equal(expected)


def test_a_search_gives_its_final_runs_model(workspace):
    final = finished_run(workspace, settings={"feature_ridge": 7}, study="search")
    base = final.spec.model_copy(update={"name": "search"})
    study = StudyRecord.new(
        workspace.studies / base.name,
        spec=StudySpec(arms=[Arm(base=base, space={})], objectives=[""], folds=1),
    )
    with pytest.raises(zslray.InputError, match="no final run yet"):
        zslray.load_model("search")
    study.choose(Choice(trial=0, settings={}, runs=["eszsl"]))
    assert zslray.load_model("search").config.feature_ridge == 7


def test_a_name_trained_with_several_seeds_gives_the_first(workspace):
    for seed in (9, 10):
        finished_run(workspace, settings={"margin": seed}, **seed_place("many", seed))
    assert zslray.load_model("many").config.margin == 9


def test_what_has_no_model_says_why(workspace, tmp_path):
    trial = finished_run(workspace, name="trial", study="search", fold=0)
    RunRecord.start(workspace, trial.spec.model_copy(update={"name": "begun"}))
    for source, message in [
        ("trial", "Name its search"),
        ("begun", "has not finished"),
        ("no/such", "no run, study or model folder"),
        (tmp_path, "holds no model"),
    ]:
        with pytest.raises(zslray.InputError, match=message):
            zslray.load_model(source)
