import pytest
from mlflow import MlflowClient

from tests.finished_runs import finished_run
from zslray.errors import InputError
from zslray.tracking.connection import connect, experiment_id

AGAIN = ("train", "eszsl", "--data", "digit-sets", "--name", "eszsl", "--json")


@pytest.fixture
def client(workspace, mlflow_db):
    return connect(workspace)


def chosen(client, workspace):
    return client.get_experiment(experiment_id(client, workspace)).name


def test_an_experiment_is_chosen_by_a_path_like_name_or_by_its_id(client, workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/a@example.org/birds")
    assert chosen(client, workspace) == "/Users/a@example.org/birds"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", client.create_experiment("paper"))
    assert chosen(client, workspace) == "paper"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "99")
    with pytest.raises(InputError, match="MLFLOW_EXPERIMENT_ID=99 names no experiment"):
        chosen(client, workspace)


def test_set_experiment_is_honoured_without_a_tracking_uri(
    client, workspace, mlflow_template, tmp_path, monkeypatch
):
    import shutil

    import mlflow

    assert chosen(client, workspace) == "zslray"
    shutil.copy(mlflow_template, tmp_path / "mlflow.db")
    monkeypatch.chdir(tmp_path)
    # So that both of MLflow's own notes of the choice are undone afterwards.
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "")
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    assert mlflow.set_experiment("paper").experiment_id == "1"
    assert chosen(client, workspace) == "paper"


@pytest.mark.parametrize("fault", ["deleted", "mlruns", "damaged"])
def test_a_store_that_will_never_take_a_run_gets_one_line(
    cli, workspace, mlflow_db, tmp_path, monkeypatch, fault
):
    finished_run(workspace)
    if fault == "deleted":
        client = MlflowClient(f"sqlite:///{mlflow_db}")
        client.delete_experiment(client.create_experiment("zslray"))
    elif fault == "mlruns":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", str(tmp_path / "mlruns"))
    else:
        (workspace.home / "mlflow.db").write_text("no database" * 100)
    remedy = {"deleted": "experiments restore", "mlruns": "migrate-filestore"}.get(fault, "aside")
    printed = cli(*AGAIN)
    assert (printed.json["run_id"], printed.err.count("\n")) == (None, 1)
    assert remedy in printed.err
    printed = cli("report")
    assert (printed.status, remedy in printed.err, "eszsl" in printed.out) == (0, True, True)
