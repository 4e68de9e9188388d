"""The script that MLflow copies beside each model's files, and runs to load it.

A process that has imported a later zslray runs it against that one, so this name must stay.
"""

from mlflow.models import set_model

from zslray.tracking.served import Classifier

set_model(Classifier())
