"""Saved views of MLflow's dashboard, so that a link opens on scores, the best first.

A view is an experiment's tag, in the form that the dashboard's own Share button writes.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlflow import MlflowClient

DEFAULT_SERVER = "http://127.0.0.1:5000"
MOST_SETTINGS = 8
"""A tag holds 5,000 characters."""


@dataclass(frozen=True)
class View:
    key: str
    filter: str
    metrics: Sequence[str]
    """The runs are sorted by the first."""
    params: Sequence[str]
    charts: bool = False


ALL_RUNS = View(
    "zslray",
    "tags.kind != 'trial' AND tags.kind != 'fold'",
    ["test/zsl", "test/harmonic", "test/seen", "test/unseen", "val/zsl"],
    ["method", "data", "pool", "seed"],
)


def save_view(client: MlflowClient, experiment: str, view: View) -> None:
    params = view.params[:MOST_SETTINGS]
    columns = [f"metrics.`{name}`" for name in view.metrics] + [f"params.`{n}`" for n in params]
    state: dict[str, Any] = {
        "searchFilter": view.filter,
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": [*columns, "tags.`state`"],
        "runsHiddenMode": "SHOW_ALL",
    }
    if view.charts:
        score = {"key": view.metrics[0], "type": "METRIC"}
        charts: list[dict[str, Any]] = [
            {"type": "PARALLEL", "selectedParams": params, "selectedMetrics": view.metrics[:1]},
            *(
                {"type": "SCATTER", "xaxis": {"key": n, "type": "PARAM"}, "yaxis": score}
                for n in params
            ),
        ]
        common = {"metricSectionId": "settings", "runsCountToCompare": 1000}
        state["compareRunCharts"] = [c | common | {"uuid": f"c{i}"} for i, c in enumerate(charts)]
        state["compareRunSections"] = [{"uuid": "settings", "name": "Settings", "display": True}]
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{view.key}", json.dumps(state))


def view_link(server: str, experiment: str, view: View) -> str:
    # Without the second key, MLflow opens its pages for language models.
    query = f"viewStateShareKey={view.key}&workflowType=machine_learning"
    return f"{server.rstrip('/')}/#/experiments/{experiment}/runs?{query}"


def run_link(server: str, experiment: str, run_id: str) -> str:
    return f"{server.rstrip('/')}/#/experiments/{experiment}/runs/{run_id}"
