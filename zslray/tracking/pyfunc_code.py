"""The model from code that MLflow copies beside each model's files, and runs to load it."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from zslray.experiment.model_files import read_model
from zslray.reports.predictions import top_classes
from zslray.storage import Folder


class Classifier(PythonModel):
    """Features in, each sample's most likely classes out, as `zslray predict` writes them."""

    def load_context(self, context: PythonModelContext) -> None:
        self.model = read_model(Folder.at(context.artifacts["model"]))

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,  # Or an array: MLflow warns about any hint that says so.
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        # MLflow has put the columns in the signature's order, and filled in default parameters.
        assert params is not None
        scores = self.model.scores(model_input, params["among"])
        names = self.model.classes(params["among"])
        return top_classes(scores, names, range(len(scores)), params["top"])


set_model(Classifier())
