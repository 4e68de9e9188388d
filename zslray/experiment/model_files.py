"""A model as files: safetensors plus JSON."""

from typing import Any

import safetensors.torch

from zslray.errors import InputError
from zslray.methods.model import Model
from zslray.methods.registry import find_method
from zslray.methods.task import Schema
from zslray.storage import Folder, Format

MODEL = Format("model", 1)
TENSORS = "model.safetensors"


def write_model(folder: Folder, method: str, model: Model[Any]) -> None:
    # Cloned, since safetensors refuses views of one buffer.
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in model.tensors.items()}
    folder.write(TENSORS, safetensors.torch.save(tensors))
    settings, schema = model.config.model_dump(mode="json"), model.schema.model_dump(mode="json")
    MODEL.write(folder, {"method": method, "settings": settings, "schema": schema})


def read_model(folder: Folder) -> Model[Any]:
    manifest = MODEL.read(folder)
    method = find_method(manifest["method"])
    try:
        tensors = safetensors.torch.load(folder.read(TENSORS))
    except (FileNotFoundError, safetensors.SafetensorError):
        raise InputError(f"{folder}/{TENSORS} is missing or damaged.") from None
    config = method.config_type.parse(manifest["settings"])
    return method.model_type(config, Schema.model_validate(manifest["schema"]), tensors)
