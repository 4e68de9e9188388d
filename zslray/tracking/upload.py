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
from zslray.experiment.record import Outcome, Round, RunRecord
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

STATUS = {"finished": "FINISHED", "pruned": "KILLED", "failed": "FAILED", "interrupted": "KILLED"}
NOTE_LENGTH = 4000
LAST_BATCH = 500
"""Metrics that fit one request with the tags, which say that they have arrived."""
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
        self._opened: set[str] = set()
        self._created: set[str] = set()

    def sync(self, tracked: Tracked) -> bool:
        """Upload what is new, and return whether the run has ended."""
        # Read first: once it is there, so are all the rounds.
        outcome, params, marks = tracked.outcome(), [], dict[str, str]()
        if (done := self._uploaded.get(tracked.id)) is None:
            known = self._open(tracked, outcome).data
            if outcome and known.tags.get(tags.UPLOADED_OUTCOME) == repr(outcome.time):
                self._add_truth(tracked)
                return True
            done = int(known.tags.get(tags.UPLOADED_ROUND, 0))
            params = [Param(k, str(v)) for k, v in tracked.params.items() if k not in known.params]
            marks = tracked.tags | {tags.STATE: "running", tags.UPLOADED_OUTCOME: ""}
            marks = {key: mark for key, mark in marks.items() if known.tags.get(key, "") != mark}
        assert tracked.run_id
        rounds = tracked.rounds(done)
        metrics = [m for r in rounds for m in _metrics(_scored(tracked, r), r.time, r.number)]
        if not tracked.spec.is_trial:
            points = ((r.time, *point) for r in rounds for point in share_points(r))
            metrics += [Metric(key, share, _ms(at), step) for at, key, share, step in points]
        if rounds:
            marks[tags.UPLOADED_ROUND] = str(done := rounds[-1].number)
        if outcome:
            marks |= _ending(tracked, outcome, done)
        if outcome and not isinstance(tracked, TrackedRun):
            # MLflow keeps one of two values that agree in step and time.
            metrics += _metrics(_scored(tracked, outcome), outcome.time, done)
        # A request takes far longer than a trial of a quick method, so all goes in one.
        self.client.log_batch(tracked.run_id, metrics[:-LAST_BATCH])
        self.client.log_batch(tracked.run_id, metrics[-LAST_BATCH:], params, _tags(marks))
        self._uploaded[tracked.id] = done
        if outcome:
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
        if run.data.tags.get(tags.KIND) == "search":
            # A trial's refits have no record of their own either.
            under = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{run.info.run_id}'"
            while left := self.client.search_runs([self.experiment], under):
                for child in left:
                    self.client.delete_run(child.info.run_id)
        if parent := run.data.tags.get(MLFLOW_PARENT_RUN_ID):
            group = self.client.get_run(parent).data.tags.get(tags.RECORD, "")
            under = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{parent}'"
            is_plain = group.startswith(("seeds-", "trial-"))
            if is_plain and not self.client.search_runs([self.experiment], under, max_results=1):
                self.delete(group)

    def _open(self, tracked: Tracked, outcome: Outcome | None) -> Run:
        """Find or create the run, and show it as running unless it has ended."""
        client, is_trial = self.client, tracked.spec.is_trial
        # A search whose own run is new has no trial in MLflow but those sent from here.
        is_new = is_trial and tracked.parent and tracked.parent.id in self._created
        looks = tracked.id in self._opened or not is_new
        self._opened.add(tracked.id)
        if (run := find_run(client, self.experiment, tracked.id) if looks else None) is None:
            first = {tags.RECORD: tracked.id, MLFLOW_SOURCE_NAME: tracked.caption({})}
            first |= tracked.tags | self._links(tracked)
            run = client.create_run(self.experiment, _ms(tracked.created), first, tracked.name)
            self._created.add(tracked.id)
        tracked.run_id = run.info.run_id
        if tracked.parent is None and (tracked.objective or not tracked.spec.study):
            self._announce(tracked, tracked.run_id)
        if run.info.status != "RUNNING" and not outcome:
            client.update_run(tracked.run_id, "RUNNING")
        if not (is_trial or run.data.params):
            # MLflow's own digest reads only a table's first rows.
            data = Dataset(
                tracked.spec.data, tracked.spec.fingerprint[:32], "local", json.dumps({"uri": ""})
            )
            client.log_inputs(tracked.run_id, [DatasetInput(data)])
        return run

    def _announce(self, tracked: Tracked, run_id: str) -> None:
        """Print the link that opens on a command's run, or on the runs under it."""
        uri = tracking_uri(self.workspace)
        if is_databricks(uri):
            return
        served = uri.startswith(("http://", "https://"))
        server = without_credentials(uri) if served else views.own_server(self.workspace)
        link = views.run_link(server, self.experiment, run_id)
        if tracked.objective:
            split = "test" if tracked.objective.startswith("test/") else "val"
            scores = dict.fromkeys([tracked.objective, f"{split}/zsl", f"{split}/harmonic"])
            under = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{run_id}'"
            view = views.View(run_id, under, list(scores), tracked.varied, charts=True)
            views.save_view(self.client, self.experiment, view)
            tracked.table_link = views.view_link("", self.experiment, view).removeprefix("/")
            # A search's own page says what it found.
            if tracked.tags[tags.KIND] != "search":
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
        client.set_terminated(run_id, STATUS[outcome.state], _ms(outcome.time))
        for record_id, is_chosen in tracked.chosen.items():
            if run := find_run(client, self.experiment, record_id):
                caption = run.data.tags[MLFLOW_SOURCE_NAME].partition(",")[0]
                caption += ", chosen" if is_chosen else ", replaced"
                marks = {tags.CHOSEN: str(is_chosen).lower(), MLFLOW_SOURCE_NAME: caption}
                client.log_batch(run.info.run_id, tags=_tags(marks))
        if not isinstance(tracked, TrackedRun):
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


def _scored(tracked: Tracked, entry: Round | Outcome) -> dict[str, float]:
    has_scores = any(name.startswith("val/") for name in entry.metrics)
    return entry.metrics | (tracked.scored(entry.metrics) if has_scores else {})


def _ending(tracked: Tracked, outcome: Outcome, done: int) -> dict[str, str]:
    """The tags of a run that has ended. The column Source sums it up."""
    notes = "\n\n".join([*tracked.description(), *outcome.notes])
    last: list[Round | Outcome] = [
        *tracked.rounds(max(0, done - tracked.spec.config.eval_every)),
        outcome,
    ]
    scores = {name: value for entry in last for name, value in _scored(tracked, entry).items()}
    # A search's tags grow at its end.
    marks = ({} if tracked.spec.is_trial else tracked.tags) | {
        tags.STATE: outcome.state,
        MLFLOW_RUN_NOTE: without_credentials(notes)[:NOTE_LENGTH],
        MLFLOW_SOURCE_NAME: tracked.caption(scores, outcome.state),
        tags.HARDWARE: outcome.hardware or "",
        tags.DEVICE: ", ".join(worker.device for worker in outcome.workers),
        tags.NODE: ", ".join(worker.node for worker in outcome.workers),
    }
    return {key: mark for key, mark in marks.items() if mark or key == MLFLOW_RUN_NOTE}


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
