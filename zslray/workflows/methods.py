"""Describe the methods, their settings and their recipes."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from zslray.methods.descriptions import built_in, describe
from zslray.methods.registry import BUILT_IN


@dataclass(frozen=True)
class SettingInfo:
    default: Any
    description: str
    choices: list[str]
    refit: bool
    """Whether `evaluate` can change it without training again."""


@dataclass(frozen=True)
class MethodInfo:
    name: str
    description: str
    features: str
    """What it needs of a data set: pooled or regions."""
    settings: dict[str, SettingInfo]
    recipes: dict[str, dict[str, Any]]


def list_methods(*names: str) -> list[MethodInfo]:
    """The built-in methods or, if any are named, those; `module:Class` works too."""
    return [_describe(name) for name in names or BUILT_IN]


def _describe(name: str) -> MethodInfo:
    found = deepcopy(built_in().get(name)) or describe(name)
    settings = {key: SettingInfo(**about) for key, about in found["settings"].items()}
    return MethodInfo(name, found["description"], found["features"], settings, found["recipes"])
