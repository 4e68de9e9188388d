"""From what a user gives as a search space to a checked plan for the search."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

import zslray
from zslray.data.dataset import Dataset
from zslray.errors import InputError, suggest, unknown
from zslray.experiment.metrics import METRICS
from zslray.experiment.planning import plan_in_study, problem_of
from zslray.experiment.space import Space, Suggest
from zslray.experiment.study import COMPUTED, COSTS, Arm, StudySpec
from zslray.methods.own import method_name
from zslray.methods.registry import find_method
from zslray.methods.trainer import Trainer
from zslray.storage import user_path
from zslray.storage.documents import parse_document, read_yaml

log = logging.getLogger(__name__)

BUILT_IN = Path(zslray.__file__).with_name("tune_spaces")
OWN_METHOD = re.compile(r"[\w.]+:\w+")
NEED_SEEN = set(METRICS) - {"zsl", "unseen"}
SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

SpaceLike = str | Path | Mapping[str, Any] | Suggest | type[Trainer[Any]]
Objective = str | Sequence[str] | Callable[[dict[str, float]], float]


class SpaceFile(BaseModel):
    method: str
    space: dict[str, Any] | Suggest
    objective: str | list[str] | None = None
    recipe: str | None = None
    settings: dict[str, Any] | None = None


def read_space(given: SpaceLike, method: str | None, stored: Arm | None = None) -> SpaceFile:
    """A built-in space is a default, so a `stored` study keeps its own."""
    if isinstance(given, type) or (isinstance(given, str) and OWN_METHOD.fullmatch(given)):
        given = _inherited_space(method := method or method_name(given))
    if callable(given) and method is None:
        raise InputError('A function does not say which method it is for: add method="…".')
    if callable(given) or isinstance(given, Mapping):
        is_whole = isinstance(given, Mapping) and "space" in given
        place, document = "The space", cast(dict[str, Any], given if is_whole else {"space": given})
    else:
        place, document = str(given), read_yaml(path := _find(given))
        if path.parent.resolve() == BUILT_IN.resolve() and stored and stored.space:
            document = {"method": document["method"], "space": stored.space}
        if Path(str(document.get("recipe"))).suffix in (".yaml", ".yml"):
            document["recipe"] = str(path.parent / document["recipe"])
    file = parse_document(SpaceFile, {**document, **({"method": method} if method else {})}, place)
    if not callable(file.space) and (both := sorted(file.space.keys() & (file.settings or {}))):
        raise InputError(
            f"{place} both fixes {both[0]} under settings and searches it. Drop one of them. "
            "A value to start from goes in a recipe."
        )
    return file


def open_space(file: SpaceFile, fixed: Mapping[str, Any]) -> Suggest:
    """The function that draws from a space all but the `fixed` settings."""
    from zslray.experiment.search.draws import as_entry, with_fixed

    if callable(file.space):
        return with_fixed(file.space, fixed)
    entries = {}
    for name, entry in file.space.items():
        if name in fixed:
            log.info("%s is set to %s, so it is not searched.", name, fixed[name])
        elif type(entry).__module__.startswith("ray."):
            from zslray.runtime.ranges import as_distribution

            entries[name] = as_entry(as_distribution(name, entry))
        else:
            entries[name] = as_entry(entry)
    if not entries:
        raise InputError(f"The space of {file.method} leaves no setting to search.")
    return Space.parse(entries, find_method(file.method).config_type, f"The space of {file.method}")


def check_space(arm: Arm, space: Suggest, dataset: Dataset) -> list[str]:
    """Refuse a space that can't be searched, and return the settings that it varies."""
    from zslray.experiment.search.draws import Replay

    for name, value in space.extremes() if isinstance(space, Space) else ():
        plan_in_study(arm.base, dataset, {name: value}, fold=0)
    start, replay = arm.start, Replay(space, arm.start)
    returned = [name for name, value in (replay.settings or {}).items() if value != start.get(name)]
    varied = list(dict.fromkeys([*replay.spans, *returned]))
    for name in set(varied) - start.keys():
        raise unknown("setting", name, start)
    return varied


def check_objective(spec: StudySpec, dataset: Dataset) -> None:
    """Refuse an objective that some fold's held-out samples can't give."""
    wanted = [name for name in spec.objectives if name.removeprefix("val/") in NEED_SEEN]
    for fold in range(spec.folds) if wanted else ():
        problem = problem_of(plan_in_study(spec.base, dataset, {}, fold=fold), dataset)
        if not (problem.held_out_labels < problem.task.schema.seen_count).any():
            raise InputError(
                f"{wanted[0]} needs held-out samples of seen classes, and {spec.base.data}'s have "
                "too few to spare any. Choose --objective val/zsl."
            )


def parse_objectives(given: Objective) -> list[str]:
    if callable(given):
        return [COMPUTED]
    known, objectives = [*(f"val/{metric}" for metric in METRICS), *COSTS], []
    for name in [given] if isinstance(given, str) else given:
        if not isinstance(name, str):
            raise InputError("An objective is a metric's name, a list of names, or one function.")
        if name.startswith(("test/", "oracle/")):
            raise InputError(f"A search never sees test scores. Choose from {', '.join(known)}.")
        objectives.append(name if "/" in name else f"val/{name}")
        if objectives[-1] not in known:
            raise unknown("objective", name, known)
    return list(dict.fromkeys(objectives))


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
    path = user_path(given)
    if path.is_file():
        return path
    # The checkout's spelling, tune_spaces/NAME.yaml, works from an installed package too.
    if path.stem in built_in and str(given) in (path.stem, f"tune_spaces/{path.stem}.yaml"):
        return built_in[path.stem]
    raise InputError(f"{given} is no file and no built-in space. {suggest(path.stem, built_in)}")
