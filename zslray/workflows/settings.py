"""From a recipe and the user's changes to a run's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zslray.errors import InputError, suggest
from zslray.experiment.study import StudyRecord
from zslray.methods.registry import find_method
from zslray.methods.releases import Release
from zslray.storage import Workspace
from zslray.storage.documents import read_yaml


def resolve_settings(
    workspace: Workspace,
    method: str,
    recipe: str | Path | None,
    settings: Mapping[str, Any] | None,
    release: Release | None = None,
) -> dict[str, Any]:
    """A recipe is a built-in one's name, else a YAML file, else a study."""
    then = (release or {}).get(method)
    if then and recipe in then["recipes"]:
        start = then["recipes"][recipe]
    else:
        start = {} if recipe is None else _recipe(workspace, method, recipe)
    if then:
        start = find_method(method).config_type.parse_stored(then["defaults"]).model_dump() | start
    return {**start, **(settings or {})}


def _recipe(workspace: Workspace, method: str, recipe: str | Path) -> dict[str, Any]:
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
    base, choice = study.spec.base, study.choice()
    if base.method != method:
        raise InputError(f"The study {recipe!r} searched {base.method}, not {method}.")
    if choice is None:
        raise InputError(f"The study {recipe!r} has no best settings yet. Let it finish.")
    return base.config.model_dump(mode="json") | choice.settings
