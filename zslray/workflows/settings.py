"""From a recipe, the user's changes and what a name has stored, to a run's settings."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.errors import InputError, suggest
from zslray.experiment.groups import resolve
from zslray.experiment.spec import RunSpec
from zslray.experiment.study import StudyRecord
from zslray.methods.registry import find_method
from zslray.storage import Workspace
from zslray.storage.documents import read_yaml

log = logging.getLogger(__name__)


def resolve_settings(
    workspace: Workspace,
    method: str,
    recipe: str | Path | None,
    settings: Mapping[str, Any] | None,
    dataset: Dataset | None = None,
) -> dict[str, Any]:
    """The settings that a command gives. A recipe is a built-in one, else a file, else a study.

    A study passes on the pool that its runs had, unless `dataset` is another than its own.
    """
    start = {} if recipe is None else _recipe(workspace, method, recipe, dataset)
    return {**start, **(settings or {})}


def starting_from(stored: RunSpec | None, method: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """An existing name starts from its stored request, and not from today's defaults.

    `stored` is the `request` of the name's RunGroup, if it has one. A setting in `given` that
    differs stays in the result, so that `RunSpec.differences` finds it and the caller refuses it.
    """
    if stored is None or stored.method != method:
        return dict(given)
    config = stored.config
    recorded = config.model_dump(mode="json")
    unusual = config.model_dump(mode="json", exclude_defaults=True, exclude={"pool", *given})
    if kept := [f"{key}={value}" for key, value in unusual.items()]:
        log.info("The name exists, so it keeps its settings: %s.", ", ".join(kept))
    settings = recorded | dict(given)
    # `auto` leaves the choice to zslray, which has made it for this name.
    return settings | {"pool": config.pool} if settings["pool"] == "auto" else settings


def _recipe(
    workspace: Workspace, method: str, recipe: str | Path, dataset: Dataset | None
) -> dict[str, Any]:
    trainer_type, path = find_method(method), Path(recipe).expanduser()
    if isinstance(recipe, str) and recipe in trainer_type.recipes:
        return dict(trainer_type.recipes[recipe])
    if path.is_file() or isinstance(recipe, Path):
        settings = read_yaml(path)
        try:
            trainer_type.config_type.parse(settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return settings
    studies = StudyRecord.names(workspace)
    if recipe not in studies:
        hint = suggest(recipe, [*trainer_type.recipes, *studies])
        raise InputError(f"{recipe!r} is no recipe of {method}, no file and no study. {hint}")
    study = StudyRecord.open(workspace, recipe)
    base, choice = study.base, study.choice()
    if base.method != method:
        raise InputError(f"The study {recipe!r} searched {base.method}, not {method}.")
    if choice is None:
        raise InputError(f"The study {recipe!r} has no best settings yet. Let it finish.")
    if dataset is None or dataset.fingerprint == base.fingerprint:
        base = resolve(workspace, recipe).request
    return base.config.model_dump(mode="json") | choice.settings
