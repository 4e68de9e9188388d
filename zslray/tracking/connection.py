"""The MLflow client, zslray's experiment, and a run's model in it."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, LoggedModel
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from zslray.errors import InputError
from zslray.storage import Workspace
from zslray.tracking import location

RECORD = "zslray.record"
"""The tag with the id of the record in storage that a run or a model shows."""
OWN_MODEL = "model"
"""Stands for a run's own model, whatever that is called."""
# Without it, MLflow's UI opens an experiment on its pages for language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
# Where MLflow's database holds an artifact's absolute address.
ADDRESSES = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def connect(workspace: Workspace) -> MlflowClient:
    uri, database = location.tracking_uri(workspace), location.default_database(workspace)
    if not location.is_on_disk(uri):
        return MlflowClient(uri)
    # Processes that create a SQLite database together leave it unopenable.
    with _lock(workspace):
        if database:
            (_follow_move if database.exists() else _create)(database)
        try:
            return MlflowClient(uri)
        except MlflowException:
            if urlsplit(uri).scheme == "sqlite":
                raise
            raise InputError(
                f"MLflow no longer takes a folder such as {uri} for MLFLOW_TRACKING_URI. Unset it, "
                "convert it with `mlflow migrate-filestore`, or set MLFLOW_ALLOW_FILE_STORE=true."
            ) from None


def experiment_id(client: MlflowClient, workspace: Workspace) -> str:
    """The experiment chosen in one of MLflow's ways, or `zslray`; made if it is new."""
    # Databricks names experiments by their paths in its workspace.
    default = "/Shared/zslray" if location.is_databricks(client.tracking_uri) else "zslray"
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or default
    # `mlflow.set_experiment` sets this variable too.
    if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        name = _by_id(client, workspace, chosen).name
    with _lock(workspace):
        if not (experiment := client.get_experiment_by_name(name)):
            artifacts = (workspace.home / "artifacts").as_uri()
            own = artifacts if location.default_database(workspace) else None
            return client.create_experiment(name, own, EXPERIMENT_TAGS)
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment {name!r} was deleted. Set MLFLOW_EXPERIMENT_NAME to another, "
            f"or restore it: mlflow experiments restore -x {experiment.experiment_id}"
        )
    return str(experiment.experiment_id)


def find_model(client: MlflowClient, run_id: str, name: str = OWN_MODEL) -> LoggedModel | None:
    info = client.get_run(run_id).info
    found = client.search_logged_models([info.experiment_id], f"source_run_id = '{info.run_id}'")
    own = (model for model in found if name == OWN_MODEL and RECORD in model.tags)
    return next(own, None) or next((model for model in found if model.name == name), None)


@contextmanager
def reading(failure: str = "MLflow can't be read") -> Iterator[None]:
    """Turn MLflow's errors into one line."""
    try:
        yield
    except (MlflowException, OSError) as error:
        reason = location.without_credentials(str(error)).partition("\n")[0]
        raise InputError(f"{failure}: {reason}") from None


def _by_id(client: MlflowClient, workspace: Workspace, chosen: str) -> Experiment:
    # Without a tracking URI, `mlflow.set_experiment` numbers it in the working folder's database.
    if location.default_database(workspace) and (here := Path("mlflow.db").resolve()).is_file():
        with suppress(MlflowException):
            return MlflowClient(location.sqlite_uri(here)).get_experiment(chosen)
    try:
        return client.get_experiment(chosen)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise InputError(f"MLFLOW_EXPERIMENT_ID={chosen} names no experiment. Unset it.") from None


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.home / ".mlflow.lock")


def _create(database: Path) -> None:
    """Built aside and moved into place, so that a kill leaves no half-made database."""
    with tempfile.TemporaryDirectory(prefix=".", dir=database.parent) as folder:
        draft = Path(folder, database.name)
        artifacts = (database.parent / "artifacts").as_uri()
        SqlAlchemyStore(location.sqlite_uri(draft), artifacts).engine.dispose()
        draft.replace(database)


def _follow_move(database: Path) -> None:
    """Point a moved or copied home's database at its own artifacts. MLflow has no call for it."""
    here = (database.parent / "artifacts").as_uri()
    ours = (
        "SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags USING "
        "(experiment_id) WHERE key = ? AND artifact_location LIKE 'file://%/artifacts' "
        "AND artifact_location != ?"
    )
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            for (old,) in connection.execute(ours, (*EXPERIMENT_TAGS, here)).fetchall():
                for table, column in ADDRESSES:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"new": here, "old": old},
                    )
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise
        raise InputError(
            f"{database} is damaged. Move it aside; running a name again uploads it anew."
        ) from None
