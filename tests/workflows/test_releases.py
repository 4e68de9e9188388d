"""Commands that name what a release stored, after today's defaults and recipes have moved on."""

import shutil

import pytest

import zslray
from tests.processes import ROOT
from zslray.experiment.record import RunRecord
from zslray.methods.eszsl import ESZSL
from zslray.methods.registry import find_method
from zslray.workflows import spaces


@pytest.fixture(autouse=True)
def stored(workspace, mlflow_db):
    shutil.unpack_archive(ROOT / "tests/stored/format-1.zip", workspace.home)


@pytest.fixture
def changed(monkeypatch):
    class Config(ESZSL.config_type):
        before_added = {"added": False}  # noqa: RUF012
        feature_ridge: float = 7.0
        added: bool = True

    monkeypatch.setattr(ESZSL, "config_type", Config)
    monkeypatch.setattr(ESZSL, "recipes", {"tiny": {"margin": 3}})


def test_an_old_name_keeps_its_settings_and_a_new_one_gets_todays(changed, workspace):
    logged = RunRecord.open(workspace, "eszsl").outcome().metrics
    assert zslray.train("eszsl", "small", recipe="tiny", name="eszsl").metrics == logged
    with pytest.raises(zslray.InputError, match="Choose another name"):
        zslray.train("eszsl", "small", recipe="tiny", settings={"margin": 1}, name="eszsl")
    zslray.train("eszsl", "small", recipe="tiny", name="new", in_process=True)
    configs = [RunRecord.open(workspace, name).spec.config for name in ("eszsl", "new")]
    assert [(c.feature_ridge, c.margin, c.added) for c in configs] == [(1, 0, False), (7, 3, True)]


def test_an_old_study_keeps_its_space(changed, monkeypatch, tmp_path):
    (tmp_path / "eszsl.yaml").write_text("method: eszsl\nspace: {margin: [0, 1]}")
    monkeypatch.setattr(spaces, "BUILT_IN", tmp_path)
    study = zslray.tune("eszsl", "small", trials=2, name="search")
    assert set(study.best) == {"feature_ridge", "attribute_ridge"}


def test_every_released_recipe_is_still_there():
    import yaml

    for path in (ROOT / "zslray/methods/released").iterdir():
        for name, then in yaml.safe_load(path.read_text()).items():
            method = find_method(name)
            assert set(then["recipes"]) <= set(method.recipes)
            for recipe in then["recipes"].values():
                method.config_type.parse_stored(then["defaults"] | recipe)
