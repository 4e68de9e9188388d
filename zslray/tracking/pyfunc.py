"""A run's model to MLflow and back. It is a pyfunc model of code and safetensors, and no pickle."""

from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import yaml
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus
from mlflow.store.artifact.utils.models import get_model_name_and_version

from zslray.data import tuned
from zslray.encoders.text import text_columns
from zslray.errors import InputError
from zslray.experiment.model_files import CARRIED, MODEL, read_model
from zslray.experiment.record import RunRecord
from zslray.methods.model import Model
from zslray.methods.schema import Schema
from zslray.storage import Folder, Workspace
from zslray.tracking.connection import OWN_MODEL, RECORD, connect, find_model, reading
from zslray.tracking.served import signature

LIBRARIES = (
    *("filelock", "mlflow", "numpy", "pandas", "pillow", "psutil", "pyarrow", "pydantic"),
    *("pyyaml", "rich", "safetensors", "scikit-learn", "scipy", "torch"),
)
UNCHECKED = "mlflow; python_version < '0'"
"""Stands in for the requirements while a model is saved, since MLflow checks real ones slowly."""


def log_model(client: MlflowClient, run_id: str, record: RunRecord) -> str | None:
    """Log a finished run's model, unless that has been done. Returns its id, if it has one."""
    if not MODEL.exists(record.model_folder):
        return None
    run, spec = client.get_run(run_id), record.spec
    name = spec.name.replace(".", "_")  # MLflow refuses dots here.
    logged = find_model(client, run_id) or client.create_logged_model(
        run.info.experiment_id, name, run_id, {RECORD: record.id}, run.data.params, spec.method
    )
    if logged.status != LoggedModelStatus.READY:
        with TemporaryDirectory() as scratch:
            saved = _save(record.model_folder, logged, Path(scratch))
            client.log_model_artifacts(logged.model_id, saved)
            # MLflow finds `runs:/ID/model` among the run's own files, or by a logged model's name.
            client.log_artifacts(run_id, saved, OWN_MODEL)
        if not (run.outputs and run.outputs.model_outputs):
            client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, spec.rounds)])
        client.finalize_logged_model(logged.model_id, "READY")
    return str(logged.model_id)


def _save(folder: Folder, logged: LoggedModel, scratch: Path) -> str:
    copy, saved = Folder.at(scratch / "model"), scratch / "pyfunc"
    for name in set(folder.names()) - {CARRIED}:
        folder.copy_to(name, copy)
    for name in (folder / CARRIED).names():
        (folder / CARRIED).copy_to(name, copy / CARRIED)
    schema = Schema.model_validate(MODEL.read(folder)["schema"])
    takes_and_gives, example = signature(schema)
    place, model_id = (logged.artifact_location, logged.source_run_id), logged.model_id
    mlflow.pyfunc.save_model(
        saved,
        mlflow_model=mlflow.models.Model(*place, model_uuid=model_id, model_id=model_id),
        python_model=Path(__file__).with_name("pyfunc_code.py"),
        artifacts={"model": copy.path},
        # zslray is on no package index, so its code travels with the model.
        code_paths=[str(Path(__file__).parents[1])],
        pip_requirements=[UNCHECKED],
        signature=takes_and_gives,
        input_example=example,
    )
    libraries = [*LIBRARIES, "transformers"] if schema.source.backbone else [*LIBRARIES]
    if schema.source.backbone and find_spec("pillow_heif"):
        libraries += ["pillow-heif"]
    if text_columns(schema.source):
        libraries += ["transformers", "sentence-transformers"]
    requirements = list(map(_pinned, libraries))
    conda = yaml.safe_load((saved / "conda.yaml").read_text())
    conda["dependencies"][-1] = {"pip": requirements}
    (saved / "conda.yaml").write_text(yaml.safe_dump(conda))
    (saved / "requirements.txt").write_text("\n".join(requirements))
    return str(saved)


def _pinned(library: str) -> str:
    try:
        # Without a build's label, such as +cpu, which no index has.
        return f"{library}=={metadata.version(library).partition('+')[0]}"
    except metadata.PackageNotFoundError:
        # The machine that trains on extracted features need not have the images extra.
        return library


def fetch_model(workspace: Workspace, uri: str) -> Model[Any]:
    """The model at a `runs:/` or `models:/` URI. Only weights and JSON are fetched, and no code."""
    with TemporaryDirectory() as scratch:
        with reading(f"MLflow gives no zslray model for {uri}"):
            client = connect(workspace)
            files = f"{_location(client, uri).rstrip('/')}/artifacts/model"
            folder = download_artifacts(files, dst_path=scratch, tracking_uri=client.tracking_uri)
        model = read_model(Folder.at(folder))
        if carried := tuned.CARRIED.get(revision := str(model.schema.source.revision)):
            tuned.CARRIED[revision] = Folder.at(tuned.BACKBONES.fetch(workspace, carried, revision))
        return model


def _location(client: MlflowClient, uri: str) -> str:
    """MLflow's own look-up asks its global tracking URI, which is not ours to set."""
    if uri.startswith("runs:/"):
        run_id, _, name = uri.removeprefix("runs:/").strip("/").partition("/")
        if (model := find_model(client, run_id, name or OWN_MODEL)) is None:
            raise InputError(f"The MLflow run {run_id} has no model named {name or OWN_MODEL!r}.")
        return str(model.artifact_location)
    found = get_model_name_and_version(client, uri)
    if len(found) == 1:
        return str(client.get_logged_model(*found).artifact_location)
    return client.get_model_version_download_uri(*found)
