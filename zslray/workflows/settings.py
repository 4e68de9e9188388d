"""From a recipe, the user's changes and what a name has stored, to a run's settings."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zslray import __version__
from zslray.data.dataset import Dataset
from zslray.experiment.groups import find
from zslray.experiment.protocol import auto_pool
from zslray.experiment.recipes import read_recipe
from zslray.experiment.spec import RunSpec
from zslray.methods.registry import find_method
from zslray.storage import Workspace

log = logging.getLogger(__name__)


def resolve_settings(
    workspace: Workspace,
    method: str,
    recipe: str | Path | None,
    settings: Mapping[str, Any] | None,
    dataset: Dataset | None = None,
    name: str | None = None,
) -> dict[str, Any]:
    """The settings that a command gives. `name` is what they are for, if that may exist.

    Under an existing name, a recipe also asks for the default of whatever it leaves out. Another
    release's defaults are not known, so its names keep those settings.
    """
    if recipe is None:
        return dict(settings or {})
    group, defaults = find(workspace, name) if name else None, {}
    if group and all(run.versions.get("zslray") == __version__ for run in group.records):
        defaults = find_method(method).config_type.model_construct().model_dump(mode="json")
    return {**defaults, **read_recipe(workspace, method, recipe, dataset), **(settings or {})}


def setting_keys(method: str) -> dict[str, str]:
    """The keys under which a method's settings can be set. `METHOD.KEY` is the later, and wins."""
    fields = find_method(method).config_type.model_fields
    return {prefix + key: key for prefix in ("", f"{method}.") for key in fields}


def starting_from(
    stored: RunSpec | None, method: str, given: Mapping[str, Any], dataset: Dataset | None = None
) -> dict[str, Any]:
    """An existing name starts from its stored request, and not from today's defaults.

    `stored` is the `request` of the name's RunGroup, if it has one. A setting in `given` that
    differs stays in the result, so that `RunSpec.differences` finds it and the caller refuses it.
    The stored pool counts as `auto` if that chooses it on `dataset`.
    """
    if stored is None or stored.method != method:
        return dict(given)
    config, settings = stored.config, stored.config.model_dump(mode="json") | dict(given)
    auto = "auto" if dataset is None else auto_pool(dataset)
    usual = {"pool"} if config.pool in (auto, auto if config.uses_pool else "none") else set()
    unusual = config.model_dump(mode="json", exclude_defaults=True, exclude={*usual, *given})
    if kept := [f"{key}={value}" for key, value in unusual.items()]:
        log.info("The name exists, so it keeps its settings: %s.", ", ".join(kept))
    if settings["pool"] == "auto" and config.pool == auto:
        settings["pool"] = auto
    return settings
