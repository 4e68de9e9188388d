"""The two errors that zslray raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in what the user gave. The message names the place and the remedy."""


class TrainingError(RuntimeError):
    """A run or a search that started and could not finish."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    by_case = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_case, n=1):
        return f"Did you mean {by_case[nearest[0]]!r}?"
    if not by_case:
        return "There are none yet."
    options = sorted(by_case.values())
    return f"Choose from {', '.join(options[:12])}{', …' if len(options) > 12 else '.'}"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    return InputError(f"There is no {kind} {name!r}. {suggest(name, known)}")
