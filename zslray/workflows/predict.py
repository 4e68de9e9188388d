"""Classify new images or feature rows."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from zslray.calibration.scored_pool import ScoredPool, rejection_notes
from zslray.data.dataset import Floats
from zslray.data.names import fold
from zslray.data.samples import SampleTable
from zslray.encoders.captions import embed_classes
from zslray.errors import InputError
from zslray.methods.model import Among, Model
from zslray.progress import with_progress
from zslray.readers.classes.reader import read_classes
from zslray.readers.reading import Reading
from zslray.readers.samples.examples import read_examples, without_copies
from zslray.readers.samples.reader import Given, read_samples
from zslray.readers.tables import TableLike
from zslray.reports.predictions import check_request, prediction_table
from zslray.reports.tables import SUFFIXES, check_fits, write_table
from zslray.storage import user_path
from zslray.workflows import bulk
from zslray.workflows.explain import Explainer
from zslray.workflows.inputs import mention_added, read_inputs
from zslray.workflows.load_model import load_model

log = logging.getLogger(__name__)


def predict(
    model: str | Path | Model[Any],
    inputs: Given,
    *,
    out: str | Path | None = None,
    top: int = 1,
    among: Among = "all",
    classes: str | Path | pd.DataFrame | None = None,
    explain: str | Path | None = None,
    reject: float | None = None,
    examples: str | Path | pd.DataFrame | None = None,
    skip_bad: bool = False,
    text: Collection[str] = (),
    gpus: float | None = None,
) -> pd.DataFrame:
    """Each sample's `top` classes, in the columns `sample`, `rank`, `class` and `probability`.

    `model` is a Model, or what `load_model` takes. `inputs` is pictures, documents or folders of
    them, a table, an array, or a list of texts or images. `classes` is a table of classes to add,
    `out` a CSV, xlsx or Parquet file to write, and `explain` a folder for the reasons behind each
    sample's best class. `among` is `all`, `unseen` or a list of classes. `reject` adds the column
    `novelty`, and gives the class `(none)` to samples that are stranger than all but this share of
    the listed classes' samples. `examples` are labelled samples to learn from first: a folder for
    each class, or a table. With `skip_bad`, a sample that is empty or can't be read gets the class
    `(skipped)`. `text` names a table's columns of text.

    An `out` that ends in a slash is a folder of Parquet files, which Ray's workers fill from paths
    or URIs, each with the share `gpus` of a GPU. The result then has a row for each file: `file`,
    `samples` and `skipped`.
    """
    check_request(top, reject)
    target = check_target(out, inputs, classes, examples)
    if bulk.is_folder(out) and explain is not None:
        raise InputError("--explain is for a few samples, and not for --out FOLDER/.")
    if gpus is not None and not bulk.is_folder(out):
        raise InputError("--gpus is for Ray's workers, which need --out FOLDER/.")
    model = model if isinstance(model, Model) else load_model(model)
    for note in rejection_notes(model, reject):
        log.warning(note)
    if classes is not None:
        model = _with_classes(model, classes)
    if bulk.is_folder(out):
        from zslray.workflows.bulk.jobs import predict_folder

        if examples is not None:
            model = _with_examples(model, examples, SampleTable("", []), skip_bad)
        options: dict[str, Any] = {"among": among, "top": top, "reject": reject, "text": text}
        return predict_folder(model, inputs, str(out), gpus=gpus, **options)
    schema = model.schema
    samples = read_samples(inputs, Reading(text=text), schema.source, schema.feature_shape[-1])
    if examples is not None:
        samples = without_copies(samples, examples)
        model = _with_examples(model, examples, samples, skip_bad)
    explainer = None if explain is None else Explainer(model, user_path(explain))
    check_fits(target, len(samples.names) * min(top, len(model.classes(among))))
    (read := read_inputs(samples, schema, skip_bad, text)).warn()

    batches = explainer.passing(read, among) if explainer else read.batches
    batches = with_progress("Predicting", len(read.samples.kept), batches)
    pool = ScoredPool.of(model, batches, among, reject, top)
    predictions = prediction_table(pool, samples.names, read.samples.kept, top)
    if target:
        write_table(predictions, target)
    return predictions


def check_target(out: str | Path | None, inputs: object, *others: object) -> Path | None:
    """The one file that this process is to write, if any."""
    if bulk.is_folder(out):
        return None
    if bulk.needs_workers(inputs) or "://" in str(out):
        raise InputError(
            "URIs and many Parquet files are for Ray's workers, which write a folder. "
            "Give --out FOLDER/, with the closing slash."
        )
    return None if out is None else check_out(user_path(out), [inputs, *others])


def check_out(out: Path, read: Sequence[object]) -> Path:
    """Refuse now what would fail, or lose the user's data, after all the work."""
    if out.suffix.lower() not in SUFFIXES or out.is_dir():
        raise InputError(f"The table goes to a .csv, .xlsx or .parquet file, and {out} is none.")
    # Some may be texts, which os.path takes at any length, and pathlib does not.
    paths = map(os.path.expanduser, chain.from_iterable(map(bulk.places, read)))
    if out.exists() and any(map(out.samefile, filter(os.path.exists, paths))):
        raise InputError(f"{out} is an input, and would be overwritten. Choose another file.")
    return check_writable(out)


def check_writable(out: Path) -> Path:
    nearest = next(place for place in (out, *out.absolute().parents) if place.exists())
    # A file is replaced by a draft beside it, so its folder must take one.
    folder = out.resolve().parent if nearest == out else nearest
    if not (folder.is_dir() and os.access(folder, os.W_OK) and os.access(nearest, os.W_OK)):
        raise InputError(f"{out} can't be written. Choose another place.")
    return out


def _with_classes(model: Model[Any], table: str | Path | pd.DataFrame) -> Model[Any]:
    """The table may well be the one that the model was trained from, with rows added."""
    schema = model.schema
    if "names" in schema.source.preprocessing:
        own = schema.attributes[schema.feature_shape[0] :]
        added = read_classes(table, worded=True, attributes=own)
        names, vectors = added.names, embed_classes(added, schema.source)[0]
    else:
        added = read_classes(table, attributes=schema.attributes, source=schema.source)
        names, vectors = added.names, added.vectors
    known = set(map(fold, schema.classes))
    new = [row for row, name in enumerate(names) if fold(name) not in known]
    if repeated := [name for name in names if fold(name) in known]:
        log.warning(
            "The model has %d of these classes already, such as %r, and keeps their vectors.",
            len(repeated),
            repeated[0],
        )
    return model.with_classes([names[row] for row in new], vectors[new])


def _with_examples(
    model: Model[Any], given: TableLike, at_hand: SampleTable, skip_bad: bool
) -> Model[Any]:
    schema, known = model.schema, model.schema.classes

    def outputs(samples: SampleTable) -> Iterator[Floats]:
        features = read_inputs(samples, schema).array()
        return (model.probabilities(features, among).max(1) for among in ("all", "unseen"))

    width = schema.feature_shape[-1]
    examples = read_examples(given, at_hand, known, schema.source, width, outputs)
    (inputs := read_inputs(examples, schema, skip_bad)).warn()
    if not (labels := [examples.labels[row] for row in inputs.samples.kept]):
        raise InputError("None of the examples can be read.")
    taught = model.with_examples(inputs.array(), labels)
    mention_added(taught.schema.classes, known)
    return taught
