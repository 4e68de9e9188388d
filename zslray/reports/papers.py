"""The papers' tables: a grid of runs and the published figures, each in a file of its own."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from zslray.errors import unknown
from zslray.storage.documents import read_yaml

FOLDER = Path(__file__).parents[1] / "paper_tables"


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    method: str
    settings: dict[str, Any] = {}
    full_size: dict[str, Any] = {}
    """Settings that give way to a recipe that the user names."""
    refit: dict[str, Any] = {}
    """Settings applied after the training, which rows can then share."""
    published: dict[str, dict[str, float]] = {}
    """By metric, then by benchmark."""


class PaperTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    source: str
    metrics: list[str]
    settings: dict[str, Any]
    """The paper's pool and margin, which no recipe changes. A row's own settings go on top."""
    rows: list[Row]
    best_on_test: bool = True
    picked_by: Literal["each metric", "harmonic"] = "each metric"
    """How its authors chose, on the test set, the model whose scores they published."""
    each_seed: bool = False
    notes: list[str] = []


def table_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def read_table(name: str) -> PaperTable:
    if name not in table_names():
        raise unknown("table", name, table_names())
    return PaperTable.model_validate(read_yaml(FOLDER / f"{name}.yaml"))
