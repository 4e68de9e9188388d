"""The YAML files that users write: recipes, search spaces and jobs."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from zslray.errors import InputError, suggest

MAX_BYTES = 1 << 20

ModelT = TypeVar("ModelT", bound=BaseModel)


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, for the type that expects it to convert.

    YAML's own guesses would read 010 as 8, 1:30 as 90 and `no` as false.
    """

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few nested aliases can stand for gigabytes.
        if self.check_event(yaml.AliasEvent):
            place = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="write this alias out", problem_mark=place)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        empty = node.style is None and node.value in ("", "~", "null")
        return None if empty else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                problem = f"{key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def read_yaml(path: Path) -> dict[str, Any]:
    """A file's top-level mapping. Its values are text, None, lists and mappings."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a file of settings.")
        document = yaml.load(content, _Loader)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not YAML that zslray reads: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} should hold lines of the form 'key: value'.")
    return document


def parse_document(model: type[ModelT], document: Mapping[str, Any], place: str) -> ModelT:
    """Validate a document, and name its first mistake and where that is."""
    for key in document:
        if key not in model.model_fields:
            hint = suggest(str(key), model.model_fields)
            raise InputError(f"{place} has an unknown key {key!r}. {hint}")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        mistake = error.errors()[0]
        where = ", ".join([place, *map(str, mistake["loc"])])
        raise InputError(f"{where}: {mistake['msg'].removeprefix('Value error, ')}.") from None
