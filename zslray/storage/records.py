"""What runs, studies and sweeps have in common: a folder, whose manifest says what was asked."""

import time
import uuid
from contextlib import suppress
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from zslray.errors import InputError, unknown
from zslray.storage.folder import Folder
from zslray.storage.formats import DamagedError, Format
from zslray.storage.workspace import Workspace, check_name


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: ClassVar[Format]
    directory: ClassVar[str]

    folder: InstanceOf[Folder] = Field(exclude=True)
    id: str
    """Tells this one from an earlier, removed one of the same name."""
    created: float

    @classmethod
    def names(cls, workspace: Workspace) -> list[str]:
        return cls.format.names(workspace.storage / cls.directory)

    @classmethod
    def find(cls, workspace: Workspace, name: str) -> Self | None:
        folder = workspace.storage / cls.directory / check_name(cls.format.kind, name)
        return cls.at(folder) if cls.format.exists(folder) else None

    @classmethod
    def open(cls, workspace: Workspace, name: str) -> Self:
        if (record := cls.find(workspace, name)) is None:
            raise unknown(cls.format.kind, name, cls.names(workspace))
        return record

    @classmethod
    def at(cls, folder: Folder) -> Self:
        try:
            return cls.model_validate(cls.format.read(folder) | {"folder": folder})
        except (DamagedError, ValidationError):
            raise DamagedError(
                f"{folder}/manifest.json is damaged. Restore it, or run: "
                f"zslray runs remove {folder.name}"
            ) from None

    @classmethod
    def whole(cls, folder: Folder) -> Self | None:
        """The record in a folder, unless it is absent or damaged."""
        with suppress(InputError):
            return cls.at(folder)
        return None

    @classmethod
    def new(cls, folder: Folder, **fields: Any) -> Self:
        """Store a new record, in place of whatever an interrupted command left in the folder."""
        folder.remove()
        return cls(folder=folder, id=uuid.uuid4().hex, created=time.time(), **fields).stored()

    def stored(self, **changes: Any) -> Self:
        record = self.model_copy(update=changes)
        self.format.write(self.folder, record.model_dump(mode="json"))
        return self.at(self.folder)


def refuse_differences(kind: str, name: str, differences: list[str]) -> None:
    if differences:
        raise InputError(
            f"The {kind} {name!r} exists, and its {'; '.join(differences)}. Choose another name."
        )
