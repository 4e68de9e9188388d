"""Manifests: a stored thing exists once its manifest, written last, does."""

from dataclasses import dataclass
from typing import Any

from zslray.errors import InputError
from zslray.storage.folder import Folder

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Format:
    """A kind of stored thing, and the version of it that this release writes."""

    kind: str
    version: int

    def exists(self, folder: Folder) -> bool:
        return folder.has(MANIFEST)

    def names(self, parent: Folder) -> list[str]:
        """The complete things inside a folder."""
        return [name for name in parent.names() if self.exists(parent / name)]

    def write(self, folder: Folder, manifest: dict[str, Any]) -> None:
        folder.write_json(MANIFEST, {"format": self.kind, "version": self.version, **manifest})

    def read(self, folder: Folder) -> dict[str, Any]:
        try:
            manifest = dict(folder.read_json(MANIFEST))
            kind, version = manifest.pop("format"), manifest.pop("version")
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{folder} holds no {self.kind}: it has no {MANIFEST}.") from None
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{folder}/{MANIFEST} is damaged, or is not zslray's.") from None
        if kind != self.kind:
            raise InputError(f"{folder} holds a {kind}, not a {self.kind}.")
        if version > self.version:
            raise InputError(
                f"{folder} is in {kind} format {version}, and this zslray reads up to "
                f"{self.version}. Upgrade zslray."
            )
        return manifest

    def remove(self, folder: Folder) -> None:
        """The manifest goes first, so that an interrupted removal leaves no half thing."""
        folder.delete(MANIFEST)
        folder.remove()
