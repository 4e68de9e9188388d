"""A model as MLflow serves it: what it takes, and how it answers."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from mlflow import types
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, TensorSpec
from PIL import Image

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Source
from zslray.data.samples import ImageFile, SampleTable
from zslray.encoders.encode import Batches, encode
from zslray.encoders.images import ImageEncoder
from zslray.encoders.text import text_columns
from zslray.errors import InputError
from zslray.experiment.model_files import read_model
from zslray.methods.schema import Schema
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_samples
from zslray.reports.predictions import check_request, prediction_table
from zslray.storage import Folder

PARAMETERS = [("top", "long", 1), ("among", "string", "all"), ("reject", "double", 0.0)]
OUTPUTS = {"rank": "long", "class": "string", "probability": "double"}


def signature(schema: Schema) -> tuple[ModelSignature, Any]:
    """What the model takes and gives, and an example of its input."""
    ids = [ColSpec(AnyType(), name, required=False) for name in _id_columns(schema.source)]
    if schema.source.backbone:
        Image.new("RGB", (8, 8), "grey").save(file := BytesIO(), "PNG")
        example = pd.DataFrame({"image": [file.getvalue()]})
        inputs: list[Any] = [ColSpec("binary", "image"), *ids]
    elif columns := schema.source.columns:
        example = pd.DataFrame(np.zeros((1, len(columns))), columns=columns)
        example[text_columns(schema.source)] = "some text"
        # MLflow would refuse whole numbers for a double, so the table reader checks the cells.
        inputs = [*(ColSpec(AnyType(), name) for name in columns), *ids]
    else:
        example = np.zeros((1, *schema.feature_shape), np.float32)
        inputs = [TensorSpec(example.dtype, (-1, *schema.feature_shape))]
    sample, novelty = ColSpec(AnyType(), "sample"), ColSpec("double", "novelty", required=False)
    outputs = types.Schema([sample, *(ColSpec(kind, k) for k, kind in OUTPUTS.items()), novelty])
    parameters = ParamSchema([ParamSpec(*each) for each in PARAMETERS])
    return ModelSignature(types.Schema(inputs), outputs, parameters), example


def _id_columns(source: Source) -> list[str]:
    """The optional input columns that name the samples."""
    return [name for name in ("sample", "id") if name not in (source.columns or ())]


class Classifier(PythonModel):
    """Images or features in, and the table that `zslray predict` writes out."""

    def load_context(self, context: PythonModelContext) -> None:
        self.model = read_model(Folder.at(context.artifacts["model"]))
        if self.model.schema.source.backbone:
            self.encoder = ImageEncoder(self.model.schema.source)

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,  # Or an array: MLflow warns about any hint that says so.
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        # MLflow has put the columns in the signature's order, and filled in default parameters.
        assert params is not None
        source, shape = self.model.schema.source, self.model.schema.feature_shape
        ids = [name for name in _id_columns(source) if name in getattr(model_input, "columns", ())]
        samples = model_input[ids[0]].tolist() if ids else list(range(1, len(model_input) + 1))
        if not samples:
            raise InputError("There are no samples to classify.")
        among, top, reject = params["among"], params["top"], params["reject"] or None
        check_request(top, reject)
        batches: Iterable[Any] = [model_input]
        if source.backbone:
            files = [file or b"" for file in model_input["image"]]
            given = SampleTable("images", list(map(str, samples)), pictures=files)
            encoded = encode(
                given, source, regions=len(shape) > 1, skip_bad=True, run=self._run, cached=False
            )
            _refuse(encoded.samples, samples)
            batches = encoded.batches
        try:
            pool = ScoredPool.of(self.model, batches, among, reject, top)
        except InputError:
            if not source.backbone:
                _refuse(read_samples(model_input, Reading(), source, shape[-1]), samples)
            raise
        return prediction_table(pool, samples, top=top)

    def _run(self, _: Source, batches: Sequence[Sequence[ImageFile]], regions: bool) -> Batches:
        return (self.encoder.run(batch, regions) for batch in batches)


def _refuse(given: SampleTable, ids: Sequence[object]) -> None:
    for row, fault in sorted(given.faults.items()):
        raise InputError(f"Row {row + 1}, sample {ids[row]!r}: {fault}.") from None
