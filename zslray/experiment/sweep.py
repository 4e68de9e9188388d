"""A sweep's record in storage: its cells, and the runs that fill them."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from zslray.experiment.record import reading_manifest
from zslray.experiment.spec import RunSpec
from zslray.storage import Folder, Format, Workspace

SWEEP = Format("sweep", 1)


class Cell(BaseModel):
    settings: dict[str, Any]
    """What sets it apart from the sweep's other cells."""
    runs: list[str]
    """Its seeds' runs, and any that they are refitted from."""


class _Manifest(BaseModel):
    base: RunSpec
    cells: list[Cell]
    id: str
    created: float


@dataclass(frozen=True)
class SweepRecord:
    folder: Folder
    base: RunSpec
    """Named as the sweep, with the settings that its cells share."""
    cells: list[Cell]
    """In the order in which they were first asked for."""
    id: str
    created: float

    @classmethod
    def at(cls, folder: Folder) -> "SweepRecord":
        with reading_manifest(folder):
            return cls(folder, **dict(_Manifest.model_validate(SWEEP.read(folder))))

    @classmethod
    def find(cls, workspace: Workspace, name: str) -> "SweepRecord | None":
        folder = workspace.sweeps / name
        return cls.at(folder) if SWEEP.exists(folder) else None

    @classmethod
    def extend(cls, workspace: Workspace, base: RunSpec, cells: Sequence[Cell]) -> "SweepRecord":
        """Store a sweep, or add cells and runs to the one of that name."""
        stored = cls.find(workspace, base.name)
        every = list(stored.cells) if stored else []
        for cell in cells:
            if known := next((old for old in every if old.settings == cell.settings), None):
                known.runs = list(dict.fromkeys(known.runs + cell.runs))
            else:
                every.append(cell)
        identity = (stored.id, stored.created) if stored else (uuid.uuid4().hex, time.time())
        manifest = _Manifest(base=base, cells=every, id=identity[0], created=identity[1])
        SWEEP.write(folder := workspace.sweeps / base.name, manifest.model_dump(mode="json"))
        return cls.at(folder)

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(run for cell in self.cells for run in cell.runs))
