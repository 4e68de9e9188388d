"""Classify new images or feature rows."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from zslray.data.classes.matching import fold
from zslray.data.classes.table import read_new_classes
from zslray.data.classes.wording import read_wording
from zslray.data.dataset import Floats, chunks
from zslray.data.encoders.captions import embed_classes
from zslray.data.samples.examples import read_examples
from zslray.data.samples.images import SUFFIXES, list_images
from zslray.data.samples.tables import read_features
from zslray.errors import InputError, suggest
from zslray.methods.model import Among, Model
from zslray.methods.task import Schema
from zslray.progress import progress
from zslray.reports.predictions import check_request, prediction_table
from zslray.reports.tables import SUFFIXES as TABLES
from zslray.reports.tables import check_fits, write_table
from zslray.workflows.encode import encode
from zslray.workflows.explain import Explainer
from zslray.workflows.load_model import load_model

log = logging.getLogger(__name__)

Inputs: TypeAlias = str | Path | Sequence[str | Path] | pd.DataFrame | Floats


@dataclass(frozen=True)
class _Samples:
    names: list[str]
    batches: Iterable[Floats]
    images: Sequence[Path] = ()

    def checked(self) -> Iterator[Floats]:
        done = 0
        for features in self.batches:
            if not (finite := np.isfinite(features).reshape(len(features), -1).all(1)).all():
                name = self.names[done + finite.argmin()]
                raise InputError(f"Sample {name} has a non-finite value.")
            done += len(features)
            yield features


def predict(
    model: str | Path | Model[Any],
    inputs: Inputs,
    *,
    out: str | Path | None = None,
    top: int = 1,
    among: Among = "all",
    classes: str | Path | pd.DataFrame | None = None,
    explain: str | Path | None = None,
    reject: float | None = None,
    examples: str | Path | pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Each sample's `top` classes, in the columns `sample`, `rank`, `class` and `probability`.

    `model` is a Model, or what `load_model` takes. `inputs` is images, folders of them, a feature
    table or an array. `classes` is a table of classes to add, `out` a CSV or Parquet file to
    write, and `explain` a folder for the reasons behind each sample's best class. `among` is `all`,
    `unseen` or a list of classes. `reject` adds the column `novelty`, and gives the class `(none)`
    to samples that are stranger than all but this share of the listed classes' samples.
    `examples` are labelled samples to learn from first: a folder for each class, or a table.
    """
    check_request(top, reject)
    target = None if out is None else check_out(Path(out).expanduser(), [inputs, classes, examples])
    model = model if isinstance(model, Model) else load_model(model)
    if classes is not None:
        model = _with_classes(model, classes)
    if examples is not None:
        model = _with_examples(model, examples)
    model.classes(among)
    explainer = None if explain is None else Explainer(model, Path(explain).expanduser())
    samples = read_inputs(inputs, model.schema)
    check_fits(target, len(samples.names) * min(top, len(model.classes(among))))

    tables, done = [], 0
    with progress("Predicting", len(samples.names)) as update:
        for features in samples.checked():
            batch = slice(done, done := done + len(features))
            names = samples.names[batch]
            tables.append(prediction_table(model, features, names, among, top, reject))
            if explainer:
                # A rejected sample is explained as the class that it came closest to.
                best = model.predict(features, among)
                explainer.add(names, features, best, samples.images[batch])
            update(done)
    predictions = pd.concat(tables, ignore_index=True)
    if explainer:
        explainer.finish()
    if target:
        write_table(predictions, target)
    return predictions


def check_out(out: Path, read: Sequence[object]) -> Path:
    """Refuse now what would fail, or lose the user's data, after all the work."""
    if out.suffix.lower() not in TABLES or out.is_dir():
        raise InputError(f"The table goes to a .csv, .xlsx or .parquet file, and {out} is none.")
    given = [each for item in read for each in (item if isinstance(item, list | tuple) else [item])]
    paths = [Path(each).expanduser() for each in given if isinstance(each, str | Path)]
    if out.exists() and any(path.exists() and out.samefile(path) for path in paths):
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
        wording = read_wording(table, attributes=schema.attributes[schema.feature_shape[0] :])
        names, vectors = wording.names, embed_classes(wording, schema.source)[0]
    else:
        names, vectors = read_new_classes(table, schema.attributes, schema.source)
    known = set(map(fold, schema.classes))
    new = [row for row, name in enumerate(names) if fold(name) not in known]
    if repeated := [name for name in names if fold(name) in known]:
        log.warning(
            "The model has %d of these classes already, such as %r, and keeps their vectors.",
            len(repeated),
            repeated[0],
        )
    return model.with_classes([names[row] for row in new], vectors[new])


def _with_examples(model: Model[Any], given: str | Path | pd.DataFrame) -> Model[Any]:
    known = model.schema.classes
    labels, images = read_examples(given, known, model.schema.source.columns or ())
    rows = np.flatnonzero([bool(label) for label in labels])
    samples = read_inputs([images[row] for row in rows] if images else given, model.schema)
    features = np.concatenate(list(samples.checked()))
    taught = model.with_examples(features if images else features[rows], filter(None, labels))
    for name in taught.schema.classes[len(known) :][:5]:
        hint = suggest(name, known)
        log.warning("The examples add the class %r. %s", name, hint * hint.endswith("?"))
    return taught


def read_inputs(inputs: Inputs, schema: Schema) -> _Samples:
    if isinstance(inputs, np.ndarray):
        return _rows([str(row + 1) for row in range(len(inputs))], inputs, schema, "The array")
    if not isinstance(inputs, pd.DataFrame):
        given = [inputs] if isinstance(inputs, str | Path) else inputs
        if not (given and all(isinstance(each, str | Path) for each in given)):
            raise InputError("Give paths, a DataFrame or a NumPy array to classify.")
        paths = [Path(each).expanduser() for each in given]
        if len(paths) > 1 or paths[0].is_dir() or paths[0].suffix.lower() in SUFFIXES:
            return _images(paths, schema)
        inputs = paths[0]
    place = str(inputs) if isinstance(inputs, Path) else "The DataFrame"
    if len(schema.feature_shape) > 1 and not place.endswith(".npy"):
        raise InputError(
            f"This model takes regions, which {place} can't hold: give {_takes(schema)}."
        )
    names, features = read_features(inputs, schema.source, schema.feature_shape[0])
    return _rows(names, features, schema, place)


def _rows(names: list[str], features: Floats, schema: Schema, place: str) -> _Samples:
    if not len(features) or features.shape[1:] != schema.feature_shape:
        raise InputError(f"{place} has the shape {features.shape}. Give {_takes(schema)}.")
    # Sized by the scores too: a model may have far more classes than features.
    parts = chunks((*features.shape[:-1], max(features.shape[-1], len(schema.classes))))
    return _Samples(names, (features[rows] for rows in parts))


def _images(paths: Sequence[Path], schema: Schema) -> _Samples:
    if schema.source.backbone is None:
        raise InputError(
            "This model was trained on imported features, so it has no backbone for images. "
            f"Give one file: {_takes(schema)}."
        )
    files = [file for path in paths for file in list_images(path)]
    if not files:
        raise InputError(f"There are no images in {', '.join(map(str, paths))}.")
    batches = (
        each.finest for each in encode(schema.source, files, regions=len(schema.feature_shape) > 1)
    )
    return _Samples([str(file) for file in files], batches, files)


def _takes(schema: Schema) -> str:
    kinds = ["images"] if schema.source.backbone else []
    kinds += ["a feature table"] if len(schema.feature_shape) == 1 else []
    shape = ", ".join(map(str, schema.feature_shape))
    return " or ".join([*kinds, f"a .npy array of shape (n, {shape})"])
