"""From a command's arguments, and what its name has stored, to the study that it runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zslray.data.dataset import Dataset
from zslray.errors import InputError
from zslray.experiment.groups import resolve
from zslray.experiment.planning import plan_run
from zslray.experiment.space import Space, Suggest
from zslray.experiment.study import COMPUTED, METHOD, Arm, StudyRecord, StudySpec, merit
from zslray.reports.study import open_journal
from zslray.storage import Workspace
from zslray.storage.records import refuse_differences
from zslray.workflows.grid import own_recipes, own_settings
from zslray.workflows.settings import resolve_settings, starting_from
from zslray.workflows.spaces import (
    Objective,
    SpaceFile,
    SpaceLike,
    open_space,
    parse_objectives,
    read_space,
)

BORROWED = 3
"""The best trials that a search takes from the one that it starts from."""


def stored_spec(workspace: Workspace, record: StudyRecord) -> StudySpec:
    """With the pool that a single method's runs had in place of `auto`, unless they drew it."""
    first, *others = record.spec.arms
    if not (others or any("pool" in trial.settings for trial in open_journal(record).trials())):
        first = first.model_copy(update={"base": resolve(workspace, record.folder.name).request})
    return record.spec.model_copy(update={"arms": [first, *others]})


def plan_study(
    workspace: Workspace,
    dataset: Dataset,
    stored: StudySpec | None,
    given: Sequence[SpaceLike],
    *,
    method: str | None,
    recipe: str | Path | None,
    settings: Mapping[str, Any],
    objective: Objective | None,
    folds: int | None,
    **request: Any,
) -> tuple[StudySpec, list[Suggest]]:
    """What is left None is as in the stored study, or else the default. `request` is RunSpec's."""
    name, arms = request["name"], stored.arms if stored else []
    earlier = dict(enumerate(arms))
    if not given:
        if not all(arm.space for arm in arms):
            raise InputError(f"The space of {name!r} is a function. Give it again, from Python.")
        given = [{"method": arm.base.method, "space": arm.space} for arm in arms]
    files = [read_space(space, method, earlier.get(place)) for place, space in enumerate(given)]
    if not (objective := objective or next((f.objective for f in files if f.objective), None)):
        objective = stored.objectives if stored else "val/zsl"
        if objective == [COMPUTED]:
            raise InputError(
                f"The objective of {name!r} is a function. Give it again, from Python."
            )
    methods = [file.method for file in files]
    own = own_settings(methods, settings)
    recipes = own_recipes(workspace, methods, [recipe] if recipe else [])
    options = stored.base.model_dump(include={"seed", "workers"}) if stored else {}
    options |= {key: value for key, value in request.items() if value is not None}
    planned = [
        _plan_arm(workspace, dataset, earlier.get(place), file, recipes.get(of), own[of], options)
        for place, (file, of) in enumerate(zip(files, methods, strict=True))
    ]
    spec = StudySpec(
        arms=[arm for arm, _ in planned],
        objectives=parse_objectives(objective),
        folds=folds or (stored.folds if stored else 1),
    )
    refuse_differences("study", name, stored.differences(spec) if stored else [])
    return spec, [space for _, space in planned]


def first_settings(
    workspace: Workspace,
    spec: StudySpec,
    spaces: Sequence[Suggest],
    start_from: str | Sequence[Mapping[str, Any]] | Mapping[str, Any],
) -> list[tuple[int, dict[str, Any]]]:
    """Arms and their settings. A study lends what the spaces can take; a list must fit them."""
    from zslray.experiment.search.draws import Replay

    lent, firsts = isinstance(start_from, str), []
    if isinstance(start_from, str):
        start_from = _best_of(StudyRecord.open(workspace, start_from))
    methods = [arm.base.method for arm in spec.arms]
    for entry in [start_from] if isinstance(start_from, Mapping) else start_from:
        settings = dict(entry)
        method = settings.pop(METHOD, methods[0] if len(methods) == 1 else None)
        if method not in methods:
            if lent:
                continue
            raise InputError(f'start_from: say "method": one of {", ".join(methods)}, in {entry}.')
        arm = spec.arms[place := methods.index(method)]
        values = arm.base.config.parse(arm.start | settings).model_dump(mode="json")
        held = Replay(spaces[place], values).held
        outside = [key for key in settings if key not in held and values[key] != arm.start[key]]
        if outside and not lent:
            key = outside[0]
            raise InputError(
                f"start_from: the space of {method} does not hold {key}={values[key]}."
            )
        firsts.append((place, held))
    if lent and not firsts:
        raise InputError(f"start_from: that study has no finished trial of {', '.join(methods)}.")
    return firsts


def _best_of(record: StudyRecord) -> list[dict[str, Any]]:
    spec, finished = record.spec, open_journal(record).trials("finished")
    finished.sort(key=lambda trial: -merit(spec.objective, trial.metrics))
    best = filter(None, [record.choice(), *finished[:BORROWED]])
    arms = ((spec.arms[each.arm], each.settings) for each in best)
    return [arm.start | settings | {METHOD: arm.base.method} for arm, settings in arms]


def _plan_arm(
    workspace: Workspace,
    dataset: Dataset,
    stored: Arm | None,
    file: SpaceFile,
    recipe: str | Path | None,
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
) -> tuple[Arm, Suggest]:
    fixed = {key: stored.base.settings[key] for key in stored.fixed} if stored else {}
    space = open_space(file, fixed | dict(settings))
    start, under = (recipe, options["name"]) if recipe else (file.recipe, None)
    changes = (file.settings or {}) | dict(settings)
    given = resolve_settings(workspace, file.method, start, changes, dataset, under)
    # What was set by name still overrides the recipe and the space's own settings.
    given = {key: given[key] for key in given if key in settings or key not in fixed}
    asked = starting_from(stored.base if stored else None, file.method, given, dataset)
    shares = stored.base.shares if stored and "prior" not in given else None
    base = plan_run(file.method, dataset, asked, shares=shares, **options)
    # The pool is left open, since a drawn setting may decide it.
    pool = asked.get("pool", base.trainer_type.config_type.model_fields["pool"].default)
    arm = Arm(
        base=base.model_copy(update={"settings": base.settings | {"pool": pool}}),
        space=space.describe() if isinstance(space, Space) else None,
        fixed=tuple(fixed | dict(settings)),
    )
    return arm, space
