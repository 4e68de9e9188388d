"""The samples of a run's pool as the user gave them: names, pictures or texts, other columns."""

from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import ArrowException

from zslray.data.dataset import Dataset, Indices, Source
from zslray.data.samples import SampleTable, content_digest
from zslray.experiment.record import RunRecord
from zslray.storage import Folder, Format

SAMPLES = Format("list of samples", 1, {"title": str})
FOLDER, TABLE, COLUMN = "samples", "samples.parquet", "column."
MOST_COLUMNS = 50
ANSWERED = "review/answered"
"""The metric of a run that a review saved."""


def write_samples(
    run: Folder, samples: SampleTable, reject: float | None, answers: Mapping[int, str] = {}
) -> None:
    """A row for each input. Those without a fault are the pool, in order."""
    table = pd.DataFrame({"sample": samples.names, "digest": samples.digests})
    table.loc[list(samples.faults), "digest"] = ""
    if samples.texts:
        table["text"] = samples.texts
    elif samples.pictures and not any(isinstance(each, bytes) for each in samples.pictures):
        table["path"] = [str(Path(str(each)).absolute()) for each in samples.pictures]
    for name in list(samples.cells)[:MOST_COLUMNS]:
        table[COLUMN + name] = samples.cells[name]()
    if answers:
        table["answer"] = pd.Series(answers, dtype=object)
    (run / FOLDER).write(TABLE, table.to_parquet(index=False))
    manifest = {"title": samples.title, "numbered": samples.numbered, "reject": reject}
    SAMPLES.write(run / FOLDER, manifest)


def stored_samples(run: Folder) -> SampleTable | None:
    """Their `labels` are the answers of a saved review, and "" where nobody answered."""
    if not SAMPLES.exists(folder := run / FOLDER):
        return None
    manifest = SAMPLES.read(folder)
    try:
        table = pd.read_parquet(BytesIO(folder.read(TABLE))).fillna("")
    except (FileNotFoundError, ArrowException):
        raise SAMPLES.damaged(folder, TABLE) from None
    return SampleTable(
        manifest["title"],
        table["sample"].tolist(),
        numbered=manifest.get("numbered", False),
        pictures=list(table.get("path", ())),
        texts=list(table.get("text", ())),
        labels=list(table.get("answer", ())),
        recorded=table["digest"].tolist(),
        cells={c.removeprefix(COLUMN): table[c].tolist for c in table if c.startswith(COLUMN)},
        faults=dict.fromkeys(np.flatnonzero(table["digest"] == "").tolist(), "It was skipped"),
    )


def dataset_samples(dataset: Dataset, rows: Indices, title: str) -> SampleTable:
    """Some of a data set's samples, named by their ids, their pictures' paths, or their rows."""
    paths = [dataset.image_paths[row] for row in rows] if dataset.image_paths else []
    ids = [dataset.ids[row] for row in rows] if dataset.ids else paths
    samples = SampleTable(title, ids or (rows + 1).astype(str).tolist(), not ids, pictures=paths)
    features = dataset.regions if dataset.pooled is None else dataset.pooled
    assert features is not None
    digests = [
        digest or content_digest(features[row : row + 1].tobytes())
        for digest, row in zip(samples.digests or [""] * len(rows), rows.tolist(), strict=True)
    ]
    return replace(samples, recorded=digests)


def as_in_dataset(samples: SampleTable, source: Source) -> SampleTable:
    """A data set rounds its numbers, so a row is recognised only once it is rounded likewise."""
    if samples.numbers is None or samples.numbers.ndim > 2 or samples.texts:
        return samples
    prepared = np.asarray(source.prepare(samples.numbers), np.float32)
    return replace(samples, numbers=source.restore(prepared))


def recorded_reject(run: Folder) -> float | None:
    """The share that `label` was asked to reject."""
    return SAMPLES.read(run / FOLDER).get("reject") if SAMPLES.exists(run / FOLDER) else None


def is_review(record: RunRecord) -> bool:
    outcome = record.outcome()
    return outcome is not None and ANSWERED in outcome.metrics
