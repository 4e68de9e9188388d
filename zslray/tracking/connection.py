"""The MLflow client and zslray's experiment."""

import os
import tempfile
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from zslray.storage import Workspace
from zslray.tracking.location import default_database, is_on_disk, tracking_uri

# Without it, MLflow's UI opens an experiment on its pages for language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


def connect(workspace: Workspace) -> MlflowClient:
    uri, database = tracking_uri(workspace), default_database(workspace)
    if not is_on_disk(uri):
        return MlflowClient(uri)
    # Processes that create a SQLite database together leave it unopenable.
    with _lock(workspace):
        if database and not database.exists():
            _create(database)
        return MlflowClient(uri)


def experiment_id(client: MlflowClient, workspace: Workspace) -> str:
    """The experiment that MLFLOW_EXPERIMENT_NAME names, or `zslray`; made if it is new."""
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "zslray"
    with _lock(workspace):
        if experiment := client.get_experiment_by_name(name):
            return str(experiment.experiment_id)
        artifacts = (workspace.home / "artifacts").as_uri() if default_database(workspace) else None
        return client.create_experiment(name, artifacts, EXPERIMENT_TAGS)


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.home / ".mlflow.lock")


def _create(database: Path) -> None:
    """Built aside and moved into place, so that a kill leaves no half-made database."""
    with tempfile.TemporaryDirectory(prefix=".", dir=database.parent) as folder:
        draft = Path(folder, database.name)
        artifacts = (database.parent / "artifacts").as_uri()
        SqlAlchemyStore(f"sqlite:///{draft}", artifacts).engine.dispose()
        draft.replace(database)
