import dataclasses
from collections import Counter
from functools import partial
from itertools import chain, repeat
from unittest.mock import Mock

import numpy as np
import optuna
import pandas as pd
import pytest
import ray.tune
import scipy.stats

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
    assert f"/runs/{first['run_id']}?" in printed.err
    figures = workspace.home / "artifacts" / first["run_id"] / "artifacts/figures"
    assert {path.stem for path in figures.iterdir()} == {"history", "settings", "parallel"}
    assert first["best"] in [trial["settings"] for trial in first["trials"]]
    assert first["gain"]["low"] <= first["gain"]["value"] <= first["gain"]["high"]
    assert first["trials"][0]["settings"] == {"feature_ridge": 1.0, "attribute_ridge": 0.1}
    assert not any("test/zsl" in trial["metrics"] for trial in first["trials"])
    assert cli(*ESZSL, "--trials", 3, "--json").json == first
    assert "folds is 1, not 2" in cli(*ESZSL, "--folds", 2).err

    more = cli("tune", "--name", "study", "--trials", 5, "--json").json
    assert (more["trials"][:3], more["run_id"]) == (first["trials"], first["run_id"])
    assert len({tuple(trial["settings"].values()) for trial in more["trials"]}) == 5
    assert more["verdict"] in cli("tune", "--name", "study").out
    runs, client = mlflow_runs(mlflow_db)
    parents = Counter(run.data.tags.get("mlflow.parentRunId") for run in runs.values())
    assert parents[more["run_id"]] == 5
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert runs["study"].data.metrics["test/zsl"] == more["metrics"]["test/zsl"]
    description = runs["study"].data.tags["mlflow.note.content"]
    assert description.startswith(more["verdict"])
    assert f"zsl **{more['metrics']['test/zsl']:.1f}**" in description
    assert steps(client, runs["study"], "val/zsl") == [1, 2, 3, 4, 5]
    files = workspace.home / "artifacts" / more["run_id"] / "artifacts"
    assert len(pd.read_parquet(files / "tables/trials.parquet")) == 5
    assert len(pd.read_csv(files / "tables/trials.csv")) == 5
    assert (figures / "importance.png").exists()

    again = zslray.train("eszsl", "digit-sets", recipe="study", in_process=True, name="again")
    assert again.metrics["test/zsl"] == pytest.approx(more["metrics"]["test/zsl"], abs=0.1)
    assert more["best"].items() <= RunRecord.open(workspace, "again").spec.settings.items()
    assert cli("runs", "remove", "study").status == 0
    assert [run.name for run in zslray.list_runs(trials=True)] == ["again"]
    assert list(mlflow_runs(mlflow_db)[0]) == ["again"]


def test_poor_trials_are_pruned_and_bad_ones_fail_alone(
    private_ray, mlflow_db, workspace, tmp_path
):
    plans = [{}, {}, {"fault": "diverge"}, {"fault": "poison"}, {"feature_ridge": -1}, {}]
    plans += [{"noise": 50}, None]

    def space(trial):
        trial.suggest_float("margin", -1, 1)
        if plans[trial.number] is None:
            raise optuna.TrialPruned
        return plans[trial.number]

    tune = partial(zslray.tune, space, "digit-sets", method=TOY, name="mixed", parallel=1)
    tune(trials=6, settings={"trace": str(tmp_path)})
    assert {entry["alive"] for entry in traced(tmp_path)} == {1}
    # The first trial of another command is pruned by what the earlier ones scored.
    result = tune(trials=len(plans))
    states = ["finished"] * 2 + ["failed"] * 3 + ["finished"] + ["pruned"] * 2
    assert list(result.trials["state"]) == states
    assert "diverged" in result.trials["error"][2]
    in_optuna = [trial.state.name for trial in optuna_trials(workspace, "mixed")]
    assert in_optuna == ["COMPLETE"] * 2 + ["FAIL"] * 3 + ["COMPLETE"] + ["PRUNED"] * 2
    runs, client = mlflow_runs(mlflow_db)
    assert runs["mixed-trial003"].info.status == "FAILED"
    pruned = runs["mixed-trial006"]
    assert (pruned.data.tags["state"], pruned.info.status) == ("pruned", "KILLED")
    assert pruned.data.tags["mlflow.source.name"].startswith("#6: pruned at")
    assert steps(client, pruned, "val/zsl") == [1]


@pytest.mark.parametrize(("pruner", "scored"), [(None, [1, 2, 3, 4, 5]), ("none", [*range(1, 9)])])
def test_no_trial_is_pruned_while_it_warms_up(private_ray, mlflow_db, pruner, scored):
    result = zslray.tune(
        lambda trial: {"noise": 50 * trial.number},
        "digit-sets",
        method="tests.toys:Warming",
        settings={"rounds": 8},
        trials=2,
        parallel=1,
        pruner=pruner,
    )
    assert list(result.optuna.trials[1].intermediate_values) == scored


def test_folds_are_averaged_and_each_trains_its_shared_stage_once(
    private_ray, mlflow_db, workspace, tmp_path
):
    result = zslray.tune(
        {"method": TOY, "space": {"noise": {"low": 0, "high": 50}}},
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


def test_a_winner_is_confirmed_on_other_folds_and_seeds(
    private_ray, mlflow_db, workspace, tmp_path
):
    (recipe := tmp_path / "poor.yaml").write_text("noise: 50")
    tune = partial(zslray.tune, data="digit-sets", method=TOY, name="s", settings={"rounds": 1})
    first = tune({"noise": [50]}, recipe=recipe)
    assert (first.best, first.gain, "no trial beat" in first.verdict) == (
        {"noise": 50},
        (0, 0, 0),
        True,
    )

    wider = tune({"noise": [0, 50]})
    assert (wider.best, list(wider.trials["settings.noise"])) == ({"noise": 0}, [50, 0])
    checks = [
        RunRecord.at(workspace.studies / "s/confirmation" / name)
        for name in (workspace.studies / "s/confirmation").names()
    ]
    scores = {
        (r.spec.settings["noise"], r.spec.fold, r.spec.seed): r.outcome().metrics for r in checks
    }
    leads = [scores[0, n, n]["val/zsl"] - scores[50, n, n]["val/zsl"] for n in (1, 2, 3)]
    interval = scipy.stats.ttest_1samp(leads, 0).confidence_interval()
    assert (len(scores), wider.gain) == (6, pytest.approx((np.mean(leads), *interval)))
    assert wider.verdict.startswith(f"Trial 1 gains {wider.gain} over the starting settings")
    runs, _ = mlflow_runs(mlflow_db)
    chosen = {name: run.data.tags.get("chosen") for name, run in runs.items() if name != "s"}
    assert chosen == {
        f"s-{kind}00{n}": str(bool(n)).lower() for kind in ("trial", "final") for n in (0, 1)
    }
    assert runs["s"].data.metrics["gain/low"] == wider.gain.low
    with pytest.raises(zslray.InputError, match=r"trial 0 had noise=50.0, which the new one"):
        tune({"noise": [0, 1]})

    other = zslray.tune({"noise": [50, 25, 0]}, "digit-sets", method=TOY, start_from="s", trials=1)
    assert list(other.trials["settings.noise"]) == [0]


def test_a_trial_trains_once_for_several_values_of_a_refit_setting(
    private_ray, mlflow_db, workspace, tmp_path
):
    counts, settings = [2, 5, 20, 50, 200], {"trace": str(tmp_path), "classifier": "lda"}
    method = "tests.toys:WatchedBiVAEGAN"
    tune = partial(zslray.tune, data="digit-sets", method=method, recipe="tiny", name="s")
    trained = []
    study = tune(
        {"synthesis_count": counts},
        settings=settings,
        callbacks=[lambda study, trial: trained.append((trial.params, len(traced(tmp_path))))],
    )
    table = study.trials.set_index("settings.synthesis_count")
    assert (sorted(table.index), set(table["number"])) == (counts, {0})
    assert trained == [({"synthesis_count": table["val/zsl"].idxmax()}, 3)]
    refitted = zslray.evaluate("s-trial000", settings={"synthesis_count": 2}, name="refit")
    for metric in ("val/zsl", "val/harmonic"):
        assert table[metric][2] == pytest.approx(refitted.metrics[metric])
        assert table[metric][2] != table[metric][20]
    runs, _ = mlflow_runs(mlflow_db)
    shown = [run.data for name, run in runs.items() if name.startswith("s-trial")]
    logged = {int(run.params["synthesis_count"]): run.metrics["val/zsl"] for run in shown}
    assert logged == table["val/zsl"].to_dict()
    zslray.remove_run("s")
    assert list(mlflow_runs(mlflow_db)[0]) == ["refit"]


def test_several_methods_are_one_study(private_ray, cli, mlflow_db):
    arguments = ("tune", TOY, "prototypes", "--data", "digit-sets", "--name", "both", "--json")
    more = ("--set", "noise=50", "--set", "rounds=1", "--objective", "zsl")
    found = cli(*arguments, *more, "--objective", "time/seconds", "--trials", 4).json
    toy, prototypes = (trial["settings"] for trial in found["trials"][:2])
    assert toy == {"method": TOY, "feature_ridge": 1.0, "attribute_ridge": 0.1}
    assert (prototypes["method"], prototypes["anchor"]) == ("prototypes", 0.35)
    assert found["best"]["method"] == "prototypes"
    study = zslray.tune(name="both")
    assert (study.best, study.final.method) == (found["best"], "prototypes")
    assert isinstance(study.optuna, optuna.Study)
    assert [direction.name for direction in study.optuna.directions] == ["MAXIMIZE", "MINIMIZE"]
    assert list(study.front["number"]) == [trial.number for trial in study.optuna.best_trials]
    assert "front" in study.figures()
    assert zslray.load_model("both").config.anchor == study.best["anchor"]
    with pytest.raises(zslray.InputError, match="chose prototypes, not eszsl"):
        zslray.train("eszsl", "digit-sets", recipe="both")


def test_a_start_outside_the_space_is_scored_and_stays_the_start(private_ray, mlflow_db):
    space = {"pool": ["unseen"], "scale": [0.01, 0.02]}
    tune = partial(zslray.tune, method="prototypes", recipe="tiny", name="s")
    for study in (tune(space, "digit-sets", trials=1), tune(trials=2)):
        assert (study.best, study.final.name) == ({"pool": "auto", "scale": 35}, "s-start0")
        assert 90 < study.metrics["val/zsl"] != study.trials["val/zsl"][0]


def test_optunas_own_habits(private_ray, mlflow_db):
    def objective(metrics):
        return metrics["val/zsl"] - metrics["val/seen"] / 10

    def stop_at_four(study, trial):
        if trial.number == 0:
            study.enqueue_trial({"feature_ridge": 33.0, "attribute_ridge": 1.0})
        if trial.number == 3:
            study.stop()

    space = {
        "feature_ridge": ray.tune.loguniform(0.5, 500),
        "attribute_ridge": optuna.distributions.CategoricalDistribution([0.1, 1]),
    }
    tune = partial(zslray.tune, space, "digit-sets", method="eszsl", parallel=1, name="s")
    grid = optuna.samplers.GridSampler({"feature_ridge": [44.0], "attribute_ridge": [0.1, 1.0]})
    study = tune(
        objective=objective,
        sampler=grid,
        callbacks=[stop_at_four],
        start_from=[{"feature_ridge": 22}],
    )
    assert list(study.trials["settings.feature_ridge"]) == [22, 33, 1, 44]
    assert list(study.trials["objective"]) == list(objective(study.trials))
    runs, _ = mlflow_runs(mlflow_db)
    assert runs["s-trial002"].data.metrics["objective"] == study.trials["objective"][2]
    with pytest.raises(zslray.InputError, match="objective of 's' is a function"):
        tune()
    with pytest.raises(zslray.InputError, match="its objective gave trial 0 another score"):
        tune(objective=lambda metrics: 0)

    scores = tune(objective=objective, sampler="random", patience=4).trials["objective"]
    assert len(scores) - scores.idxmax() == 5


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

    space = {"anchor": [0.35, 2, 3], "ridge": [1, 2]}
    tune = partial(zslray.tune, space, "digit-sets", method="prototypes", recipe="tiny", name="s")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("zslray.workflows.tune._launch", interrupt)
        tune(trials=1, seeds=2, settings={"ridge": 3})
    # One failed read of the store ends nothing.
    with monkeypatch.context() as patch:
        faults = Mock(side_effect=chain([OSError("unreachable")], repeat(True)))
        patch.setattr("zslray.runtime.launcher.report_workers", faults)
        study = tune()
    assert faults.called
    assert (len(study.trials), len(study.final.runs), study.final.settings["ridge"]) == (1, 2, 3)
    assert tune(settings={"pool": "auto"}).metrics == study.metrics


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
        ("margin: [0, 1]", ("--sampler", "tpa"), "Did you mean 'tpe'?"),
        ("margin: [0, 1]", ("--pruner", "hyperband"), "asha"),
        ("margin: [0, 1]", ("--start-from", "nothing"), "no study"),
        ("margin: [0, 1]\nsettings: {margin: 1}", (), "both fixes margin under settings and"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(cli, workspace, tmp_path, space, more, words):
    (path := tmp_path / "space.yaml").write_text(f"method: eszsl\nspace:\n  {space}\n")
    printed = cli("tune", path, "--data", "digit-sets", *more)
    assert (printed.status, printed.out) == (2, "")
    assert words in printed.err
    assert workspace.studies.names() == []


@pytest.mark.parametrize(
    ("space", "more", "words"),
    [
        (lambda trial: trial.suggest_float("margin", 0, 1), {}, "returns nothing, or a dictionary"),
        (lambda trial: {"margn": 1}, {}, "Did you mean 'margin'"),
        ({"margin": ray.tune.randn()}, {}, "does not support"),
        ({"margin": [0, 1]}, {"start_from": [{"margin": 2}]}, "does not hold margin=2"),
        (None, {}, "or the name of a study"),
    ],
)
def test_mistakes_in_python_are_refused(workspace, space, more, words):
    with pytest.raises(zslray.InputError, match=words):
        zslray.tune(space, "digit-sets", method="eszsl", **more)
    assert workspace.studies.names() == []
