"""A sweep's record in storage: what was asked for, its cells, and the runs that fill them."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from zslray.data.dataset import Dataset
from zslray.experiment.spec import RunSpec
from zslray.storage import Format, Workspace
from zslray.storage.records import Record


class Cell(BaseModel):
    method: str
    data: str
    settings: dict[str, Any]
    """Its values of the varied settings."""
    runs: list[str] = []
    """Its seeds' runs, and any that they are refitted from."""

    def is_at(self, other: "Cell") -> bool:
        return (self.method, self.data, self.settings) == (other.method, other.data, other.settings)


class SweepRequest(BaseModel):
    bases: list[RunSpec] = []
    """For each method on each data set, what its cells share. They are named as the sweep."""
    cells: list[Cell] = []
    """In the order in which they were first asked for."""
    vary: dict[str, list[Any]] = {}
    seeds: int = 1
    settings: dict[str, Any] = {}
    """Those that were set by name, which a method that is added later gets too."""
    recipes: dict[str, str] = {}
    """By method."""
    shares: dict[str, dict[str, Any]] = {}
    """By method, a prior's shares that no file holds."""
    auto_is_unseen: bool = False
    """In a sweep that began in version 1, pool=auto keeps the meaning that it had there."""

    @property
    def base(self) -> RunSpec:
        return self.bases[0]

    @property
    def method(self) -> str:
        """All of them, as a list of runs shows them."""
        return ", ".join(dict.fromkeys(base.method for base in self.bases))

    @property
    def data(self) -> str:
        return ", ".join(dict.fromkeys(base.data for base in self.bases))

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(run for cell in self.cells for run in cell.runs))

    def base_of(self, method: str) -> RunSpec | None:
        return next((base for base in self.bases if base.method == method), None)

    def vary_of(self, method: str) -> dict[str, list[Any]]:
        """What a method's cells vary. One that has none yet gets all of it."""
        varied = next((cell.settings for cell in self.cells if cell.method == method), self.vary)
        return {key: values for key, values in self.vary.items() if key in varied}

    def place(self, cell: Cell) -> int:
        """A cell's number. A new one is added."""
        if not any(map(cell.is_at, self.cells)):
            self.cells.append(cell)
        return next(number for number, known in enumerate(self.cells) if cell.is_at(known))

    def settings_on(self, dataset: Dataset, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The settings, with the pool named if `auto` would choose another today."""
        if not self.auto_is_unseen or settings["pool"] != "auto":
            return dict(settings)
        splits, skew = dataset.splits, dataset.skew
        mixed = len(splits["unlabelled"]) or (skew is not None and skew.seen_present is not None)
        pool = "mixed" if mixed else "unseen" if len(splits["test_unseen"]) else "none"
        return {**settings, "pool": pool}


def _name_method_and_data(manifest: dict[str, Any], _: object) -> None:
    """Version 1 had one method and one data set."""
    base, vary = manifest.pop("base"), dict[str, list[Any]]()
    for cell in manifest["cells"]:
        cell |= {"method": base["method"], "data": base["data"]}
        for key, value in cell["settings"].items():
            vary[key] = list(dict.fromkeys([*vary.get(key, []), value]))
    seeds = {run.rpartition("-seed")[2] for cell in manifest["cells"] for run in cell["runs"]}
    manifest |= {"bases": [base], "vary": vary, "seeds": len(seeds), "auto_is_unseen": True}


class SweepRecord(Record, SweepRequest):
    format, directory = Format("sweep", 2, migrations={1: _name_method_and_data}), "sweeps"

    bases: list[RunSpec] = Field(min_length=1)

    @classmethod
    def request(cls, workspace: Workspace, name: str) -> SweepRequest:
        """What a name has been asked for so far, to be added to."""
        stored = cls.find(workspace, name)
        return SweepRequest(**stored.model_dump()) if stored else SweepRequest()

    @classmethod
    def store(cls, workspace: Workspace, request: SweepRequest) -> "SweepRecord":
        if stored := cls.find(workspace, request.base.name):
            return stored.stored(**dict(request))
        return cls.new(workspace.sweeps / request.base.name, **dict(request))
