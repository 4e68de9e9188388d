"""A sweep's record in storage: its cells, and the runs that fill them."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from zslray.experiment.spec import RunSpec
from zslray.storage import Format, Workspace
from zslray.storage.records import Record


class Cell(BaseModel):
    settings: dict[str, Any]
    """What sets it apart from the sweep's other cells."""
    runs: list[str]
    """Its seeds' runs, and any that they are refitted from."""


class SweepRecord(Record):
    format, directory = Format("sweep", 1), "sweeps"

    base: RunSpec
    """Named as the sweep, with the settings that its cells share."""
    cells: list[Cell]
    """In the order in which they were first asked for."""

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
        if stored:
            return stored.stored(base=base, cells=every)
        return cls.new(workspace.sweeps / base.name, base=base, cells=every)

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(run for cell in self.cells for run in cell.runs))
