"""Models back from MLflow. Only weights and JSON are fetched, and no shipped code is run."""

from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version

from zslray.data import tuned
from zslray.errors import InputError
from zslray.experiment.model_files import read_model
from zslray.methods.model import Model
from zslray.storage import Folder, Workspace
from zslray.tracking.connection import connect
from zslray.tracking.location import without_credentials
from zslray.tracking.logged_models import NAME, find_model
from zslray.tracking.pyfunc import FILES


def fetch_model(workspace: Workspace, uri: str) -> Model[Any]:
    """The model at a `runs:/` or `models:/` URI."""
    with TemporaryDirectory() as scratch:
        try:
            client = connect(workspace)
            files = f"{_location(client, uri).rstrip('/')}/{FILES}"
            folder = download_artifacts(files, dst_path=scratch, tracking_uri=client.tracking_uri)
        except (MlflowException, OSError) as error:
            reason = without_credentials(str(error)).splitlines()[0]
            raise InputError(f"MLflow gives no zslray model for {uri}: {reason}") from None
        model = read_model(Folder.at(folder))
        if carried := tuned.CARRIED.get(revision := str(model.schema.source.revision)):
            tuned.CARRIED[revision] = Folder.at(tuned.BACKBONES.fetch(workspace, carried, revision))
        return model


def _location(client: MlflowClient, uri: str) -> str:
    """MLflow's own look-up asks its global tracking URI, which is not ours to set."""
    if uri.startswith("runs:/"):
        run_id, _, name = uri.removeprefix("runs:/").strip("/").partition("/")
        if (model := find_model(client, run_id, name or NAME)) is None:
            raise InputError(f"The MLflow run {run_id} has no model named {name or NAME!r}.")
        return str(model.artifact_location)
    found = get_model_name_and_version(client, uri)
    if len(found) == 1:
        return str(client.get_logged_model(*found).artifact_location)
    return client.get_model_version_download_uri(*found)
