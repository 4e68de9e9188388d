"""A model as files: safetensors plus JSON."""

from typing import Any

import safetensors.torch
from pydantic import ValidationError

from zslray.methods.model import Model
from zslray.methods.registry import find_method
from zslray.methods.task import Schema
from zslray.methods.uncertainty.calibrated import Calibration
from zslray.storage import Folder, Format

MODEL = Format("model", 1, {"method": str, "settings": dict, "schema": dict})
TENSORS = "model.safetensors"
CALIBRATION = "calibration.safetensors"


def write_model(folder: Folder, method: str, model: Model[Any]) -> None:
    # Cloned, since safetensors refuses views of one buffer.
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in model.tensors.items()}
    folder.write(TENSORS, safetensors.torch.save(tensors))
    if model.calibration is not None:
        fitted = {name: t.contiguous().clone() for name, t in model.calibration.tensors().items()}
        folder.write(CALIBRATION, safetensors.torch.save(fitted))
    settings, schema = model.config.model_dump(mode="json"), model.schema.model_dump(mode="json")
    MODEL.write(folder, {"method": method, "settings": settings, "schema": schema})


def read_model(folder: Folder) -> Model[Any]:
    # The manifest first, so that a newer format is refused and not taken for damage.
    MODEL.read(folder)
    try:
        tensors = safetensors.torch.load(folder.read(TENSORS))
    except (FileNotFoundError, safetensors.SafetensorError):
        raise MODEL.damaged(folder, TENSORS) from None
    manifest = MODEL.read(folder, tensors)
    try:
        schema = Schema.model_validate(manifest["schema"])
    except ValidationError:
        raise MODEL.damaged(folder) from None
    method = find_method(manifest["method"])
    config = method.config_type.parse_stored(manifest["settings"])
    model = method.model_type(config, schema, tensors)
    if folder.has(CALIBRATION):
        try:
            model.calibration = Calibration.from_tensors(
                safetensors.torch.load(folder.read(CALIBRATION))
            )
        except (KeyError, safetensors.SafetensorError):
            raise MODEL.damaged(folder, CALIBRATION) from None
    return model
