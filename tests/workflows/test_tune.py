import dataclasses
from collections import Counter
from functools import partial

import numpy as np
import optuna
import pandas as pd
import pytest

import zslray
from tests.processes import mlflow_runs, steps
from tests.toys import TOY, traced
from zslray.data.store import open_dataset
from zslray.experiment.record import RunRecord

ESZSL = ("tune", "eszsl", "--data", "digit-sets", "--name", "study")


def optuna_trials(workspace, name):
    """As optuna-dashboard opens it."""
    journal = optuna.storages.journal.JournalFileBackend(
        str(workspace.home / "studies" / name / "optuna.journal")
    )
    storage = optuna.storages.JournalStorage(journal)
    return optuna.load_study(study_name=name, storage=storage).trials


def test_a_search_is_recorded_extended_reused_and_removed(private_ray, cli, mlflow_db, workspace):
    printed = cli(*ESZSL, "--trials", 3, "--json")
    first = printed.json
    assert f"viewStateShareKey={first['run_id']}" in printed.err
    figures = workspace.home / "artifacts" / first["run_id"] / "artifacts/figures"
    assert {path.stem for path in figures.iterdir()} == {"history", "settings", "parallel"}
    best = max(first["trials"], key=lambda trial: trial["metrics"]["val/zsl"])
    assert first["best"] == best["settings"]
    assert first["trials"][0]["settings"] == {"feature_ridge": 1.0, "attribute_ridge": 0.1}
    assert not any("test/zsl" in trial["metrics"] for trial in first["trials"])
    assert cli(*ESZSL, "--trials", 3, "--json").json == first
    assert "folds is 1, not 2" in cli(*ESZSL, "--folds", 2).err

    more = cli(*ESZSL, "--trials", 5, "--json").json
    assert (more["trials"][:3], more["run_id"]) == (first["trials"], first["run_id"])
    assert len({tuple(trial["settings"].values()) for trial in more["trials"]}) == 5
    runs, client = mlflow_runs(mlflow_db)
    parents = Counter(run.data.tags.get("mlflow.parentRunId") for run in runs.values())
    assert parents[more["run_id"]] == 5
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert runs["study"].data.metrics["test/zsl"] == more["metrics"]["test/zsl"]
    assert steps(client, runs["study"], "val/zsl") == [1, 2, 3, 4, 5]
    files = workspace.home / "artifacts" / more["run_id"] / "artifacts"
    assert len(pd.read_parquet(files / "tables/trials.parquet")) == 5
    assert (figures / "importance.png").exists()

    again = zslray.train("eszsl", "digit-sets", recipe="study", in_process=True, name="again")
    assert again.metrics["test/zsl"] == pytest.approx(more["metrics"]["test/zsl"], abs=0.1)
    assert more["best"].items() <= RunRecord.open(workspace, "again").spec.settings.items()
    assert cli("runs", "remove", "study").status == 0
    assert [run.name for run in zslray.list_runs(trials=True)] == ["again"]
    assert list(mlflow_runs(mlflow_db)[0]) == ["again"]


def test_poor_trials_are_pruned_and_bad_ones_fail_alone(private_ray, mlflow_db, workspace):
    plans = [{}, {}, {}, {"fault": "diverge"}, {"fault": "memory"}, {"feature_ridge": -1}]
    plans.append({"noise": 50})

    def space(trial):
        trial.suggest_float("margin", -1, 1)
        return plans[trial.number]

    result = zslray.tune(space, "digit-sets", method=TOY, trials=len(plans), name="mixed")
    states = ["finished"] * 3 + ["failed"] * 3 + ["pruned"]
    assert list(result.trials["state"]) == states
    assert "diverged" in result.trials["error"][3]
    in_optuna = [trial.state.name for trial in optuna_trials(workspace, "mixed")]
    assert in_optuna == ["COMPLETE"] * 3 + ["FAIL"] * 3 + ["PRUNED"]
    runs, client = mlflow_runs(mlflow_db)
    assert runs["mixed-trial004"].info.status == "FAILED"
    assert runs["mixed-trial006"].data.tags["state"] == "pruned"
    assert steps(client, runs["mixed-trial006"], "val/zsl") == [1]


def test_folds_are_averaged_and_each_trains_its_shared_stage_once(
    private_ray, mlflow_db, workspace, tmp_path
):
    result = zslray.tune(
        {"method": TOY, "space": {"noise": {"low": 0.01, "high": 0.5}}},
        "digit-sets",
        settings={"shared": 2, "rounds": 3, "trace": str(tmp_path)},
        objective="harmonic",
        trials=3,
        folds=2,
        name="folded",
    )
    # Two folds, and the final run, whose stage has seen the validation classes.
    assert Counter(entry["round"] for entry in traced(tmp_path)) == {0: 3, 1: 3, 2: 7}
    folds = [RunRecord.open(workspace, f"folded-trial001-fold{fold}") for fold in (0, 1)]
    scores = [record.outcome().metrics["val/harmonic"] for record in folds]
    assert scores[0] != scores[1]
    assert result.trials["val/harmonic"][1] == pytest.approx(np.mean(scores))
    assert result.metrics["val/harmonic"] == result.trials["val/harmonic"].max()
    runs, _ = mlflow_runs(mlflow_db)
    assert runs["folded-trial001"].data.metrics["val/harmonic"] == pytest.approx(np.mean(scores))

    with pytest.raises(zslray.InputError, match=r"several folds.*folded-trial001-fold0"):
        zslray.compare("folded-trial001", "folded-trial000")
    with pytest.raises(zslray.InputError, match="names a study"):
        zslray.evaluate("folded-trial001-fold0", name="folded")
    zslray.remove_run("folded")
    assert mlflow_runs(mlflow_db)[0] == {}


def test_a_small_space_is_used_up_without_a_repeat(private_ray, mlflow_db):
    space = {"feature_ridge": [1 / 3, 10.0], "margin": {"low": 0, "high": 1, "step": 1}}
    study = zslray.tune(space, "digit-sets", method="eszsl", trials=10)
    points = study.trials[["settings.feature_ridge", "settings.margin"]]
    assert len(points) == len(points.drop_duplicates()) == 4
    assert (len(repr(study)) < 200, "0.33333" in repr(study) + study._repr_html_()) == (True, False)
    assert zslray.load_model(study).config.feature_ridge == study.best["feature_ridge"]


def test_an_interrupted_search_keeps_its_trials_seeds_and_fixed_settings(
    private_ray, mlflow_db, monkeypatch
):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    space = {"anchor": [1, 2, 3], "ridge": [1, 2]}
    tune = partial(zslray.tune, space, "digit-sets", method="prototypes", recipe="tiny", name="s")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("zslray.workflows.tune._run_trials", interrupt)
        tune(trials=1, seeds=2, settings={"ridge": 3})
    study = tune()
    assert (len(study.trials), len(study.final.runs), study.final.settings["ridge"]) == (1, 2, 3)
    assert tune(settings={"pool": "auto"}).metrics == study.metrics
    space["margin"] = [0, 1]
    with pytest.raises(zslray.InputError, match="its space is"):
        tune()


def test_an_objective_that_the_data_cannot_give_is_refused(workspace):
    random = np.random.default_rng(0)
    one_each = zslray.make_dataset(
        random.random((20, 4)), np.arange(20), random.random((24, 3)), unseen=range(20, 24)
    )
    with pytest.raises(zslray.InputError, match="val/harmonic needs held-out samples"):
        zslray.tune("eszsl", one_each, objective="harmonic")
    assert workspace.studies.names() == []


def test_a_spent_time_budget_starts_no_more_trials(private_ray, cli, mlflow_db):
    result = cli(*ESZSL, "--time-budget", "0.001s", "--json").json
    assert [trial["state"] for trial in result["trials"]] == ["finished"]


def test_test_labels_never_reach_the_choice(private_ray, mlflow_db, workspace):
    dataset, random = open_dataset(workspace, "digit-sets"), np.random.default_rng(0)
    labels = np.array(dataset.labels)
    for split in ("test_seen", "test_unseen"):
        rows = dataset.splits[split]
        labels[rows] = random.choice(np.unique(labels[rows]), len(rows))
    redrawn = dataclasses.replace(dataset, labels=labels)
    one, other = (zslray.tune("eszsl", data, trials=3) for data in (dataset, redrawn))
    assert one.best == other.best
    assert list(one.trials["val/zsl"]) == list(other.trials["val/zsl"])
    assert one.metrics["test/zsl"] > 50 > other.metrics["test/zsl"]


@pytest.mark.parametrize(
    ("space", "more", "words"),
    [
        ("feature_rige: [1, 2]", (), "Did you mean 'feature_ridge'?"),
        ("feature_ridge: {low: 2, high: 1}", (), "low must be below high"),
        ("feature_ridge: {low: 0, high: 1}", (), "can't be 0.0"),
        ("feature_ridge: {low: 1, hihg: 2}", (), "Did you mean 'high'?"),
        ("feature_ridge: 3", (), "give a range"),
        ("eval_every: {low: 1, high: 2.5}", (), "whole numbers"),
        ("pool: [unseen, mixd]", (), "can't be 'mixd'"),
        ("margin: [0, 1]", ("--set", "margin=1"), "no setting to search"),
        ("margin: [0, 1]", ("--objective", "test/zsl"), "never sees test scores"),
        ("margin: [0, 1]", ("--time-budget", "2"), "90s"),
        ("margin: [0, 1]", ("--trials", 0), "--trials is 1 or more"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(cli, workspace, tmp_path, space, more, words):
    (path := tmp_path / "space.yaml").write_text(f"method: eszsl\nspace:\n  {space}\n")
    printed = cli("tune", path, "--data", "digit-sets", *more)
    assert (printed.status, printed.out) == (2, "")
    assert words in printed.err
    assert workspace.studies.names() == []
