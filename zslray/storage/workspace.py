"""Where data sets, runs and studies are kept."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zslray.errors import InputError
from zslray.storage.folder import Folder


@dataclass(frozen=True)
class Workspace:
    """This machine's home, and the path or URI of the storage that all nodes share, if any."""

    home: Path
    location: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> "Workspace":
        home = Path(os.environ.get("ZSLRAY_HOME") or "~/.zslray").expanduser().resolve()
        return cls(home, os.environ.get("ZSLRAY_STORAGE") or None)

    @cached_property
    def storage(self) -> Folder:
        try:
            return Folder.at(self.location or self.home)
        except (OSError, ValueError):
            # pyarrow's message repeats the URI, credentials and all.
            raise InputError(
                "ZSLRAY_STORAGE is neither a path nor a URI that pyarrow can open, "
                "such as s3://bucket/zslray?region=eu-west-1."
            ) from None

    @property
    def runs(self) -> Folder:
        return self.storage / "runs"

    @property
    def studies(self) -> Folder:
        return self.storage / "studies"

    @property
    def stages(self) -> Folder:
        return self.storage / "stages"


def check_name(kind: str, name: str) -> str:
    """Refuse a name that would not be one plain folder on every file system."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,119}", name):
        raise InputError(
            f"{name!r} can't name a {kind}. Use up to 120 letters, digits, '.', '_' and '-', "
            "starting with a letter or a digit."
        )
    return name
