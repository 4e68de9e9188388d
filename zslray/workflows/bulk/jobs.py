"""Predicting, counting and sampling as Ray Data jobs. No prediction comes back to the driver."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from zslray.calibration.scored_pool import ScoredPool, Sums, check_reject
from zslray.data import tuned
from zslray.data.dataset import Floats
from zslray.data.samples import SKIPPED, SampleTable
from zslray.encoders.encode import run_here
from zslray.encoders.text import CUT_SHORT, text_columns
from zslray.errors import InputError
from zslray.methods.assignments import KEPT
from zslray.methods.model import Among, Model
from zslray.progress import progress
from zslray.readers.reading import Reading
from zslray.reports.predictions import prediction_table
from zslray.runtime.data_jobs import map_on_ray, run_beside
from zslray.runtime.session import ray_session
from zslray.storage import Folder, write_whole
from zslray.workflows.bulk.listing import Inputs
from zslray.workflows.bulk.output import SUCCESS, Output, Totals, file_of
from zslray.workflows.bulk.reading import TABULAR, PartReader, name_part, reached
from zslray.workflows.count_by import Key, check_groups, groups_of
from zslray.workflows.execute import check_request
from zslray.workflows.inputs import read_inputs

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Tables = Iterable[SampleTable]
Drawn = tuple[Floats, SampleTable]
"""Samples, and a random key for each. Those with the least keys make a random sample of all."""

COLUMNS = pa.schema({"sample": "string", "rank": "i8", "class": "string", "probability": "f8"})
"""Every file has the same types, even one whose samples were all bad."""


class _Job:
    """Some inputs, listed and `cut` into parts by another process. It needs a Ray session."""

    def __init__(
        self, read: PartReader, cut: Callable[[PartReader, pd.DataFrame], pd.DataFrame]
    ) -> None:
        def plan() -> tuple[tuple[PartReader, int, int, int, str], pa.Table]:
            kind, files, others = read.inputs.files()
            pieces = cut(reader := read.of(kind, files), files)
            # The rows of a table that is not cut are not known.
            least = int((pieces["stop"] - pieces["start"]).clip(0).sum())
            about = reader, pieces["part"].nunique(), least, len(others), next(iter(others), "")
            return about, pa.Table.from_pandas(pieces, preserve_index=False)

        about, self.pieces = run_beside(plan)
        self.read, self.parts, self.least, others, other = about
        if others:
            log.warning("%d files of other kinds are left out, such as %s.", others, other)

    def map(
        self,
        title: str,
        work: Callable[[int, Tables], Result],
        gpus: float | None,
        done: Collection[int] = (),
    ) -> Iterator[tuple[int, Result]]:
        """Each part that is not `done`, and the work's result for its samples."""
        if not (parts := [part for part in range(self.parts) if part not in done]):
            return
        if gpus is None and self.read.kind == "tables" and not self.read.inputs.texts:
            gpus = 0  # Only encoders gain from one.
        results = map_on_ray(
            lambda part: (part, work(part, self.read(self._pieces_of(part)))),
            parts,
            gpus=gpus,
            name=lambda part: name_part(self._pieces_of(part)),
        )
        with closing(results), progress(f"{title} parts", len(parts)) as update:
            for count, result in enumerate(results, 1):
                update(count)
                yield result

    def _pieces_of(self, part: int) -> pd.DataFrame:
        table = self.pieces()
        start, stop = np.searchsorted(table["part"].to_numpy(), [part, part + 1])
        return table[start:stop].to_pandas()


@dataclass(frozen=True)
class PartClassifier:
    """What a worker does with one part's samples."""

    model: Model[Any] = field(repr=False)
    reading: Reading
    among: Among
    reject: float | None
    backbones: dict[str, Folder] = field(default_factory=tuned.CARRIED.copy)

    def reader(self, given: object, out: Folder | None = None) -> PartReader:
        source = self.model.schema.source
        inputs = Inputs(given, bool(source.backbone), bool(text_columns(source)), out)
        return PartReader(inputs, self.reading, source, self.model.schema.feature_shape[-1])

    def predict(self, output: Output, top: int, part: int, tables: Tables) -> Totals:
        schema = COLUMNS if self.reject is None else COLUMNS.append(pa.field("novelty", "f8"))
        written, totals = [schema.empty_table()], Totals()
        for samples, pool, more in (self._scored(table, top) for table in tables):
            rows = prediction_table(pool, samples.names, samples.kept, top)
            written.append(pa.Table.from_pandas(rows, schema, preserve_index=False))
            totals += more
        output.write(part, pa.concat_tables(written), totals)
        return totals

    def count(self, part: int, tables: Tables) -> tuple[dict[Key, Sums], Totals]:
        sums, totals = dict[Key, Sums](), Totals()
        for samples, pool, more in (self._scored(table, KEPT) for table in tables):
            if kept := samples.kept:
                groups = groups_of(samples.take(kept), self.reading.by)
                _add_sums(sums, {key: pool.take(rows).sums() for key, rows in groups.items()})
            totals += more
        return sums, totals

    def _scored(self, samples: SampleTable, kept: int) -> tuple[SampleTable, ScoredPool, Totals]:
        tuned.CARRIED.update(self.backbones)
        # A job of its own for the pictures would wait for the CPUs that this one holds.
        read = read_inputs(samples, self.model.schema, True, self.reading.text, run_here)
        skipped = [samples.names[row] for row in reached(read.samples).faults]
        totals = Totals(len(samples), len(skipped), read.cut, next(iter(skipped), ""))
        pool = ScoredPool.of(self.model, read.batches, self.among, self.reject, kept)
        return read.samples, pool, totals


def predict_folder(
    model: Model[Any],
    inputs: object,
    out: str,
    *,
    among: Among = "all",
    top: int = 1,
    reject: float | None = None,
    text: Collection[str] = (),
    gpus: float | None = None,
    runs: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row for each file in the folder: `file`, `samples` and `skipped`.

    `runs` names the `run` that `label` made, and the `predictor`, which may be a review of it.
    """
    check_request(gpus)
    classifier = PartClassifier(model, Reading(text=text), among, reject)
    output = Output(Folder.at(out))
    read = classifier.reader(inputs, output.folder)
    check_reject(reject, model)
    options = {"top": top, "reject": reject, "text": list(text), "inputs": read.inputs.is_one_file}
    manifest = {**(runs or {}), **output.check(model, among, options)}
    with ray_session([type(model)]):
        job = _Job(read, partial(output.plan, manifest=manifest))
        if len(done := output.written(job.parts)) < job.parts:
            output.folder.delete(SUCCESS)
            if done:
                log.info("%d of %d parts are done already.", len(done), job.parts)
        done |= job.map("Predicting", partial(classifier.predict, output, top), gpus, set(done))
    output.folder.write(SUCCESS, b"")
    _warn(sum(done.values(), Totals()), f"They are {SKIPPED}")
    files = [(file_of(part), done[part].samples, done[part].skipped) for part in sorted(done)]
    return pd.DataFrame(files, columns=["file", "samples", "skipped"])


def summed_counts(
    model: Model[Any],
    inputs: object,
    reading: Reading,
    among: Among,
    reject: float | None,
    gpus: float | None,
) -> dict[Key, Sums]:
    check_request(gpus)
    classifier = PartClassifier(model, reading, among, reject)
    read, sums, totals = classifier.reader(inputs), dict[Key, Sums](), Totals()
    with ray_session([type(model)]):
        for _, (own, more) in _Job(read, PartReader.parts).map("Counting", classifier.count, gpus):
            _add_sums(sums, own)
            totals += more
    _warn(totals, "They are not counted")
    if totals.skipped == totals.samples:
        raise InputError("No sample is left to count.")
    return sums


def random_sample(
    given: object, out: str, reading: Reading, size: int, copies: Path
) -> tuple[SampleTable, str | None]:
    """A sample that the same inputs give again, and the run that has begun `out`, if one has.

    Pictures of an object store are kept in `copies`.
    """
    if size < 1:
        raise InputError(f"--sample is 1 or more, not {size}.")
    output = Output(Folder.at(out))
    inputs, run = Inputs(given, not reading.text, True, output.folder), output.begun().get("run")

    def cut(read: PartReader, files: pd.DataFrame) -> pd.DataFrame:
        if read.kind not in TABULAR:
            files = files.sample(min(size, len(files)), random_state=0).sort_index()
        return read.parts(files)

    with ray_session():
        job = _Job(PartReader(inputs, reading), cut)
        if job.read.kind not in TABULAR:
            tables = [_copied(table, copies) for table in job.read(job.pieces().to_pandas())]
            return _joined(tables, inputs), run
        # The share is large enough that too few are drawn less than once in a billion.
        share, drawn = min(1, (size + 7 * size**0.5 + 20) / max(1, job.least)), list[Drawn]()
        for _, more in job.map("Sampling", partial(_draw, size, share), 0):
            drawn += more
            if sum(len(keys) for keys, _ in drawn) > 2 * size:
                drawn = [_least(drawn, size, inputs)]
    return _least(drawn, size, inputs)[1], run


def _draw(size: int, share: float, part: int, tables: Tables) -> list[Drawn]:
    """A random `share` of the part's good samples, and at most `size` of any table."""
    random, drawn = np.random.default_rng(part), list[Drawn]()
    for samples in tables:
        keys = random.random(len(samples))
        keys[list(samples.faults)] = 1
        rows = np.argsort(keys)[: min(size, int((keys < share).sum()))]
        drawn.append((keys[rows], replace(samples, cells={}).take(rows.tolist())))
    return drawn


def _least(drawn: Sequence[Drawn], size: int, inputs: Inputs) -> Drawn:
    samples = _joined([samples for _, samples in drawn], inputs)
    keys = np.concatenate([keys for keys, _ in drawn])
    rows = np.argsort(keys)[:size]
    return keys[rows], samples.take(rows.tolist())


def _joined(tables: Sequence[SampleTable], inputs: Inputs) -> SampleTable:
    if not (tables := [table for table in tables if table.names]):
        raise InputError(f"There are no samples in {inputs.places[0]}.")
    if len(columns := {tuple(table.columns) for table in tables}) > 1:
        raise InputError(f"The texts seem to be in {sorted(columns)}. Name theirs with --text.")
    return SampleTable.joined(inputs.places[0].name, tables)


def _copied(table: SampleTable, copies: Path) -> SampleTable:
    """A run's contact sheet and figures open its pictures again."""
    pictures = list(table.pictures)
    for at, content in enumerate(pictures):
        if isinstance(content, bytes):
            name = sha256(content).hexdigest() + PurePosixPath(table.names[at]).suffix
            write_whole(copies / name, content)
            pictures[at] = copies / name
    return replace(table, pictures=pictures)


def _add_sums(total: dict[Key, Sums], more: Mapping[Key, Sums]) -> None:
    total |= {key: total[key] + sums if key in total else sums for key, sums in more.items()}
    check_groups(len(total))


def _warn(totals: Totals, verdict: str) -> None:
    if totals.cut:
        log.warning(CUT_SHORT, totals.cut)
    if totals.skipped:
        example = f", such as {totals.example}" * bool(totals.example)
        count = f"{totals.skipped:,} of {totals.samples:,} samples"
        log.warning("%s are empty or can't be read%s. %s.", count, example, verdict)
