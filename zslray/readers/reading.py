"""What the user says of an import's tables, and what the import understood."""

import logging
from collections.abc import Collection

from zslray.data.dataset import Finding
from zslray.data.names import fold
from zslray.errors import unknown

log = logging.getLogger(__name__)


class Reading:
    """Shared by the tables of one import, since an option may name a column of either."""

    def __init__(
        self,
        ignore: Collection[str] = (),
        keep: Collection[str] = (),
        text: Collection[str] = (),
        key: str | None = None,
        by: Collection[str] = (),
    ) -> None:
        """`text`, `key` and `by` are what --text, --class-column and --by name."""
        self.key, self.by = key, by
        self.text = [text] if isinstance(text, str) else list(map(str, text))
        self._options = {
            option: {fold(str(name)) for name in ([names] if isinstance(names, str) else names)}
            for option, names in (("ignore", ignore), ("keep", keep))
        }
        self._met: set[str] = set()
        self.findings: list[Finding] = []

    def asks(self, option: str, name: str) -> bool:
        """Whether --ignore or --keep names this column or row."""
        self._met.add(name)
        return fold(name) in self._options[option]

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
        for option, names in self._options.items():
            for name in sorted(names - set(map(fold, self._met))):
                raise unknown(f"column to --{option} named", name, self._met)
        return tuple(self.findings)
