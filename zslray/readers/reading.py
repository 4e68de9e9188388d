"""What the user says of some files, and what the readers understood."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from zslray.data.dataset import Finding
from zslray.data.names import fold
from zslray.errors import unknown

log = logging.getLogger(__name__)


Unseen: TypeAlias = str | Path | Collection[str] | None
ClassNames: TypeAlias = str | Path | Collection[Any] | None


@dataclass
class Reading:
    """A command's options. Its tables share them, since an option may name a column of either."""

    ignore: Collection[str] = ()
    keep: Collection[str] = ()
    text: Collection[str] = ()
    key: str | None = None
    """What --class-column names."""
    by: Collection[str] = ()
    unseen: Unseen = None
    class_names: ClassNames = None
    encoder: str | None = None
    """The sentence encoder, if not the default."""
    has_options: bool = True
    """Whether options such as --ignore apply to these files, so that a refusal may advise them."""

    def __post_init__(self) -> None:
        self.ignore, self.keep, self.text = map(_listed, (self.ignore, self.keep, self.text))
        self._named = {"ignore": set(map(fold, self.ignore)), "keep": set(map(fold, self.keep))}
        self._met: set[str] = set()
        self.findings: list[Finding] = []

    def asks(self, option: str, name: str) -> bool:
        """Whether --ignore or --keep names this column or row."""
        self._met.add(name)
        return fold(name) in self._named[option]

    def say(
        self,
        file: object,
        role: str,
        why: str = "",
        column: str | None = None,
        row: int | None = None,
        remedy: str = "",
    ) -> None:
        """Record a Finding. One with a `remedy`, or of something skipped, is also a warning."""
        finding = Finding(str(file), column, row, role, "; ".join(filter(None, (why, remedy))))
        self.findings.append(finding)
        log.log(logging.WARNING if remedy or role == "skipped" else logging.INFO, "%s", finding)

    def finish(self) -> tuple[Finding, ...]:
        """All findings, once every option has met its column."""
        for option, names in self._named.items():
            for name in sorted(names - set(map(fold, self._met))):
                raise unknown(f"column to --{option} named", name, self._met)
        return tuple(self.findings)


def _listed(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))
