"""Calling a space: for a trial of Optuna's, or to see what it makes of given settings."""

from collections.abc import Hashable, Mapping, Set
from functools import cached_property
from random import Random
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from zslray.errors import InputError
from zslray.experiment.space import Suggest


def draw(space: Suggest, trial: Any) -> dict[str, Any] | None:
    """The settings that a space gives a trial, or None if it prunes the trial."""
    try:
        returned = space(trial)
    except optuna.TrialPruned:
        return None
    return {**trial.params, **(returned or {})}


def with_fixed(function: Suggest, fixed: Mapping[str, Any]) -> Suggest:
    """A user's function, whose draws the `fixed` settings override."""

    def space(trial: Any) -> Mapping[str, Any]:
        if not ((returned := function(trial)) is None or isinstance(returned, Mapping)):
            raise InputError(
                "A space function returns nothing, or a dictionary of further settings, not "
                f"{returned!r}. zslray trains and scores the trial; objective= says by what."
            )
        return {**(returned or {}), **fixed}

    return space


def as_entry(given: Any) -> Any:
    """One of Optuna's distributions as a space's file would have it. Anything else stays."""
    if isinstance(given, CategoricalDistribution):
        return list(given.choices)
    if isinstance(given, FloatDistribution | IntDistribution):
        step = {"log": True} if given.log else {"step": given.step}
        return {"low": given.low, "high": given.high} | step
    return given


class Prefixed:
    """A trial whose names begin with its method's, since methods have settings of one name."""

    def __init__(self, trial: optuna.Trial, prefix: str) -> None:
        self._trial, self._prefix = trial, prefix

    @property
    def params(self) -> dict[str, Any]:
        return without_prefix(self._trial.params, self._prefix)

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(self._trial, attribute)
        if not attribute.startswith("suggest_"):
            return found
        return lambda name, *more, **named: found(self._prefix + name, *more, **named)


def without_prefix(named: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {k.removeprefix(prefix): value for k, value in named.items() if k.startswith(prefix)}


class Replay(optuna.trial.FixedTrial):
    """What a space makes of given values. Where it can't draw one, it gets its own lowest."""

    def __init__(self, space: Suggest, values: Mapping[str, Any], number: int = 0) -> None:
        super().__init__({}, number)
        self._values, self._drawn = values, dict[str, Any]()
        self.spans: dict[str, BaseDistribution] = {}
        self.held: dict[str, Any] = {}
        """Those of the values that it asked for, and could have drawn."""
        drawn = draw(space, self)
        given = {name: values[name] for name in self.spans.keys() - self.held if name in values}
        self.settings = None if drawn is None else drawn | given
        """The values that it asked for, held or not, with what it returned. None if it prunes."""

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._drawn)

    @cached_property
    def study(self) -> optuna.Study:
        return optuna.create_study()

    def suggest_float(self, name: str, low: float, high: float, **more: Any) -> Any:
        return self._take(name, FloatDistribution(low, high, **more), low)

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> Any:
        return self._take(name, IntDistribution(low, high, log, step), low)

    def suggest_categorical(self, name: str, choices: Any) -> Any:
        return self._take(name, CategoricalDistribution(choices), choices[0])

    def _take(self, name: str, span: BaseDistribution, lowest: Any) -> Any:
        self.spans[name] = span
        if name in self._values and _holds(span, self._values[name]):
            self.held[name] = self._values[name]
        return self._drawn.setdefault(name, self.held.get(name, lowest))


def point_key(params: Mapping[str, Any]) -> Hashable:
    """Equal for equal values, though a stepped range gives 0.3 as 0.30000000000000004."""
    return frozenset((k, round(v, 12) if isinstance(v, float) else v) for k, v in params.items())


def unseen(
    space: Suggest, tried: Set[Hashable], random: Random, number: int, given: dict[str, Any]
) -> dict[str, Any] | None:
    """The `given` values, completed so that they were not `tried`, or None if that can't be done.

    Optuna's BruteForceSampler refuses a space that has grown, and one with a continuous branch.
    """
    spans = Replay(space, given, number).spans
    if (name := next((name for name in spans if name not in given), None)) is None:
        return None if point_key(given) in tried else given
    span: Any = spans[name]
    choices = getattr(span, "choices", None)
    if not (choices or span.step):
        return given
    count = len(choices) if choices else round((span.high - span.low) / span.step) + 1
    first = random.randrange(count)
    for place in (each % count for each in range(first, first + count)):
        value = choices[place] if choices else round(span.low + place * span.step, 12)
        if (found := unseen(space, tried, random, number, given | {name: value})) is not None:
            return found
    return None


def _holds(span: Any, value: Any) -> bool:
    if isinstance(span, CategoricalDistribution):
        return value in span.choices
    if not isinstance(value, int | float) or not span.low <= value <= span.high:
        return False
    steps = (value - span.low) / span.step if span.step else 0
    return bool(abs(steps - round(steps)) < 1e-8)
