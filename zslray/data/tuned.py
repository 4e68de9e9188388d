"""Fine-tuned backbones. Each is a folder that transformers loads, with a manifest.

A Source names one by its name and its fingerprint, never by a path, so it is the same everywhere.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from zslray.data.dataset import Source
from zslray.errors import InputError
from zslray.storage import Folder, Format, Workspace
from zslray.storage.shelf import Shelf

BACKBONE = Format("backbone", 1, {"fingerprint": str, "base": str, "data": str, "classes": list})
BACKBONES = Shelf(BACKBONE, "backbones", "backbones", BACKBONE.read)
SUFFIX = "-tuned"
"""Ends a fingerprint, which stands where a hub model's revision does."""
CARRIED: dict[str, Folder] = {}
"""By fingerprint, the backbones inside the models that this process has read."""


def is_tuned(revision: str | None) -> bool:
    return str(revision).endswith(SUFFIX)


def seal(directory: Path, base: str, data: str, classes: Iterable[str]) -> dict[str, Any]:
    """Make a saved model a stored backbone, and return its manifest."""
    digest = hashlib.sha256()
    for path in sorted(directory.glob("*.safetensors")):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    manifest = {"fingerprint": digest.hexdigest()[:32] + SUFFIX, "base": base, "data": data}
    BACKBONE.write(Folder.at(directory), manifest | {"classes": list(classes)})
    return BACKBONE.read(Folder.at(directory))


def tuning_step(manifest: dict[str, Any]) -> dict[str, Any]:
    """What the features' Source keeps of their backbone's history."""
    return {"tuning": {key: manifest[key] for key in ("base", "classes")}}


def classes_seen(source: Source) -> list[str]:
    """Those that the backbone of these features was tuned on."""
    return list(source.preprocessing.get("tuning", {}).get("classes", ()))


def find(workspace: Workspace, name: str, fingerprint: str) -> Path:
    """On this machine's disk."""
    # A run may have been removed since, and another trained under its name.
    if (carried := CARRIED.get(fingerprint)) and BACKBONES.fingerprint(carried) == fingerprint:
        return (
            Path(carried.path)
            if carried.is_local
            else BACKBONES.fetch(workspace, carried, fingerprint)
        )
    if (directory := BACKBONES.local(workspace, name, fingerprint)) is None:
        raise InputError(
            f"The tuned backbone {name!r} that made these features is not here. Push it from the "
            f"machine that has it, with: zslray backbones push {name}"
        )
    return directory
