"""What a run's pool was given as: each sample's name, its picture or text, and other columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pyarrow import ArrowException

from zslray.data.dataset import Dataset, Indices
from zslray.data.samples import SampleTable, content_digest
from zslray.experiment.record import RunRecord
from zslray.storage import Folder, Format

SAMPLES = Format("list of samples", 1, {"title": str})
FOLDER, TABLE, COLUMN = "samples", "samples.parquet", "column."
MOST_COLUMNS = 50
ANSWERED = "review/answered"
"""The metric of a run that a review saved."""


@dataclass(frozen=True, eq=False)
class GivenSamples:
    title: str
    table: pd.DataFrame
    """A row for each input: `sample`, `digest`, which is empty if it was skipped, and any of
    `path`, `text` and `column.NAME`. Those that were kept are the pool, in order."""
    reject: float | None = None
    """As `label` was asked."""

    @classmethod
    def of(cls, samples: SampleTable, kept: Sequence[int], reject: float | None = None) -> Self:
        table = pd.DataFrame({"sample": samples.names, "digest": ""})
        table.loc[kept, "digest"] = samples.take(kept).digests
        if samples.texts:
            table["text"] = samples.texts
        elif samples.pictures and not any(isinstance(each, bytes) for each in samples.pictures):
            table["path"] = [str(Path(str(each)).absolute()) for each in samples.pictures]
        for name in list(samples.cells)[:MOST_COLUMNS]:
            table[COLUMN + name] = samples.cells[name]()
        return cls(samples.title, table, reject)

    @classmethod
    def stored(cls, run: Folder) -> Self | None:
        if not SAMPLES.exists(folder := run / FOLDER):
            return None
        manifest = SAMPLES.read(folder)
        try:
            table = pd.read_parquet(BytesIO(folder.read(TABLE)))
        except (FileNotFoundError, ArrowException):
            raise SAMPLES.damaged(folder, TABLE) from None
        return cls(manifest["title"], table, manifest.get("reject"))

    @classmethod
    def of_rows(cls, dataset: Dataset, rows: Indices, title: str) -> Self:
        """A run that `label` did not make has only the data set, whose `rows` are its pool."""
        table, found = pd.DataFrame({"sample": (rows + 1).astype(str)}), [""] * len(rows)
        if dataset.image_paths:
            table["sample"] = table["path"] = [dataset.image_paths[row] for row in rows]
            found = SampleTable("", list(table["path"]), pictures=list(table["path"])).digests
        features = dataset.regions if dataset.pooled is None else dataset.pooled
        assert features is not None
        table["digest"] = [
            digest or content_digest(features[row : row + 1].tobytes())
            for digest, row in zip(found, rows.tolist(), strict=True)
        ]
        return cls(title, table)

    def write(self, run: Folder) -> None:
        (run / FOLDER).write(TABLE, self.table.to_parquet(index=False))
        SAMPLES.write(run / FOLDER, {"title": self.title, "reject": self.reject})

    def as_given(self) -> SampleTable:
        table = self.table
        cells = {c.removeprefix(COLUMN): table[c].tolist for c in table if c.startswith(COLUMN)}
        pictures = table["path"].tolist() if "path" in table else ()
        return SampleTable(self.title, table["sample"].tolist(), pictures=pictures, cells=cells)

    @cached_property
    def kept(self) -> Indices:
        return np.flatnonzero(self.table["digest"] != "")

    def find(self, digests: Sequence[str]) -> Indices | None:
        """Some samples' places in the pool, if all are in it."""
        own = self.table["digest"].iloc[self.kept].reset_index(drop=True).drop_duplicates()
        places = pd.Index(own).get_indexer(pd.Index(digests))
        return None if (places < 0).any() else own.index.to_numpy()[places]


def is_review(record: RunRecord) -> bool:
    outcome = record.outcome()
    return outcome is not None and ANSWERED in outcome.metrics


def recorded_reject(run: Folder) -> float | None:
    return SAMPLES.read(run / FOLDER).get("reject") if SAMPLES.exists(run / FOLDER) else None
