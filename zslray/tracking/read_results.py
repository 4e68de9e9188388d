"""Runs back from MLflow, whichever machine made them."""

from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from zslray.experiment.record import group_by_name
from zslray.reports.result import RunResult, scored_on
from zslray.storage import Workspace
from zslray.tracking.connection import RECORD, connect, experiment_id, reading
from zslray.tracking.upload import PREDICTIONS

NOT_SETTINGS = ("method", "data", "seed", "fold")


@dataclass(frozen=True)
class Logged:
    """One MLflow run."""

    run_id: str
    record: str
    name: str
    state: str
    objective: str | None
    """A search's."""
    result: RunResult | None
    """None unless it is a run or a trial, and has finished."""


def read_logged(workspace: Workspace) -> list[Logged]:
    with reading():
        client, token, runs = connect(workspace), None, []
        experiment = experiment_id(client, workspace)
        while True:
            page = client.search_runs([experiment], f"tags.`{RECORD}` != ''", page_token=token)
            runs += [run for run in page if "kind" in run.data.tags]
            if not (token := page.token):
                return [_logged(client, run) for run in runs]


@dataclass(frozen=True)
class _Artifacts:
    client: MlflowClient
    run_id: str
    figures_of: str
    """A trial has no figures, and gives its search's."""

    def tables(self) -> dict[str, pd.DataFrame]:
        files = _fetch(self.client, self.run_id, "tables")
        # Classes may be named 001 or NA.
        text = dict.fromkeys(["class", "true", "predicted", "sample", "digest"], str)
        return {
            name.removesuffix(".csv"): pd.read_csv(BytesIO(content), converters=text)
            for name, content in files.items()
            if name.endswith(".csv")
        }

    def figures(self) -> dict[str, bytes]:
        files = _fetch(self.client, self.figures_of, "figures")
        return {name.removesuffix(".png"): png for name, png in files.items()}

    def predictions(self) -> pd.DataFrame | None:
        content = _fetch(self.client, self.run_id, "tables").get(PREDICTIONS)
        return None if content is None else pd.read_parquet(BytesIO(content))


@lru_cache(8)
def _fetch(client: MlflowClient, run_id: str, folder: str) -> dict[str, bytes]:
    with reading(), TemporaryDirectory() as scratch:
        if not client.list_artifacts(run_id, folder):
            return {}
        files = sorted(Path(client.download_artifacts(run_id, folder, scratch)).iterdir())
        return {file.name: file.read_bytes() for file in files if file.is_file()}


def _logged(client: MlflowClient, run: Run) -> Logged:
    tags, params, run_id = run.data.tags, run.data.params, run.info.run_id
    kind, state, result = tags["kind"], tags.get("state", "running"), None
    if state == "finished" and kind in ("run", "trial"):
        digests = {key: tags[key] for key in ("shares", "source", "tuned") if key in tags}
        drawn = tags.get(MLFLOW_PARENT_RUN_ID, run_id) if kind == "trial" else run_id
        named = group_by_name(run.info.run_name, params["seed"], None)
        curves = ("loss/", "share/")
        result = RunResult(
            name=run.info.run_name,
            run_id=run_id,
            metrics={k: v for k, v in run.data.metrics.items() if not k.startswith(curves)},
            prior=None,
            notes=tuple(filter(None, tags.get(MLFLOW_RUN_NOTE, "").split("\n\n"))),
            method=tags["method"],
            data=tags["data"],
            fingerprint=tags["fingerprint"],
            seed=int(params["seed"]),
            scored_on=scored_on(tags["split"], params.get("fold"), tags.get("study")),
            settings={k: v for k, v in params.items() if k not in NOT_SETTINGS} | digests,
            refitted=tags["refit"] == "true",
            study=tags.get("study"),
            group=tags.get("group", named) or None,
            over_folds=tags["split"] == "val" and "fold" not in params,
            hardware=tags.get("hardware"),
            files=_Artifacts(client, run_id, drawn),
        )
    objective = params.get("objective") if kind == "search" else None
    return Logged(run_id, tags[RECORD], run.info.run_name, state, objective, result)
