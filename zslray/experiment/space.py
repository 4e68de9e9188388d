"""Search spaces: which settings a search varies, and over what."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, PositiveFloat, TypeAdapter, model_validator

from zslray.errors import InputError, unknown
from zslray.methods.config import Config
from zslray.storage.documents import parse_document

Suggest = Callable[[Any], Mapping[str, Any] | None]
"""A define-by-run function: it calls an Optuna trial's `suggest_…`; it may return settings too."""


class Range(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    low: float
    high: float
    log: bool = False
    step: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range starts above 0 and has no step")
        return self


@dataclass(frozen=True)
class Space:
    """A range or a list of choices for each setting. It is itself a define-by-run function."""

    dimensions: dict[str, Range | list[Any]]
    integers: frozenset[str]

    @classmethod
    def parse(cls, entries: Mapping[str, Any], config_type: type[Config], place: str) -> "Space":
        dimensions: dict[str, Range | list[Any]] = {}
        integers = set()
        for name, entry in entries.items():
            if name not in config_type.model_fields:
                raise InputError(f"{place}: {unknown('setting', name, config_type.model_fields)}")
            annotation = config_type.model_fields[name].annotation
            if isinstance(entry, Mapping):
                dimensions[name] = span = parse_document(Range, entry, f"{place}, {name}")
                if _is_integer(annotation):
                    integers.add(name)
                    if span.low % 1 or span.high % 1 or (span.step or 0) % 1:
                        raise InputError(f"{place}, {name}: its range takes whole numbers.")
            elif isinstance(entry, list) and entry:
                dimensions[name] = [_typed(config_type, name, value, place) for value in entry]
            else:
                raise InputError(
                    f"{place}, {name}: give a range such as {{low: 1, high: 10}} "
                    "or choices such as [1, 3, 10]."
                )
        return cls(dimensions, frozenset(integers))

    def __call__(self, trial: Any) -> None:
        for name, span in self.dimensions.items():
            if isinstance(span, list):
                trial.suggest_categorical(name, span)
            elif name in self.integers:
                low, high, step = int(span.low), int(span.high), int(span.step or 1)
                trial.suggest_int(name, low, high, step=step, log=span.log)
            else:
                trial.suggest_float(name, span.low, span.high, step=span.step, log=span.log)

    def extremes(self) -> list[tuple[str, Any]]:
        """Every choice, and both ends of every range."""
        return [
            (name, value)
            for name, span in self.dimensions.items()
            for value in (span if isinstance(span, list) else [span.low, span.high])
        ]

    def describe(self) -> dict[str, Any]:
        return {
            name: span if isinstance(span, list) else span.model_dump(exclude_defaults=True)
            for name, span in self.dimensions.items()
        }


def _is_integer(annotation: Any) -> bool:
    """True for int, and for the likes of `PositiveInt | None`."""
    return annotation is int or any(map(_is_integer, get_args(annotation)))


def _typed(config_type: type[Config], name: str, value: Any, place: str) -> Any:
    """A choice as the setting's own type, so that "3" from a file is 3 in the study."""
    field = config_type.model_fields[name]
    constrained: Any = Annotated[field.annotation, field]
    adapter = TypeAdapter(constrained)
    try:
        typed = adapter.dump_python(adapter.validate_python(value), mode="json")
    except ValueError:
        raise InputError(f"{place}: the setting {name} can't be {value!r}.") from None
    if isinstance(typed, list | dict):
        raise InputError(f"{place}, {name}: a choice is one number or word, not {value!r}.")
    return typed
