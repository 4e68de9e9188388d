"""What the real MLflow shows of a run."""

import pytest

import zslray
from tests.finished_runs import finished_run
from tests.processes import mlflow_runs, steps
from zslray.experiment.record import Round, RunRecord
from zslray.tracking.tracked import TrackedRun
from zslray.tracking.upload import Uploader


def test_a_model_has_its_runs_name_and_scores_and_goes_with_it_unless_registered(
    workspace, mlflow_db, caplog, monkeypatch
):
    records = [finished_run(workspace, name=name) for name in ("ridge0.1", "kept")]
    for record in records:
        Uploader(workspace).sync(TrackedRun(record))
    runs, client = mlflow_runs(mlflow_db)

    def models():
        found = client.search_logged_models([runs["kept"].info.experiment_id])
        return {model.name: model for model in found}

    assert {name: model.model_type for name, model in models().items()} == {
        "ridge0_1": "eszsl",
        "kept": "eszsl",
    }
    kept = models()["kept"]
    assert {each.key: each.value for each in kept.metrics} == records[1].outcome().metrics
    assert steps(client, runs["kept"], "test/zsl") == [1]
    for name in ("kept", "model"):
        assert zslray.load_model(f"runs:/{kept.source_run_id}/{name}").config.feature_ridge == 1

    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    client.create_registered_model("birds")
    client.create_model_version("birds", kept.model_uri, model_id=kept.model_id)
    zslray.remove_run("ridge0.1"), zslray.remove_run("kept")
    assert list(models()) == ["kept"]
    assert "registered as 'birds'" in caplog.text
    assert zslray.load_model("models:/birds/1").config.feature_ridge == 1


@pytest.mark.parametrize("step", [1, -1])
def test_a_share_curve_is_named_after_its_class_alone(workspace, mlflow_db, step):
    keys = {
        "C": "C",
        "C++": "C_plus_plus",
        "C#": "C_number",
        "we're": "we_apostrophe_re",
        "कल": "कल",
        "काल": "क_aa_ल",
        "कील": "क_ii_ल",
        "001.Blue Jay": "001.Blue Jay",
        "..": "stop_stop",
    }
    alike = ["a+", "a_plus", "x" * 300, "x" * 301, "\ue000", "\ue001"]
    shares = {name: place / 100 for place, name in enumerate([*keys, *alike])}
    spec = finished_run(workspace).spec.model_copy(update={"name": "shares"})
    record = RunRecord.start(workspace, spec)
    record.add_round(Round(number=1, metrics={}, prior=dict(list(shares.items())[::step])))
    Uploader(workspace).sync(TrackedRun(record))
    logged = mlflow_runs(mlflow_db)[0]["shares"].data.metrics
    assert {name: logged.get(f"share/{key}") for name, key in keys.items()} == {
        name: shares[name] for name in keys
    }
    assert sorted(logged.values()) == sorted(shares.values())


def test_prototypes_logs_its_shares_at_each_iteration(workspace, mlflow_db):
    records = [
        finished_run(workspace, "prototypes", {"iterations": n}, name=f"p{n}") for n in (1, 3)
    ]
    Uploader(workspace).sync(TrackedRun(records[1]))
    runs, client = mlflow_runs(mlflow_db)
    first, last = (record.outcome().prior for record in records)
    name = max(last, key=lambda name: abs(first[name] - last[name]))
    key = next(key for key, share in runs["p3"].data.metrics.items() if share == last[name])
    points = {p.step: p.value for p in client.get_metric_history(runs["p3"].info.run_id, key)}
    assert (list(points), points[1], points[3]) == ([1, 2, 3], first[name], last[name])


def test_metrics_that_no_round_holds_are_uploaded_once(workspace, mlflow_db):
    """As those of a saved review are."""
    record = finished_run(workspace)
    outcome = record.outcome()
    record.end(outcome.model_copy(update={"metrics": outcome.metrics | {"review/answered": 3.0}}))
    (record.folder / "rounds").remove()
    for _ in range(2):
        Uploader(workspace).sync(TrackedRun(record))
    runs, client = mlflow_runs(mlflow_db)
    assert runs["eszsl"].data.metrics == record.outcome().metrics
    assert steps(client, runs["eszsl"], "review/answered") == [0]
