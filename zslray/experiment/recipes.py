"""Settings to start from: a built-in recipe, a file, a search's best, or a run's."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.data.store import open_dataset
from zslray.errors import InputError, suggest
from zslray.experiment.groups import RunGroup, all_groups, find
from zslray.experiment.protocol import choose_pool
from zslray.experiment.spec import RunSpec
from zslray.experiment.study import StudyRecord
from zslray.methods.registry import find_method
from zslray.readers.classes.shares import read_shares
from zslray.storage import Workspace, user_path
from zslray.storage.documents import read_yaml

RUN_PREFIX = "run:"
"""Names a run or a search even where a built-in recipe or a file has its name."""


def read_recipe(
    workspace: Workspace, method: str, recipe: str | Path, dataset: Dataset | None = None
) -> dict[str, Any]:
    """A search passes on the pool that its runs had, unless `dataset` is another than its own."""
    trainer_type, path = find_method(method), user_path(recipe)
    if isinstance(recipe, str) and recipe in trainer_type.recipes:
        return dict(trainer_type.recipes[recipe])
    if path.is_file() or isinstance(recipe, Path):
        settings = read_yaml(path)
        try:
            trainer_type.config_type.parse(settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return settings
    if (group := find(workspace, recipe.removeprefix(RUN_PREFIX))) is None:
        hint = suggest(recipe, [*trainer_type.recipes, *(g.name for g in all_groups(workspace))])
        raise InputError(f"{recipe!r} is no recipe of {method}, no file, study or run. {hint}")
    if isinstance(group.owner, StudyRecord):
        settings = _of_study(group, group.owner, method, dataset)
    elif (spec := group.chosen(workspace).spec).method == method:
        settings = settings_of(workspace, spec)
    else:
        raise InputError(f"The run {group.name!r} trained {spec.method}, not {method}.")
    # A pool that was left open is not asked for, so an existing name keeps its own.
    if settings["pool"] == "auto" == trainer_type.config_type.model_fields["pool"].default:
        del settings["pool"]
    return settings


def settings_of(workspace: Workspace, spec: RunSpec) -> dict[str, Any]:
    """A run's, with `auto` for the pool that it chooses, and shares that no file holds now."""
    config = spec.config
    settings = config.model_dump(mode="json") | ({"prior": spec.shares} if spec.shares else {})
    # The data set and the file of shares may be gone.
    with suppress(InputError):
        dataset = open_dataset(workspace, spec.data, spec.fingerprint)
        left_open = config.model_copy(update={"pool": "auto"})
        if choose_pool(dataset, left_open, spec.fold) == config.pool:
            settings["pool"] = "auto"
        if spec.shares and read_shares(spec.settings["prior"], dataset) == spec.shares:
            settings["prior"] = spec.settings["prior"]
    return settings


def _of_study(
    group: RunGroup, study: StudyRecord, method: str, dataset: Dataset | None
) -> dict[str, Any]:
    if (choice := study.choice()) is None:
        raise InputError(f"The study {group.name!r} has no best settings yet. Let it finish.")
    if (base := study.spec.arms[choice.arm].base).method != method:
        raise InputError(f"The study {group.name!r} chose {base.method}, not {method}.")
    if len(study.spec.arms) == 1 and (dataset is None or dataset.fingerprint == base.fingerprint):
        base = group.request
    return base.config.model_dump(mode="json") | choice.settings
