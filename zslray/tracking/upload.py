"""Brings an MLflow run up to date with its record. Doing so twice changes nothing."""

import json
import logging
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from time import time

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.utils.mlflow_tags import (
    MLFLOW_GIT_COMMIT,
    MLFLOW_PARENT_RUN_ID,
    MLFLOW_RUN_NOTE,
    MLFLOW_SOURCE_NAME,
)

from zslray.errors import InputError
from zslray.experiment.record import Outcome, RunRecord
from zslray.experiment.truth import Truth, summary
from zslray.reports.result import RecordFiles
from zslray.reports.tables import write_table
from zslray.storage import Workspace
from zslray.tracking import tags, views
from zslray.tracking.connection import connect, experiment_id
from zslray.tracking.location import is_databricks, tracking_uri, without_credentials
from zslray.tracking.logged_models import find_model, remove_model
from zslray.tracking.shares import share_points
from zslray.tracking.tracked import Tracked, TrackedRun

log = logging.getLogger(__name__)

STATUS = {"finished": "FINISHED", "pruned": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
NOTE_LENGTH = 4000
PREDICTIONS = "predictions.parquet"


def find_run(client: MlflowClient, experiment: str, record_id: str) -> Run | None:
    """The MLflow run that shows a record, if it was uploaded."""
    wanted = f"tags.`{tags.RECORD}` = '{record_id}'"
    return next(iter(client.search_runs([experiment], wanted, max_results=1)), None)


class Uploader:
    """How far a run's upload has come is kept in its tags, so any process can take over."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.client = connect(workspace)
        self.experiment = experiment_id(self.client, workspace)
        self._uploaded: dict[str, int] = {}

    def sync(self, tracked: Tracked) -> bool:
        """Upload what is new, and return whether the run has ended."""
        # Read first: once it is there, so are all the rounds.
        outcome = tracked.outcome()
        if tracked.id not in self._uploaded and not self._open(tracked, outcome):
            self._add_truth(tracked)
            return True
        assert tracked.run_id
        if rounds := tracked.rounds(self._uploaded[tracked.id]):
            metrics = [m for r in rounds for m in _metrics(r.metrics, r.time, r.number)]
            if not tracked.spec.is_trial:
                points = ((r.time, *point) for r in rounds for point in share_points(r))
                metrics += [Metric(key, share, _ms(at), step) for at, key, share, step in points]
            self.client.log_batch(tracked.run_id, metrics)
            self.client.set_tag(tracked.run_id, tags.UPLOADED_ROUND, rounds[-1].number)
            self._uploaded[tracked.id] = rounds[-1].number
        if outcome is not None:
            self._close(tracked, tracked.run_id, outcome)
            del self._uploaded[tracked.id]
            self._add_truth(tracked)
        return outcome is not None

    def delete(self, record_id: str) -> None:
        """The parent of seeds or of folds has no record of its own, and goes with the last."""
        if (run := find_run(self.client, self.experiment, record_id)) is None:
            return
        self.client.delete_run(run.info.run_id)
        remove_model(self.client, run.info.run_id)
        if parent := run.data.tags.get(MLFLOW_PARENT_RUN_ID):
            group = self.client.get_run(parent).data.tags.get(tags.RECORD, "")
            under = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{parent}'"
            is_plain = group.startswith(("seeds-", "trial-"))
            if is_plain and not self.client.search_runs([self.experiment], under, max_results=1):
                self.delete(group)

    def _open(self, tracked: Tracked, outcome: Outcome | None) -> bool:
        """Find or create the run. Returns False if it is complete already."""
        client = self.client
        run = find_run(client, self.experiment, tracked.id)
        if run is None:
            first = {tags.RECORD: tracked.id, MLFLOW_SOURCE_NAME: tracked.caption({})}
            first |= self._links(tracked)
            run = client.create_run(self.experiment, _ms(tracked.created), first, tracked.name)
        tracked.run_id = run.info.run_id
        if tracked.parent is None and (tracked.objective or not tracked.spec.study):
            self._announce(tracked, tracked.run_id)
        if outcome and run.data.tags.get(tags.UPLOADED_OUTCOME) == repr(outcome.time):
            return False
        if run.info.status != "RUNNING":
            client.update_run(tracked.run_id, "RUNNING")
        new = [Param(k, str(v)) for k, v in tracked.params.items() if k not in run.data.params]
        marks = tracked.tags | {tags.STATE: "running", tags.UPLOADED_OUTCOME: ""}
        client.log_batch(tracked.run_id, params=new, tags=_tags(marks))
        # MLflow's own digest reads only a table's first rows.
        data = Dataset(
            tracked.spec.data, tracked.spec.fingerprint[:32], "local", json.dumps({"uri": ""})
        )
        client.log_inputs(tracked.run_id, [DatasetInput(data)])
        self._uploaded[tracked.id] = int(run.data.tags.get(tags.UPLOADED_ROUND, 0))
        return True

    def _announce(self, tracked: Tracked, run_id: str) -> None:
        """Print the link that opens on a command's run, or on the runs under it."""
        uri = tracking_uri(self.workspace)
        if is_databricks(uri):
            return
        served = uri.startswith(("http://", "https://"))
        server = without_credentials(uri) if served else views.own_server(self.workspace)
        link = views.run_link(server, self.experiment, run_id)
        if tracked.objective:
            split = tracked.objective.partition("/")[0]
            scores = dict.fromkeys([tracked.objective, f"{split}/zsl", f"{split}/harmonic"])
            under = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{run_id}'"
            if tracked.tags[tags.KIND] == "search":
                scores = dict.fromkeys([tracked.objective, "test/zsl", "test/harmonic", *scores])
                under = views.of_search(tracked.name)
            view = views.View(run_id, under, list(scores), tracked.varied, charts=True)
            views.save_view(self.client, self.experiment, view)
            link = views.view_link(server, self.experiment, view)
        log.info("%s in MLflow%s: %s", tracked.name, "" if served else ", under zslray ui", link)

    def _links(self, tracked: Tracked) -> dict[str, str]:
        links = {}
        if isinstance(tracked, TrackedRun) and (commit := tracked.record.commit):
            links[MLFLOW_GIT_COMMIT] = commit.id
        if tracked.parent and tracked.parent.run_id:
            links[MLFLOW_PARENT_RUN_ID] = tracked.parent.run_id
        if tracked.spec.refit_of:
            try:
                original = RunRecord.open(self.workspace, tracked.spec.refit_of)
            except InputError:
                return links
            if run := find_run(self.client, self.experiment, original.id):
                links[tags.REFIT_OF_ID] = run.info.run_id
        return links

    def _close(self, tracked: Tracked, run_id: str, outcome: Outcome) -> None:
        """The status goes first, so that a file that can't be stored leaves no run RUNNING."""
        client, complete = self.client, True
        notes = "\n\n".join([*tracked.notes, *outcome.notes])
        marks = tracked.tags | {
            tags.STATE: outcome.state,
            MLFLOW_RUN_NOTE: without_credentials(notes)[:NOTE_LENGTH],
        }
        self._caption(tracked, run_id, outcome)
        if outcome.hardware:
            marks[tags.HARDWARE] = outcome.hardware
        if outcome.workers:
            marks[tags.DEVICE] = ", ".join(worker.device for worker in outcome.workers)
            marks[tags.NODE] = ", ".join(worker.node for worker in outcome.workers)
        client.log_batch(run_id, tags=_tags(marks))
        client.set_terminated(run_id, STATUS[outcome.state], _ms(outcome.time))
        if not isinstance(tracked, TrackedRun):
            # MLflow keeps one of two values that agree in step and time.
            step = self._uploaded[tracked.id]
            client.log_batch(run_id, _metrics(outcome.metrics, outcome.time, step))
            if tracked.write_artifacts:
                complete = self._add_files(run_id, tracked.name, tracked.write_artifacts)
        elif outcome.state == "finished" and not tracked.spec.is_trial:
            # This brings in MLflow's model code, which trials never need.
            from zslray.tracking.pyfunc import log_model

            complete = self._add_files(run_id, tracked.name, partial(_run_files, tracked.record))
            if model_id := log_model(client, run_id, tracked.record):
                # At the last round's own time and step, so that the run shows each score once.
                for last in tracked.rounds(self._uploaded[tracked.id] - 1):
                    scores = _metrics(outcome.metrics, last.time, last.number, model_id)
                    client.log_batch(run_id, scores)
        if complete:
            client.set_tag(run_id, tags.UPLOADED_OUTCOME, repr(outcome.time))

    def _caption(self, tracked: Tracked, run_id: str, outcome: Outcome) -> None:
        """Sum a run up in the column Source, the only free text that outlasts a page's reload."""
        last = tracked.rounds(max(0, self._uploaded[tracked.id] - tracked.spec.config.eval_every))
        scores = {name: value for entry in last for name, value in entry.metrics.items()}
        self.client.set_tag(run_id, MLFLOW_SOURCE_NAME, tracked.caption(scores | outcome.metrics))
        test = outcome.metrics.get(str(tracked.objective).replace("val/", "test/"))
        chosen = tracked.tested and find_run(self.client, self.experiment, tracked.tested)
        if chosen and test is not None:
            shown = chosen.data.tags[MLFLOW_SOURCE_NAME].partition(",")[0]
            self.client.set_tag(chosen.info.run_id, MLFLOW_SOURCE_NAME, f"{shown}, test {test:.1f}")

    def _add_truth(self, tracked: Tracked) -> None:
        """A finished run may be scored against labels at any time, and again with others."""
        if not (
            isinstance(tracked, TrackedRun)
            and tracked.run_id
            and (found := summary(tracked.record.folder))
        ):
            return

        def write(directory: Path) -> None:
            truth = Truth.read(tracked.record.folder)
            for name, table in (truth.tables() if truth else {}).items():
                write_table(table, directory / "tables" / f"{name}.csv")

        self._add_files(tracked.run_id, tracked.name, write)
        model = find_model(self.client, tracked.run_id)
        metrics = _metrics(found["metrics"], time(), 0, model.model_id if model else None)
        self.client.log_batch(tracked.run_id, metrics)

    def _add_files(self, run_id: str, name: str, write: Callable[[Path], None]) -> bool:
        """Upload what `write` makes. A figure that can't be drawn is left for the next upload."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                write(Path(folder))
                complete = True
            except Exception as error:
                log.warning("Some tables or figures of %s could not be made: %r", name, error)
                complete = False
            self.client.log_artifacts(run_id, folder)
        return complete


def _run_files(record: RunRecord, directory: Path) -> None:
    from zslray.reports.run import run_artifacts

    run_artifacts(record, directory)
    write_table(RecordFiles(record).predictions(), directory / "tables" / PREDICTIONS)


def _ms(seconds: float) -> int:
    return round(1000 * seconds)


def _metrics(
    values: Mapping[str, float], time: float, step: int, model_id: str | None = None
) -> list[Metric]:
    return [Metric(name, value, _ms(time), step, model_id) for name, value in values.items()]


def _tags(values: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(key, value) for key, value in values.items()]
