"""The only private calls into Ray. They keep a private Ray quiet and on loopback.

Ray has no public way to do either once it is imported. A Ray without these names still works:
its notices go to standard output, and it stays on loopback if its own variable says so.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any


def divert_notices(stack: ExitStack, receive: Callable[[str], object]) -> None:
    """Ray prints its notices, such as of a lost worker, on standard output, whatever it is told."""

    def notice(data: dict[str, Any], *_: object, **__: object) -> None:
        receive(" ".join(data["lines"]))

    _replace(stack, "ray._private.worker", "print_to_stdstream", notice)


def stay_on_loopback(stack: ExitStack) -> None:
    """Ray reads the variable for this when it is imported, and remembers the first token."""
    _replace(stack, "ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False)
    if loader := _find("ray._raylet:AuthenticationTokenLoader"):
        stack.callback(forget_token := loader.instance().reset_cache)
        forget_token()


def _replace(stack: ExitStack, module: str, name: str, value: object) -> None:
    if (before := _find(f"{module}:{name}")) is not None:
        stack.callback(setattr, _find(module), name, before)
        setattr(_find(module), name, value)


def _find(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError):
        return None
