"""An existing name starts from its stored request, after today's defaults have moved on."""

import shutil

import pytest

import zslray
from tests.processes import ROOT
from zslray.experiment.record import RunRecord
from zslray.methods.eszsl import ESZSL
from zslray.workflows import spaces
from zslray.workflows.settings import resolve_settings
from zslray.workflows.train import places_of, plan_runs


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


@pytest.fixture
def plan(workspace):
    """Plans and stores the runs of the name `n`."""

    def planned(method, recipe=None, seed=None, seeds=None, **settings):
        places, data = places_of(workspace, "n", seed, seeds), zslray.load_data("small")
        specs = plan_runs(workspace, method, data, recipe, settings, places, data="small")
        return [RunRecord.start(workspace, spec).spec for spec in specs]

    return planned


def test_a_recipe_asks_for_the_defaults_that_it_leaves(plan):
    first = plan("dazle", "sun", calibration=0)
    assert plan("dazle", "sun", calibration=0) == plan("dazle") == first
    with pytest.raises(zslray.InputError, match="epochs is 100, not 20; gate is False, not True"):
        plan("dazle", "cub", calibration=0)


def test_a_recipe_is_repeated_on_a_name_whose_release_had_other_defaults(changed, monkeypatch):
    monkeypatch.setattr(ESZSL, "recipes", {"tiny": {"shots": 0}})
    assert zslray.train("eszsl", "small", recipe="tiny", name="eszsl").settings["margin"] == 0


def test_a_group_is_its_own_seeds(plan):
    asked = [{"seeds": 3}, {"seed": 10}, {}]
    seeds = [[spec.seed for spec in plan("eszsl", **options)] for options in asked]
    assert seeds == [[0, 1, 2], [10], [0, 1, 2, 10]]


def test_a_single_run_does_not_become_a_group(plan):
    plan("eszsl")
    with pytest.raises(zslray.InputError, match="single run"):
        plan("eszsl", seeds=2)


def test_a_kept_pool_is_announced_and_is_not_taken_for_auto(plan, caplog):
    caplog.set_level("INFO", "zslray")
    assert plan("prototypes", pool="unseen") == plan("prototypes")
    assert "keeps its settings: pool=unseen." in caplog.text
    with pytest.raises(zslray.InputError, match="pool is 'unseen', not 'mixed'"):
        plan("prototypes", pool="auto")


def test_the_pool_that_auto_chose_is_auto_again(plan, caplog):
    caplog.set_level("INFO", "zslray")
    assert plan("prototypes") == plan("prototypes") == plan("prototypes", pool="auto")
    assert "keeps its settings" not in caplog.text


def test_an_old_name_keeps_its_settings_and_a_new_one_gets_todays(changed, workspace, cli):
    logged = RunRecord.open(workspace, "eszsl").outcome().metrics
    printed = cli("train", "eszsl", "--data", "small", "--name", "eszsl", "--json")
    assert (printed.json["metrics"], "feature_ridge=1.0" in printed.err) == (logged, True)
    for explicit in ({"settings": {"margin": 3}}, {"recipe": "tiny"}):
        with pytest.raises(zslray.InputError, match=r"margin is 0\.0, not 3\.0"):
            zslray.train("eszsl", "small", name="eszsl", **explicit)
    zslray.train("eszsl", "small", recipe="tiny", name="new", in_process=True)
    configs = [RunRecord.open(workspace, name).spec.config for name in ("eszsl", "new")]
    assert [(c.feature_ridge, c.margin, c.added) for c in configs] == [(1, 0, False), (7, 3, True)]


def test_seeds_join_a_group_under_its_settings_and_its_shares(workspace, tmp_path):
    def train(**more):
        return zslray.train("prototypes", "small", name="group", in_process=True, **more)

    data = zslray.load_data("small")
    rows = [f"{data.class_names[label]},{label}" for label in data.unseen_classes]
    (shares := tmp_path / "shares.csv").write_text("\n".join(["class,share", *rows]))
    first = train(settings={"prior": str(shares), "ridge": 2}, seed=3, seeds=2)
    shares.unlink()
    assert train() == first
    with pytest.raises(zslray.InputError, match=r"ridge is 2\.0, not 1\.0"):
        train(settings={"ridge": 1}, seed=5)
    assert [run.name for run in train(seeds=3).runs] == [f"group-seed{n}" for n in (3, 4, 5)]
    added, before = (RunRecord.open(workspace, f"group-seed{n}").spec for n in (5, 3))
    assert (added.settings, added.shares) == (before.settings, before.shares)


def test_a_refits_name_keeps_its_settings():
    refit = zslray.evaluate("eszsl", settings={"margin": 2}, name="refit")
    assert zslray.evaluate("eszsl", name="refit") == refit
    with pytest.raises(zslray.InputError, match=r"margin is 2\.0, not 1\.0"):
        zslray.evaluate("eszsl", settings={"margin": 1}, name="refit")


def test_an_old_study_keeps_its_space(changed, monkeypatch, tmp_path):
    file = "method: eszsl\nobjective: seen\nspace: {margin: [0, 1]}"
    (tmp_path / "eszsl.yaml").write_text(file)
    with pytest.raises(zslray.InputError, match=r"exists, and its objective is"):
        zslray.tune(tmp_path / "eszsl.yaml", "small", trials=2, name="search")
    monkeypatch.setattr(spaces, "BUILT_IN", tmp_path)
    study = zslray.tune("eszsl", "small", trials=2, name="search")
    assert set(study.best) == {"feature_ridge", "attribute_ridge"}


def test_a_study_passes_on_its_pool_on_its_own_data_alone(workspace, tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/stored/release-0.3.0.zip", tmp_path)
    monkeypatch.setenv("ZSLRAY_HOME", str(tmp_path))
    pools = [
        resolve_settings(workspace.from_environment(), "prototypes", "search", {}, data).get("pool")
        for data in map(zslray.load_data, ["small", "table"])
    ]
    assert pools == ["unseen", None]


def test_a_runs_settings_are_a_recipe_wherever_one_is_taken(workspace):
    def train(name, **more):
        return zslray.train("prototypes", "small", name=name, in_process=True, **more)

    def recipe(name, method="prototypes"):
        return resolve_settings(workspace, method, name, {}, data)

    data = zslray.load_data("small")
    shares = {data.class_names[label]: float(label) for label in data.unseen_classes}
    first = train("tiny", settings={"ridge": 2, "pool": "unseen", "prior": shares})
    again = train("again", recipe="run:tiny")
    assert (again.prior, again.metrics["test/zsl"]) == (first.prior, first.metrics["test/zsl"])
    assert (recipe("again")["ridge"], recipe("again")["pool"]) == (2, "unseen")
    assert recipe("tiny") == {"iterations": 3}
    # The pool that auto chose is chosen anew, since the data set may be another.
    train("plain", settings={"ridge": 3})
    assert "pool" not in recipe("plain")
    with pytest.raises(zslray.InputError, match="'plain' trained prototypes, not eszsl"):
        recipe("plain", "eszsl")
    with pytest.raises(zslray.InputError, match="Did you mean 'plain'"):
        recipe("plane")

    rows = data.splits["train"]
    estimator = zslray.ZeroShotClassifier(data.class_vectors, "prototypes", recipe="plain")
    assert estimator.fit(data.pooled[rows], data.labels[rows]).model_.config.ridge == 3
