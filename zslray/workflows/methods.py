"""Describe the methods, their settings and their recipes."""

from dataclasses import dataclass
from inspect import getdoc
from typing import Any

from zslray.methods.registry import BUILT_IN, find_method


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
    method = find_method(name)
    settings = {
        key: SettingInfo(
            default=field.get("default"),
            description=" ".join(field.get("description", "").split()),
            choices=field.get("enum", []),
            refit=key in method.refit_settings,
        )
        for key, field in method.config_type.model_json_schema()["properties"].items()
    }
    recipes = {key: dict(recipe) for key, recipe in method.recipes.items()}
    summary = (getdoc(method) or "").partition("\n")[0]
    return MethodInfo(name, summary, method.features, settings, recipes)
