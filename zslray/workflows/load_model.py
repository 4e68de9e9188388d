"""Find a trained model by any of its names."""

import logging
from pathlib import Path
from typing import Any

from zslray.errors import InputError, suggest
from zslray.experiment.groups import all_groups, find_run
from zslray.experiment.model_files import MODEL, PROBE, read_model
from zslray.experiment.record import RunRecord
from zslray.methods.model import Model
from zslray.storage import Folder, Workspace, user_path
from zslray.storage.formats import DamagedError
from zslray.workflows.results import RunResult, StudyResult

log = logging.getLogger(__name__)

# In a model's own folder, in a run's, and in an MLflow model's.
PLACES = (".", "model", "artifacts/model")


def load_model(source: str | Path | RunResult | StudyResult) -> Model[Any]:
    """The model of a result, of a named run or search, in a folder, or at an MLflow URI.

    A search, or a name that was trained with several seeds, gives its first seed's model.
    """
    workspace = Workspace.from_environment()
    if isinstance(source, StudyResult):
        source = source.final
    if isinstance(source, RunResult):
        source = source.each_seed[0].name
    if isinstance(source, str):
        if source.startswith(("runs:/", "models:/")):
            from zslray.tracking.pyfunc import fetch_model

            return fetch_model(workspace, source)
        if record := find_run(workspace, source):
            return _model_of(record)
    path = user_path(source)
    if not path.is_dir():
        known = (group.name for group in all_groups(workspace))
        hint = suggest(str(source), known)
        raise InputError(f"There is no run, study or model folder {str(source)!r}. {hint}")
    folders = [Folder.at(path / place) for place in PLACES]
    return read_model(next((f for f in reversed(folders) if MODEL.exists(f)), folders[0]))


def _model_of(record: RunRecord) -> Model[Any]:
    name = record.spec.name
    if not record.finished:
        raise InputError(f"The run {name!r} has not finished. Train it again to resume it.")
    if record.spec.is_trial:
        raise InputError(
            f"{name!r} is a trial or a sweep's validation cell, which keeps no model. "
            f"Name its search, {record.spec.study!r}, or make one: zslray evaluate {name}"
        )
    _warn_if_unchecked(record)
    return _read(record)


def check_method(record: RunRecord) -> None:
    """Refuse a run's weights if an edit to its method has changed what they mean."""
    _warn_if_unchecked(record)
    if record.model_folder.has(PROBE):
        _read(record)


def _read(record: RunRecord) -> Model[Any]:
    try:
        return read_model(record.model_folder)
    except InputError as error:
        if isinstance(error, DamagedError) or not record.source_folder.names():
            raise
        raise InputError(f"{error} The run has a copy in {record.source_folder}.") from None


def _warn_if_unchecked(record: RunRecord) -> None:
    if not record.model_folder.has(PROBE) and record.spec.is_edited():
        log.warning(
            "The code of %s has changed since %r was trained, so its answers may have too.",
            record.spec.method,
            record.spec.name,
        )
