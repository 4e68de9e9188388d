"""What is known of each built-in method, without importing it and so PyTorch.

`descriptions.json` is made from the trainers: python -m zslray.methods.descriptions
"""

import json
from functools import cache
from inspect import getdoc
from pathlib import Path
from typing import Any

from zslray.methods.registry import KNOWN, find_method

FILE = Path(__file__).with_suffix(".json")


@cache
def built_in() -> dict[str, dict[str, Any]]:
    return dict(json.loads(FILE.read_bytes()))


def describe(name: str) -> dict[str, Any]:
    method = find_method(name)
    settings = {
        key: {
            "default": field.get("default"),
            "description": " ".join(field.get("description", "").split()),
            "choices": field.get("enum", []),
            "refit": key in method.refit_settings,
        }
        for key, field in method.config_type.model_json_schema()["properties"].items()
    }
    return {
        "description": (getdoc(method) or "").partition("\n")[0],
        "features": method.features,
        "settings": settings,
        "recipes": {key: dict(recipe) for key, recipe in method.recipes.items()},
        "before_added": method.config_type.with_added({}),
    }


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(describe(name))}" for name in KNOWN)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
