"""A run's model as an MLflow pyfunc model: code and safetensors, and no pickle."""

from importlib import metadata
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
import yaml
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, TensorSpec
from mlflow.types import Schema as Columns
from mlflow.types.schema import AnyType
from PIL import Image

from zslray.encoders.text import text_columns
from zslray.experiment.model_files import CARRIED, MODEL
from zslray.experiment.record import RunRecord
from zslray.methods.schema import Schema
from zslray.storage import Folder
from zslray.tracking.logged_models import NAME, create_model, find_model

FILES = f"artifacts/{NAME}"
"""Where zslray's own model folder lies inside the MLflow model."""
LIBRARIES = (
    *("filelock", "mlflow", "numpy", "pandas", "pillow", "psutil", "pyarrow", "pydantic"),
    *("pyyaml", "rich", "safetensors", "scikit-learn", "scipy", "torch"),
)
UNCHECKED = "mlflow; python_version < '0'"
"""Stands in for the requirements while a model is saved, since MLflow checks real ones slowly."""
PARAMETERS = {"top": 1, "among": "all", "reject": 0.0}
IDS = ("sample", "id")
"""Optional input columns that name the samples."""


def log_model(client: MlflowClient, run_id: str, record: RunRecord) -> str | None:
    """Log a finished run's model, unless that has been done. Returns its id, if it has one."""
    if not MODEL.exists(record.model_folder):
        return None
    run = client.get_run(run_id)
    logged = find_model(client, run_id) or create_model(client, run, record)
    if logged.status == LoggedModelStatus.READY:
        return str(logged.model_id)
    description = Model(
        artifact_path=logged.artifact_location,
        run_id=run_id,
        model_uuid=logged.model_id,
        model_id=logged.model_id,
    )
    with TemporaryDirectory() as scratch:
        saved = _save(record, description, Path(scratch))
        client.log_model_artifacts(logged.model_id, saved)
        # MLflow finds `runs:/ID/model` among the run's own files, or by a logged model's name.
        client.log_artifacts(run_id, saved, NAME)
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, record.spec.rounds)])
    client.finalize_logged_model(logged.model_id, "READY")
    return str(logged.model_id)


def _save(record: RunRecord, description: Model, scratch: Path) -> str:
    folder, copy = record.model_folder, Folder.at(scratch / NAME)
    for name in set(folder.names()) - {CARRIED}:
        folder.copy_to(name, copy)
    for name in (folder / CARRIED).names():
        (folder / CARRIED).copy_to(name, copy / CARRIED)
    schema = Schema.model_validate(MODEL.read(record.model_folder)["schema"])
    inputs, example = _inputs(schema)
    libraries = [*LIBRARIES, "transformers"] if schema.source.backbone else [*LIBRARIES]
    if schema.source.backbone and find_spec("pillow_heif"):
        libraries += ["pillow-heif"]
    if text_columns(schema.source):
        libraries += ["transformers", "sentence-transformers"]
    outputs = {"rank": "long", "class": "string", "probability": "double"}
    sample, novelty = ColSpec(AnyType(), "sample"), ColSpec("double", "novelty", required=False)
    kinds = {int: "long", str: "string", float: "double"}
    parameters = [ParamSpec(name, kinds[type(value)], value) for name, value in PARAMETERS.items()]
    mlflow.pyfunc.save_model(
        scratch / "pyfunc",
        mlflow_model=description,
        python_model=Path(__file__).with_name("pyfunc_code.py"),
        artifacts={NAME: str(scratch / NAME)},
        # zslray is on no package index, so its code travels with the model.
        code_paths=[str(Path(__file__).parents[1])],
        pip_requirements=[UNCHECKED],
        signature=ModelSignature(
            inputs,
            Columns([sample, *(ColSpec(kind, name) for name, kind in outputs.items()), novelty]),
            ParamSchema(parameters),
        ),
        input_example=example,
    )
    _require(scratch / "pyfunc", list(map(_pinned, libraries)))
    return str(scratch / "pyfunc")


def _require(model: Path, requirements: list[str]) -> None:
    conda = yaml.safe_load((model / "conda.yaml").read_text())
    conda["dependencies"][-1] = {"pip": requirements}
    (model / "conda.yaml").write_text(yaml.safe_dump(conda))
    (model / "requirements.txt").write_text("\n".join(requirements))


def _pinned(library: str) -> str:
    try:
        # Without a build's label, such as +cpu, which no index has.
        return f"{library}=={metadata.version(library).partition('+')[0]}"
    except metadata.PackageNotFoundError:
        # The machine that trains on extracted features need not have the images extra.
        return library


def _inputs(schema: Schema) -> tuple[Columns, Any]:
    """What the model takes, and an example of it."""
    taken = schema.source.columns or ()
    ids = [ColSpec(AnyType(), name, required=False) for name in IDS if name not in taken]
    if schema.source.backbone:
        Image.new("RGB", (8, 8), "grey").save(file := BytesIO(), "PNG")
        example = pd.DataFrame({"image": [file.getvalue()]})
        return Columns([ColSpec("binary", "image"), *ids]), example
    if columns := schema.source.columns:
        example = pd.DataFrame(np.zeros((1, len(columns))), columns=columns)
        example[text_columns(schema.source)] = "some text"
        # MLflow would refuse whole numbers for a double, so the table reader checks the cells.
        return Columns([*(ColSpec(AnyType(), name) for name in columns), *ids]), example
    tensor = TensorSpec(np.dtype(np.float32), (-1, *schema.feature_shape))
    return Columns([tensor]), np.zeros((1, *schema.feature_shape), np.float32)
