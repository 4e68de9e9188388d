"""A model as MLflow serves it."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.dataset import Source
from zslray.data.samples import ImageFile, SampleTable
from zslray.encoders.encode import Batches, encode
from zslray.encoders.images import ImageEncoder
from zslray.errors import InputError
from zslray.experiment.model_files import read_model
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_samples
from zslray.reports.predictions import check_request, prediction_table
from zslray.storage import Folder
from zslray.tracking.pyfunc import IDS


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
        samples = list(range(1, len(model_input) + 1))
        if isinstance(model_input, pd.DataFrame):
            taken = self.model.schema.source.columns or ()
            if ids := [name for name in IDS if name in model_input and name not in taken]:
                samples = model_input[ids[0]].tolist()
        if not samples:
            raise InputError("There are no samples to classify.")
        among, top, reject = params["among"], params["top"], params["reject"] or None
        check_request(top, reject)
        source, shape = self.model.schema.source, self.model.schema.feature_shape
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
