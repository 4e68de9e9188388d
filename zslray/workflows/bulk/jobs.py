"""Predicting, counting and sampling as Ray Data jobs. The driver holds only the parts' numbers."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from zslray.calibration.scored_pool import Sums, check_reject
from zslray.data.samples import SKIPPED, SampleTable
from zslray.encoders.text import CUT_SHORT, text_columns
from zslray.errors import InputError
from zslray.methods.model import Among, Model
from zslray.progress import progress
from zslray.readers.reading import Reading
from zslray.runtime.data_jobs import Held, map_on_ray, run_beside
from zslray.runtime.session import ray_session
from zslray.storage import Folder, write_whole
from zslray.workflows.bulk.listing import TABULAR, Request, locate, name_part
from zslray.workflows.bulk.output import SUCCESS, Output, Written
from zslray.workflows.bulk.reading import PartReader
from zslray.workflows.bulk.workers import Drawn, PartClassifier, Totals, add_sums, draw
from zslray.workflows.count_by import Key
from zslray.workflows.execute import check_request

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class _Plan(NamedTuple):
    read: PartReader
    parts: int
    least: int
    """The samples that there are at least: the rows of a table that is not cut are not known."""
    others: int
    """Files of another kind, which are left out."""
    other: str
    """The name of one of those."""
    written: dict[int, Written]


class _Job:
    """Some inputs, cut into parts. It needs a Ray session."""

    def __init__(self, read: PartReader, **options: Any) -> None:
        self.plan, self.pieces = run_beside(partial(_plan, read, **options))
        self.read = self.plan.read
        if others := self.plan.others:
            log.warning(
                "%d files of other kinds are left out, such as %s.", others, self.plan.other
            )

    def map(
        self, title: str, work: Callable[[int, pd.DataFrame], Result], gpus: float | None
    ) -> Iterator[Result]:
        """The work's result for each part that is not written yet."""
        if not (parts := [n for n in range(self.plan.parts) if n not in self.plan.written]):
            return
        if gpus is None and self.read.kind == "tables" and not self.read.request.texts:
            gpus = 0  # Only encoders gain from one.
        do = partial(_with_pieces, work, self.pieces)
        name = partial(_with_pieces, lambda _, pieces: name_part(pieces), self.pieces)
        results = map_on_ray(do, parts, gpus=gpus, name=name)
        with closing(results), progress(f"{title} parts", len(parts)) as update:
            for done, result in enumerate(results, 1):
                update(done)
                yield result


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
    output = Output(locate(out))
    read = _reader(model, inputs, Reading(text=text), output.folder)
    check_reject(reject, model)
    options = {"top": top, "reject": reject, "text": list(text), "inputs": read.request.is_one_file}
    manifest = {**(runs or {}), **output.check(model, among, options)}
    with ray_session([type(model)]):
        job, totals = _Job(read, output=output, manifest=manifest), Totals()
        if len(done := list(job.plan.written.values())) < job.plan.parts:
            output.folder.delete(SUCCESS)
            if done:
                log.info("%d of %d parts are done already.", len(done), job.plan.parts)
        classifier = PartClassifier(job.read, model, among, reject)
        for file, more in job.map("Predicting", partial(classifier.predict, output, top), gpus):
            done.append(file)
            totals.add(more)
    output.folder.write(SUCCESS, b"")
    files = pd.DataFrame(sorted(done), columns=Written._fields)
    totals.samples, totals.skipped = int(files["samples"].sum()), int(files["skipped"].sum())
    _warn(totals, f"They are {SKIPPED}")
    return files


def summed_counts(
    model: Model[Any],
    inputs: object,
    reading: Reading,
    among: Among,
    reject: float | None,
    gpus: float | None,
) -> dict[Key, Sums]:
    check_request(gpus)
    read, total, totals = _reader(model, inputs, reading), dict[Key, Sums](), Totals()
    with ray_session([type(model)]):
        job = _Job(read)
        classifier = PartClassifier(job.read, model, among, reject)
        for sums, more in job.map("Counting", classifier.count, gpus):
            add_sums(total, sums)
            totals.add(more)
    _warn(totals, "They are not counted")
    if totals.skipped == totals.samples:
        raise InputError("No sample is left to count.")
    return total


def random_sample(
    inputs: object, out: str, reading: Reading, size: int, copies: Path
) -> tuple[SampleTable, str | None]:
    """A sample that the same inputs give again, and the run that has begun `out`, if one has.

    Pictures of an object store are kept in `copies`.
    """
    if size < 1:
        raise InputError(f"--sample is 1 or more, not {size}.")
    output = Output(locate(out))
    request, run = Request.of(inputs, not reading.text, True, output.folder), output.run()
    with ray_session():
        job = _Job(PartReader(request, reading), size=size)
        if (read := job.read).kind not in TABULAR:
            tables = [_on_disk(table, copies) for table in read(job.pieces.get().to_pandas())]
            return _joined(tables, request), run
        # The share is large enough that too few are drawn less than once in a billion.
        share, drawn = min(1, (size + 7 * size**0.5 + 20) / max(1, job.plan.least)), list[Drawn]()
        for more in job.map("Sampling", partial(draw, read, size, share), 0):
            drawn += more
            if sum(len(each.keys) for each in drawn) > 2 * size:
                drawn = [_least(drawn, size, request)]
    return _least(drawn, size, request).samples, run


def _least(drawn: Sequence[Drawn], size: int, request: Request) -> Drawn:
    keys = np.concatenate([np.empty(0), *(each.keys for each in drawn)])
    rows = np.argsort(keys)[:size]
    return Drawn(keys[rows], _joined([each.samples for each in drawn], request).take(rows.tolist()))


def _joined(tables: Sequence[SampleTable], request: Request) -> SampleTable:
    if not (tables := [table for table in tables if table.names]):
        raise InputError(f"There are no samples in {request.inputs[0]}.")
    if len(columns := {tuple(table.columns) for table in tables}) > 1:
        raise InputError(f"The texts seem to be in {sorted(columns)}. Name theirs with --text.")
    return SampleTable.joined(PurePosixPath(request.inputs[0].path).name, tables)


def _on_disk(table: SampleTable, copies: Path) -> SampleTable:
    """A run's contact sheet and figures open its pictures again."""
    pictures = list(table.pictures)
    for at, content in enumerate(pictures):
        if isinstance(content, bytes):
            name = sha256(content).hexdigest() + PurePosixPath(table.names[at]).suffix
            write_whole(copies / name, content)
            pictures[at] = copies / name
    return replace(table, pictures=pictures)


def _reader(
    model: Model[Any], inputs: object, reading: Reading, out: Folder | None = None
) -> PartReader:
    source = model.schema.source
    request = Request.of(inputs, bool(source.backbone), bool(text_columns(source)), out)
    return PartReader(request, reading, source, model.schema.feature_shape[-1])


def _plan(
    read: PartReader,
    output: Output | None = None,
    manifest: dict[str, Any] | None = None,
    size: int | None = None,
) -> tuple[_Plan, pa.Table]:
    kind, files, others = read.request.files()
    read = read.of(kind, files)
    if size is not None and kind not in TABULAR:
        files = files.sample(min(size, len(files)), random_state=0).sort_index()
    pieces = output.plan(read, files, manifest or {}) if output else read.parts(files)
    parts, least = pieces["part"].nunique(), (pieces["stop"] - pieces["start"]).clip(0).sum()
    written = output.written(parts) if output else {}
    plan = _Plan(read, parts, int(least), len(others), next(iter(others), ""), written)
    return plan, pa.Table.from_pandas(pieces, preserve_index=False)


def _with_pieces(
    work: Callable[[int, pd.DataFrame], Result], pieces: Held[pa.Table], part: int
) -> Result:
    table = pieces.get()
    start, stop = np.searchsorted(table["part"].to_numpy(), [part, part + 1])
    return work(part, table[start:stop].to_pandas())


def _warn(totals: Totals, verdict: str) -> None:
    if totals.cut:
        log.warning(CUT_SHORT, totals.cut)
    if totals.skipped:
        example = f", such as {totals.example}" * bool(totals.example)
        count = f"{totals.skipped:,} of {totals.samples:,} samples"
        log.warning("%s are empty or can't be read%s. %s.", count, example, verdict)
