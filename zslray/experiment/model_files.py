"""A model as files: safetensors plus JSON."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten
from typing import Any

import safetensors.torch
from pydantic import ValidationError
from torch import Tensor

from zslray.calibration.calibrated import calibration_of
from zslray.calibration.stored import drop_unmoved_means, from_tensors, to_tensors
from zslray.data import tuned
from zslray.data.dataset import Source
from zslray.errors import InputError
from zslray.experiment.checkpoints import tensor_file
from zslray.experiment.probe import agree, probe
from zslray.methods.model import Model
from zslray.methods.registry import KNOWN, find_method
from zslray.methods.schema import Schema
from zslray.storage import Folder, Format, Workspace

MODEL = Format(
    "model", 2, {"method": str, "settings": dict, "schema": dict}, {1: drop_unmoved_means}
)
TENSORS = "model.safetensors"
CALIBRATION = "calibration.safetensors"
PROBE = "probe.safetensors"
CARRIED = "backbone"
PREFIX = "calibration.safetensors/"
"""Under which migrations find that file's tensors."""


def write_model(folder: Folder, method: str, model: Model[Any]) -> None:
    folder.write(TENSORS, weights := tensor_file(model.tensors))
    if calibration := calibration_of(model):
        folder.write(CALIBRATION, tensor_file(to_tensors(calibration)))
    if method not in KNOWN:
        # On the CPU, where it is read.
        make = partial(type(model), model.config, model.schema, safetensors.torch.load(weights))
        folder.write(PROBE, tensor_file(probe(make)))
    settings, schema = model.config.model_dump(mode="json"), model.schema.model_dump(mode="json")
    MODEL.write(folder, {"method": method, "settings": settings, "schema": schema})


def carry_backbone(folder: Folder, source: Source, workspace: Workspace) -> list[str]:
    """Copy a model's tuned backbone, if any, into its folder. Returns a note if that is lost."""
    if tuned.is_tuned(source.revision) and not tuned.BACKBONE.exists(folder / CARRIED):
        try:
            stored = tuned.find(workspace, str(source.backbone), str(source.revision))
        except InputError:
            return [f"The backbone {source.backbone} is gone, so the model takes no images."]
        tuned.BACKBONE.copy(Folder.at(stored), folder / CARRIED, "Copying the backbone")
    return []


def offer_backbone(folder: Folder) -> None:
    """Let this process find the backbone that a model carries, if it carries one."""
    if fingerprint := tuned.BACKBONES.fingerprint(folder / CARRIED):
        tuned.CARRIED[fingerprint] = folder / CARRIED


def read_model(folder: Folder) -> Model[Any]:
    # The manifest first, so that a newer format is refused and not taken for damage.
    MODEL.read(folder)
    tensors, calibrated = read_tensors(folder, TENSORS), folder.has(CALIBRATION)
    if calibrated:
        stored = read_tensors(folder, CALIBRATION)
        tensors |= {PREFIX + name: tensor for name, tensor in stored.items()}
    manifest = MODEL.read(folder, tensors)
    theirs = [name for name in tensors if calibrated and name.startswith(PREFIX)]
    fitted = {name.removeprefix(PREFIX): tensors.pop(name) for name in theirs}
    try:
        schema = Schema.model_validate(manifest["schema"])
    except ValidationError:
        raise MODEL.damaged(folder) from None
    offer_backbone(folder)
    method = find_method(manifest["method"])

    def make() -> Model[Any]:
        config = method.config_type.parse_stored(manifest["settings"])
        return method.model_type(config, schema, dict(tensors))

    if folder.has(PROBE):
        _refuse_edited(manifest["method"], make, read_tensors(folder, PROBE))
    model = make()
    try:
        model.calibration = from_tensors(fitted) if calibrated else None
    except KeyError:
        raise MODEL.damaged(folder, CALIBRATION) from None
    return model


def _refuse_edited(method: str, make: Callable[[], Model[Any]], stored: dict[str, Tensor]) -> None:
    try:
        if agree(stored, probe(make)):
            return
        fault = ""
    except Exception as error:
        fault = f" ({shorten(repr(error), 200)})"
    raise InputError(
        f"This model no longer gives the answers that it was stored with{fault}, so {method} has "
        "changed. Restore the method's code as it was, or train it again under a new name."
    )


def read_tensors(folder: Folder, file: str, kind: Format = MODEL) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(folder.read(file))
    except (FileNotFoundError, safetensors.SafetensorError):
        raise kind.damaged(folder, file) from None
