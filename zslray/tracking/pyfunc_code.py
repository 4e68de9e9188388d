"""The model from code that MLflow copies beside each model's files, and runs to load it."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from zslray.errors import InputError
from zslray.experiment.encoding import image_batches
from zslray.experiment.model_files import read_model
from zslray.readers.reading import Reading
from zslray.readers.samples.images import image_faults
from zslray.readers.samples.reader import read_samples
from zslray.reports.predictions import prediction_table
from zslray.storage import Folder
from zslray.tracking.pyfunc import IDS


class Classifier(PythonModel):
    """Images or features in, and the table that `zslray predict` writes out."""

    def load_context(self, context: PythonModelContext) -> None:
        self.model = read_model(Folder.at(context.artifacts["model"]))
        schema = self.model.schema
        self.encode = image_batches(schema) if schema.source.backbone else None

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,  # Or an array: MLflow warns about any hint that says so.
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        # MLflow has put the columns in the signature's order, and filled in default parameters.
        assert params is not None
        samples = list(range(1, len(model_input) + 1))
        if isinstance(model_input, pd.DataFrame):
            taken = self.model.schema.source.columns or ()
            if ids := [name for name in IDS if name in model_input and name not in taken]:
                samples = model_input[ids[0]].tolist()
        among, top, reject = params["among"], params["top"], params["reject"] or None
        batches: Iterable[Any] = [model_input]
        if self.encode is not None:
            model_input = pd.DataFrame({"image": [file or b"" for file in model_input["image"]]})
            batches = self.encode(list(model_input["image"]))
        tables, done = [], 0
        try:
            for batch in batches:
                names = samples[done : (done := done + len(batch))]
                tables.append(prediction_table(self.model, batch, names, among, top, reject))
        except InputError:
            for row, fault in sorted(self._faults(model_input).items()):
                raise InputError(f"Row {row + 1}, sample {samples[row]!r}: {fault}.") from None
            raise
        return pd.concat(tables, ignore_index=True)

    def _faults(self, request: Any) -> dict[int, str]:
        """What is wrong with each bad row. It is looked for only once a request has failed."""
        if self.encode is None:
            schema = self.model.schema
            return read_samples(request, Reading(), schema.source, schema.feature_shape[-1]).faults
        faults = image_faults(files := list(request["image"]))
        return {row: faults[file] for row, file in enumerate(files) if file in faults}


set_model(Classifier())
