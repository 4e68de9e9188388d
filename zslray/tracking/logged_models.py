"""A run's entry among MLflow's logged models."""

import logging

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, Run

from zslray.experiment.record import RunRecord
from zslray.tracking import tags

log = logging.getLogger(__name__)

NAME = "model"
"""Stands for a run's own model, whatever that is called."""


def create_model(client: MlflowClient, run: Run, record: RunRecord) -> LoggedModel:
    """Under the run's name, without the dots that MLflow refuses."""
    name, marks = record.spec.name.replace(".", "_"), {tags.RECORD: record.id}
    return client.create_logged_model(
        run.info.experiment_id, name, run.info.run_id, marks, run.data.params, record.spec.method
    )


def find_model(client: MlflowClient, run_id: str, name: str = NAME) -> LoggedModel | None:
    info = client.get_run(run_id).info
    found = client.search_logged_models([info.experiment_id], f"source_run_id = '{info.run_id}'")
    own = (model for model in found if name == NAME and tags.RECORD in model.tags)
    return next(own, None) or next((model for model in found if model.name == name), None)


def remove_model(client: MlflowClient, run_id: str) -> None:
    """A registered model has no files of its own, so it would lose them to `mlflow gc`."""
    if (model := find_model(client, run_id)) is None:
        return
    if versions := client.search_model_versions(f"run_id = '{run_id}'", max_results=1):
        log.warning(
            "MLflow keeps the model, since it is registered as %r. "
            "A version that was registered from runs:/ loses its files to mlflow gc.",
            versions[0].name,
        )
    else:
        client.delete_logged_model(model.model_id)
