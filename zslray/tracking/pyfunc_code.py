"""The model from code that MLflow copies beside each model's files, and runs to load it."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from zslray.experiment.encoding import image_batches
from zslray.experiment.model_files import read_model
from zslray.reports.predictions import top_classes
from zslray.storage import Folder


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
        batches = [model_input] if self.encode is None else self.encode(list(model_input["image"]))
        scores = np.concatenate([self.model.scores(batch, params["among"]) for batch in batches])
        names = self.model.classes(params["among"])
        return top_classes(scores, names, range(1, len(scores) + 1), params["top"])


set_model(Classifier())
