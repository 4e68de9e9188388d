"""Manifests: a stored thing exists once its manifest, written last, does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from zslray.errors import InputError
from zslray.progress import progress
from zslray.storage.folder import Folder

MANIFEST = "manifest.json"

Migration = Callable[[dict[str, Any], dict[str, Any]], None]
"""Edits a manifest and its thing's named tensors in place, from one version to the next.

A reader that wants the manifest alone gives it no tensors.
"""


class DamagedError(InputError):
    """A stored thing that can't be read, as against one that is absent or too new."""


@dataclass(frozen=True)
class Format:
    """A kind of stored thing, and the version of it that this release writes."""

    kind: str
    version: int
    fields: Mapping[str, type] = field(default_factory=dict)
    """The keys that a manifest of this version must have, and their types."""
    migrations: Mapping[int, Migration] = field(default_factory=dict)
    """One for each earlier version, by that version. They run in memory, and rewrite no file."""

    def __post_init__(self) -> None:
        if self.migrations.keys() != set(range(1, self.version)):
            raise ValueError(f"The {self.kind} format needs a migration from each earlier version.")

    def exists(self, folder: Folder) -> bool:
        return folder.has(MANIFEST)

    def names(self, parent: Folder) -> list[str]:
        """The complete things inside a folder."""
        return [name for name in parent.names() if self.exists(parent / name)]

    def write(self, folder: Folder, manifest: dict[str, Any]) -> None:
        folder.write_json(MANIFEST, {"format": self.kind, "version": self.version, **manifest})

    def read(self, folder: Folder, tensors: dict[str, Any] | None = None) -> dict[str, Any]:
        """The manifest in today's version. Any `tensors` are brought up to it, in place."""
        try:
            manifest = folder.read_json(MANIFEST)
            kind, version = manifest.pop("format"), manifest.pop("version")
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{folder} holds no {self.kind}: it has no {MANIFEST}.") from None
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise self.damaged(folder) from None
        if type(kind) is not str or type(version) is not int or version < 1:
            raise self.damaged(folder)
        if kind != self.kind:
            raise InputError(f"{folder} holds a {kind}, not a {self.kind}.")
        if version > self.version:
            raise InputError(
                f"{folder} is in {kind} format {version}, and this zslray reads up to "
                f"{self.version}. Upgrade zslray."
            )
        try:
            for earlier in range(version, self.version):
                self.migrations[earlier](manifest, {} if tensors is None else tensors)
        except (AttributeError, KeyError, TypeError) as error:
            raise self.damaged(folder) from error
        if not all(isinstance(manifest.get(key), type_) for key, type_ in self.fields.items()):
            raise self.damaged(folder)
        return dict(manifest)

    def damaged(self, folder: Folder, file: str = MANIFEST) -> DamagedError:
        return DamagedError(
            f"{folder}/{file} is damaged, or is not zslray's. "
            f"Restore it from a copy, or delete that folder and make the {self.kind} again."
        )

    def copy(self, source: Folder, target: Folder, description: str) -> None:
        """The manifest goes last, so that an interrupted copy leaves no half thing."""
        files = [name for name in source.names() if name != MANIFEST]
        with progress(description, len(files)) as update:
            for done, name in enumerate(files, 1):
                source.copy_to(name, target)
                update(done)
        target.write(MANIFEST, source.read(MANIFEST))

    def remove(self, folder: Folder) -> None:
        """The manifest goes first, so that an interrupted removal leaves no half thing."""
        folder.delete(MANIFEST)
        folder.remove()
