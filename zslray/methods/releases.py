"""What defaults, recipes and built-in spaces meant in each release.

A command that names an old run or study is read as its release read it, so that it still finds
the settings that were recorded. Each release adds a file to `released/`.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml

from zslray.errors import InputError

Release = dict[str, dict[str, Any]]
"""`defaults`, `recipes` and `space`, by method. Empty for this zslray's own."""

PlanT = TypeVar("PlanT")


def as_recorded(plan: Callable[[Release], PlanT], conflicts: Callable[[PlanT], object]) -> PlanT:
    """Today's plan for a command or, if that conflicts with storage, a release's that does not."""
    if conflicts(today := plan({})):
        for path in sorted(Path(__file__).with_name("released").glob("*.yaml")):
            with suppress(InputError):
                if not conflicts(earlier := plan(yaml.safe_load(path.read_text()))):
                    return earlier
    return today
