"""The papers' tables: their runs and published figures, and the benchmarks behind those."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from zslray.data.dataset import Dataset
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


@dataclass(frozen=True)
class Benchmark:
    """The sizes are those in the first table of each paper's supplement."""

    name: str
    recipe: str
    samples: int
    seen: int
    unseen: int
    attributes: int
    training_samples: int | None = None
    semantics: str = "att_splits.mat"

    def has_sizes(self, dataset: Dataset) -> bool:
        classes = len(dataset.seen_classes), len(dataset.unseen_classes)
        return (
            sum(map(len, dataset.splits.values())) == self.samples
            and (*classes, len(dataset.attribute_names))
            == (self.seen, self.unseen, self.attributes)
            and self.training_samples in (None, len(dataset.splits["train"]))
        )

    def has_features(self, dataset: Dataset, kind: str) -> bool:
        """Whether its `pooled` or `regions` features came from the benchmark's own files."""
        features, origin = getattr(dataset, kind), dataset.origin
        if features is None or features.shape[1:] != ((2048,) if kind == "pooled" else (49, 2048)):
            return False
        # DeepFashion comes as images; the others come as features.
        if origin.get("reader") == "deepfashion":
            return dataset.source.backbone == "microsoft/resnet-101"
        files = [origin.get(key) for key in ("reader", "features", "semantics")]
        own = files == ["xlsa17", "res101.mat", self.semantics]
        return dataset.source.backbone is None and (
            own if kind == "pooled" else files[0] == "dazle"
        )


BENCHMARKS = (
    Benchmark("awa1", "awa1", 30_475, 40, 10, 85),
    Benchmark("awa2", "awa2", 37_322, 40, 10, 85, 23_527),
    Benchmark("cub", "cub", 11_788, 150, 50, 312, 7_057),
    Benchmark("cub-sentences", "cub", 11_788, 150, 50, 1_024, 7_057, "sent_splits.mat"),
    Benchmark("sun", "sun", 14_340, 645, 72, 102, 10_320),
    Benchmark("deepfashion", "deepfashion", 289_222, 36, 10, 300, 204_885),
)


def find_benchmark(dataset: Dataset) -> Benchmark | None:
    """The benchmark whose sizes a data set has, whatever its features."""
    return next((benchmark for benchmark in BENCHMARKS if benchmark.has_sizes(dataset)), None)
