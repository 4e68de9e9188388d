"""Saved views of MLflow's dashboard, so that a link opens on scores, the best first.

A view is an experiment's tag, in the form that the dashboard itself saves. It forgets a view's
columns on a reload, but its menu of saved views brings them back.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlflow import MlflowClient

from zslray.experiment.study import COSTS
from zslray.storage import Workspace

HOST, PORT = "127.0.0.1", 5000
PORT_FILE = "ui.port"
# Without it, MLflow opens its pages for language models.
MODE = "workflowType=machine_learning"
SOURCE = "attributes.`Source`"
MOST_SETTINGS = 8
"""More would not fit the 5,000 characters of the tag that holds a view."""


@dataclass(frozen=True)
class View:
    key: str
    name: str
    filter: str
    metrics: Sequence[str]
    """The runs are sorted by the first."""
    params: Sequence[str]
    charts: bool = False


ALL_RUNS = View(
    "zslray",
    "All runs but trials",
    "tags.kind != 'trial' AND tags.kind != 'fold' AND tags.kind != 'refit'",
    ["test/zsl", "test/harmonic", "test/seen", "test/unseen", "val/zsl"],
    ["method", "data", "pool", "seed"],
)


def own_server(workspace: Workspace) -> str:
    """Where `zslray ui` last served this home."""
    file = workspace.home / PORT_FILE
    return f"http://{HOST}:{file.read_text() if file.exists() else PORT}"


def save_view(client: MlflowClient, experiment: str, view: View) -> None:
    params = view.params[:MOST_SETTINGS]
    columns = [f"metrics.`{name}`" for name in view.metrics] + [f"params.`{n}`" for n in params]
    state: dict[str, Any] = {
        "searchFilter": view.filter,
        "orderByKey": columns[0],
        "orderByAsc": view.metrics[0] in COSTS,
        "selectedColumns": [SOURCE] * view.charts + [*columns, "tags.`state`"],
        "columnOrder": [SOURCE, *columns],
        "columnWidths": {SOURCE: 210},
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
        # Otherwise MLflow sorts its own sections of losses and memory before this one.
        state["isAccordionReordered"] = True
        state["compareRunSections"] = [{"uuid": "settings", "name": "Settings", "display": True}]
    saved = {"name": view.name, "createdAt": round(1000 * time.time()), "state": json.dumps(state)}
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{view.key}", json.dumps(saved))


def view_link(server: str, experiment: str, view: View) -> str:
    query = f"viewStateShareKey={view.key}&{MODE}"
    return f"{server.rstrip('/')}/#/experiments/{experiment}/runs?{query}"


def run_link(server: str, experiment: str, run_id: str) -> str:
    return f"{server.rstrip('/')}/#/experiments/{experiment}/runs/{run_id}?{MODE}"
