"""From what a user gives as a search space to a checked plan for the search."""

import logging
import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import zslray
from zslray.data.dataset import Dataset
from zslray.errors import InputError, suggest, unknown
from zslray.experiment.metrics import METRICS
from zslray.experiment.planning import plan_in_study, plan_trial, problem_of
from zslray.experiment.space import Space, Suggest
from zslray.experiment.study import StudySpec
from zslray.methods.own import method_name
from zslray.methods.registry import find_method
from zslray.methods.trainer import Trainer
from zslray.storage.documents import parse_document, read_yaml

log = logging.getLogger(__name__)

BUILT_IN = Path(zslray.__file__).with_name("tune_spaces")
OWN_METHOD = re.compile(r"[\w.]+:\w+")
SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

SpaceLike = str | Path | Mapping[str, Any] | Suggest | type[Trainer[Any]]


class SpaceFile(BaseModel):
    method: str
    space: dict[str, Any]
    objective: str | None = None
    recipe: str | None = None
    settings: dict[str, Any] | None = None


def read_space(
    given: SpaceLike, method: str | None, fixed: Mapping[str, Any], stored: StudySpec | None = None
) -> tuple[SpaceFile, Suggest]:
    """A space's description, and the function that draws from it all but the `fixed` settings.

    A built-in space is a default, so a `stored` study of the same method keeps its own.
    """
    if isinstance(given, type) or (isinstance(given, str) and OWN_METHOD.fullmatch(given)):
        given = _inherited_space(method := method or method_name(given))
    if callable(given):
        if method is None:
            raise InputError('A function does not say which method it is for: add method="…".')
        return SpaceFile(method=method, space={}), lambda trial: {**(given(trial) or {}), **fixed}
    if isinstance(given, Mapping):
        place, document = "The space", given if "space" in given else {"space": given}
    else:
        place, document = str(given), read_yaml(path := _find(given))
        built_in = path.parent.resolve() == BUILT_IN.resolve()
        if built_in and stored and stored.space:
            document = {"method": document["method"], "space": stored.space}
    file = parse_document(SpaceFile, {**document, **({"method": method} if method else {})}, place)
    if not isinstance(given, Mapping) and file.recipe:
        beside = _find(given).parent / file.recipe
        file.recipe = str(beside) if beside.suffix in (".yaml", ".yml") else file.recipe
    entries = {name: entry for name, entry in file.space.items() if name not in fixed}
    if not entries:
        raise InputError(f"{place} leaves no setting to search.")
    for name in file.space.keys() & fixed:
        log.info("%s is set to %s, so it is not searched.", name, fixed[name])
    return file, Space.parse(entries, find_method(file.method).config_type, place)


def check_space(spec: StudySpec, space: Suggest, dataset: Dataset) -> set[str]:
    """Refuse a space that can't be searched, and return the settings that it varies."""
    if isinstance(space, Space):
        for name, value in space.extremes():
            plan_in_study(spec, dataset, {name: value}, fold=0)
        return set(space.dimensions)
    from zslray.experiment.journal import draw

    drawn, config_type = draw(space), spec.base.trainer_type.config_type
    for name in drawn.keys() - config_type.model_fields.keys():
        raise unknown("setting", name, config_type.model_fields)
    return {name for name, value in drawn.items() if value != spec.base.settings[name]}


def check_objective(spec: StudySpec, dataset: Dataset) -> None:
    """Refuse an objective that some fold's held-out samples can't give."""
    metric = spec.objective.removeprefix("val/")
    for run in plan_trial(spec, dataset, {}, 0):
        problem = problem_of(run, dataset)
        seen = problem.held_out_labels < problem.task.schema.seen_count
        if metric not in ("zsl", "unseen") and not seen.any():
            raise InputError(
                f"{spec.objective} needs held-out samples of seen classes, and {run.data}'s have "
                "too few to spare any. Choose --objective val/zsl."
            )


def parse_objective(objective: str) -> str:
    known = [f"val/{metric}" for metric in METRICS]
    if objective.startswith(("test/", "oracle/")):
        raise InputError(f"A search never sees test scores. Choose from {', '.join(known)}.")
    full = objective if "/" in objective else f"val/{objective}"
    if full not in known:
        raise unknown("objective", objective, known)
    return full


def parse_duration(duration: str | float | timedelta) -> float:
    """Seconds, from a number of them or from text such as 2h or 1h30m."""
    if isinstance(duration, str):
        part = r"(\d+(?:\.\d+)?)([dhms])"
        parts = re.findall(part, duration) if re.fullmatch(f"({part})+", duration) else []
        seconds = sum(float(number) * SECONDS[unit] for number, unit in parts)
    else:
        seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not seconds > 0:
        raise InputError(f"A time budget is such as 90s, 45m or 1h30m, not {duration!r}.")
    return seconds


def _inherited_space(method: str) -> str:
    """The space of the built-in method that a user's own is derived from."""
    names = {find_method(path.stem): path.stem for path in BUILT_IN.glob("*.yaml")}
    for base in find_method(method).__mro__:
        if base in names:
            return names[base]
    raise InputError(f"{method} derives from no built-in method. Give it a space in a YAML file.")


def _find(given: str | Path) -> Path:
    built_in = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    path = Path(given).expanduser()
    if path.is_file():
        return path
    # The checkout's spelling, tune_spaces/NAME.yaml, works from an installed package too.
    if path.stem in built_in and str(given) in (path.stem, f"tune_spaces/{path.stem}.yaml"):
        return built_in[path.stem]
    raise InputError(f"{given} is no file and no built-in space. {suggest(path.stem, built_in)}")
