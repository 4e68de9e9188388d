"""What a worker does with one part. It sends back a few numbers, and never the predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from zslray.calibration.scored_pool import ScoredPool, Sums
from zslray.data import tuned
from zslray.data.dataset import Floats
from zslray.data.samples import SampleTable
from zslray.encoders.encode import run_here
from zslray.methods.assignments import KEPT
from zslray.methods.model import Among, Model
from zslray.reports.predictions import prediction_table
from zslray.storage import Folder
from zslray.workflows.bulk.output import Output, Written
from zslray.workflows.bulk.reading import PartReader, reached
from zslray.workflows.count_by import Key, check_groups, groups_of
from zslray.workflows.inputs import read_inputs

COLUMNS = pa.schema({"sample": "string", "rank": "i8", "class": "string", "probability": "f8"})
"""Every file has the same types, even one whose samples were all bad."""
NOVELTY = pa.field("novelty", "f8")


@dataclass
class Totals:
    samples: int = 0
    skipped: int = 0
    cut: int = 0
    """Texts that were longer than the model reads."""
    example: str = ""
    """The name of a skipped sample."""

    def add(self, other: "Totals") -> None:
        self.samples += other.samples
        self.skipped += other.skipped
        self.cut += other.cut
        self.example = self.example or other.example


class Drawn(NamedTuple):
    keys: Floats
    """A random number for each sample. Those with the least make a random sample of all."""
    samples: SampleTable


@dataclass(frozen=True)
class PartClassifier:
    read: PartReader
    model: Model[Any] = field(repr=False)
    among: Among
    reject: float | None
    backbones: dict[str, Folder] = field(default_factory=tuned.CARRIED.copy)

    def predict(
        self, output: Output, top: int, part: int, pieces: pd.DataFrame
    ) -> tuple[Written, Totals]:
        schema = COLUMNS if self.reject is None else COLUMNS.append(NOVELTY)
        tables, totals = [schema.empty_table()], Totals()
        for samples, pool in self._scored(pieces, totals, top):
            table = prediction_table(pool, samples.names, samples.kept, top)
            tables.append(pa.Table.from_pandas(table, schema, preserve_index=False))
        return output.write(part, pa.concat_tables(tables), totals.samples, totals.skipped), totals

    def count(self, part: int, pieces: pd.DataFrame) -> tuple[dict[Key, Sums], Totals]:
        total, totals = dict[Key, Sums](), Totals()
        for samples, pool in self._scored(pieces, totals, KEPT):
            if kept := samples.kept:
                groups = groups_of(samples.take(kept), self.read.reading.by)
                add_sums(total, {key: pool.take(rows).sums() for key, rows in groups.items()})
        return total, totals

    def _scored(
        self, pieces: pd.DataFrame, totals: Totals, kept: int
    ) -> Iterator[tuple[SampleTable, ScoredPool]]:
        tuned.CARRIED.update(self.backbones)
        for samples in self.read(pieces):
            # A job of its own for the pictures would wait for the CPUs that this one holds.
            read = read_inputs(samples, self.model.schema, True, self.read.reading.text, run_here)
            skipped = [samples.names[row] for row in reached(read.samples).faults]
            totals.add(Totals(len(samples), len(skipped), read.cut, next(iter(skipped), "")))
            pool = ScoredPool.of(self.model, read.batches, self.among, self.reject, kept)
            yield read.samples, pool


def add_sums(total: dict[Key, Sums], more: Mapping[Key, Sums]) -> None:
    total |= {key: total[key] + sums if key in total else sums for key, sums in more.items()}
    check_groups(len(total))


def draw(read: PartReader, size: int, share: float, part: int, pieces: pd.DataFrame) -> list[Drawn]:
    """A random `share` of the part's good samples, and at most `size` of any table."""
    random, drawn = np.random.default_rng(part), []
    for samples in read(pieces):
        keys = random.random(len(samples.names))
        keys[list(samples.faults)] = 1
        rows = np.argsort(keys)[: min(size, int((keys < share).sum()))]
        drawn.append(Drawn(keys[rows], replace(samples, cells={}).take(rows.tolist())))
    return drawn
