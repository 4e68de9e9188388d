import zslray
from tests.finished_runs import finished_run
from tests.processes import mlflow_runs
from zslray.experiment.record import RunRecord


def test_a_refit_is_a_linked_run_on_the_same_split(cli, mlflow_db):
    first = zslray.train("eszsl", "digit-sets", name="first", in_process=True)
    refit = cli("evaluate", "first", "--set", "margin=1", "--json").json
    assert refit["metrics"]["test/zsl"] == first.metrics["test/zsl"]
    assert refit["metrics"]["test/seen"] < first.metrics["test/seen"]
    tags = mlflow_runs(mlflow_db)[0][refit["name"]].data.tags
    assert (tags["refit"], tags["refit_of_run_id"]) == ("true", first.run_id)
    assert cli("evaluate", "first", "--set", "margin=1.0", "--json").json == refit

    back = zslray.evaluate(refit["name"], settings={"margin": "auto"})
    assert back.metrics["test/harmonic"] == first.metrics["test/harmonic"]


def test_a_run_trained_again_under_its_name_gets_a_new_refit(mlflow_db, workspace):
    record = finished_run(workspace)
    stale = zslray.evaluate("eszsl")
    record.folder.remove()
    finished_run(workspace)
    assert zslray.evaluate("eszsl").name != stale.name


def test_a_trial_is_refitted_on_its_fold_and_gets_a_model(mlflow_db, workspace):
    trial = finished_run(workspace, "bivaegan", name="s-trial000", study="s", fold=1, seed=2)
    refit = zslray.evaluate("s-trial000")
    assert refit.metrics["val/zsl"] == trial.outcome().metrics["val/zsl"]
    record = RunRecord.open(workspace, refit.name)
    assert (record.spec.study, record.model_folder.has("manifest.json")) == (None, True)


def test_a_setting_that_needs_training_is_refused(cli, workspace):
    finished_run(workspace)
    printed = cli("evaluate", "eszsl", "--set", "feature_ridge=5")
    assert (printed.status, "A refit can change margin" in printed.err) == (2, True)


def test_seeds_that_are_removed_one_by_one_leave_mlflow_too(mlflow_db):
    zslray.train("eszsl", "digit-sets", name="two", seeds=2, in_process=True)
    zslray.remove_run("two-seed0")
    assert set(mlflow_runs(mlflow_db)[0]) == {"two", "two-seed1"}
    zslray.remove_run("two")
    assert mlflow_runs(mlflow_db)[0] == {}
