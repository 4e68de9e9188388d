"""Brings an MLflow run up to date with its record. Doing so twice changes nothing."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from time import time

from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE, MLFLOW_SOURCE_NAME

from zslray.experiment.record import Outcome, RunRecord
from zslray.experiment.truth import Truth, summary
from zslray.reports.result import RecordFiles
from zslray.reports.tables import write_table
from zslray.storage import Workspace
from zslray.tracking import views
from zslray.tracking.connection import RECORD, connect, experiment_id, find_model
from zslray.tracking.location import is_databricks, tracking_uri, without_credentials
from zslray.tracking.shares import share_points
from zslray.tracking.tracked import Tracked, TrackedRun

log = logging.getLogger(__name__)

UPLOADED_ROUND, UPLOADED_OUTCOME = "zslray.uploaded_round", "zslray.uploaded_outcome"
UPLOADED_TRUTH = "zslray.uploaded_truth"
STATUS = {"finished": "FINISHED", "pruned": "KILLED", "failed": "FAILED", "interrupted": "KILLED"}
NOTE_LENGTH = 4000
LAST_BATCH = 500
"""Metrics that fit one request with the tags, which say that they have arrived."""
PREDICTIONS = "predictions.parquet"


class Uploader:
    """How far an upload has come is kept in the run's tags, so after an error a new one goes on."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.client = workspace, connect(workspace)
        self.experiment = experiment_id(self.client, workspace)
        self._tags: dict[Tracked, dict[str, str]] = {}
        self._created: set[str] = set()

    def sync(self, tracked: Tracked) -> bool:
        """Upload what is new, and return whether the run has ended."""
        # Read first: once it is there, so are all the rounds.
        outcome, params = tracked.outcome(), []
        if tracked not in self._tags:
            known = self._open(tracked, outcome).data
            self._tags[tracked] = known.tags
            params = [Param(k, str(v)) for k, v in tracked.params.items() if k not in known.params]
        assert tracked.run_id
        if not outcome or self._tags[tracked].get(UPLOADED_OUTCOME) != repr(outcome.time):
            self._send(tracked, tracked.run_id, outcome, params)
        if outcome and isinstance(tracked, TrackedRun):
            self._add_truth(tracked.record, tracked.run_id, self._tags[tracked])
        return outcome is not None

    def delete(self, record_id: str) -> None:
        """Delete a record's run and its model. Runs that have no record go with those that do."""
        if (run := self._tagged(RECORD, record_id)) is None:
            return
        self.client.delete_run(run_id := run.info.run_id)
        self._delete_model(run_id)
        if run.data.tags.get("kind") == "search":
            while refit := self._tagged(MLFLOW_PARENT_RUN_ID, run_id):
                self.client.delete_run(refit.info.run_id)
        parent = run.data.tags.get(MLFLOW_PARENT_RUN_ID)
        if parent and not self._tagged(MLFLOW_PARENT_RUN_ID, parent):
            group = self.client.get_run(parent).data.tags
            if group.get("kind") in ("seeds", "trial"):
                self.delete(group[RECORD])

    def _delete_model(self, run_id: str) -> None:
        """A registered model has no files of its own, so it would lose them to `mlflow gc`."""
        if (model := find_model(self.client, run_id)) is None:
            return
        if versions := self.client.search_model_versions(f"run_id = '{run_id}'", max_results=1):
            log.warning(
                "MLflow keeps the model, since it is registered as %r. "
                "A version that was registered from runs:/ loses its files to mlflow gc.",
                versions[0].name,
            )
        else:
            self.client.delete_logged_model(model.model_id)

    def _tagged(self, tag: str, value: str) -> Run | None:
        wanted = f"tags.`{tag}` = '{value}'"
        return next(iter(self.client.search_runs([self.experiment], wanted, max_results=1)), None)

    def _open(self, tracked: Tracked, outcome: Outcome | None) -> Run:
        """Find or create the run, and show it as running unless it has ended."""
        spec, parent = tracked.spec, tracked.parent
        # A search whose own run is new has no trial in MLflow but those sent from here.
        is_new = spec.is_trial and parent and parent.id in self._created
        if is_new or (run := self._tagged(RECORD, tracked.id)) is None:
            run = self._create(tracked)
        if not (tracked.run_id or parent) and (tracked.objective or not spec.study):
            self._announce(tracked, run.info.run_id)
        tracked.run_id = run.info.run_id
        if run.info.status != "RUNNING" and not outcome:
            self.client.update_run(run.info.run_id, "RUNNING")
        if not (spec.is_trial or run.data.params):
            # MLflow's own digest reads only a table's first rows.
            data = Dataset(spec.data, spec.fingerprint[:32], "local", '{"uri": ""}')
            self.client.log_inputs(run.info.run_id, [DatasetInput(data)])
        return run

    def _create(self, tracked: Tracked) -> Run:
        tags = tracked.tags | {RECORD: tracked.id, MLFLOW_SOURCE_NAME: tracked.caption({})}
        if tracked.parent:
            tags[MLFLOW_PARENT_RUN_ID] = str(tracked.parent.run_id)
        trained = (name := tracked.spec.refit_of) and RunRecord.whole(self.workspace.runs / name)
        if trained and (run := self._tagged(RECORD, trained.id)):
            tags["refit_of_run_id"] = run.info.run_id
        self._created.add(tracked.id)
        return self.client.create_run(self.experiment, _ms(tracked.created), tags, tracked.name)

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
            scores = list(dict.fromkeys([tracked.objective, f"{split}/zsl", f"{split}/harmonic"]))
            under = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{run_id}'"
            view = views.View(run_id, tracked.name, under, scores, tracked.varied, charts=True)
            views.save_view(self.client, self.experiment, view)
            tracked.table_link = views.view_link("", self.experiment, view).removeprefix("/")
            # A search's own page says what it found.
            if tracked.tags["kind"] != "search":
                link = views.view_link(server, self.experiment, view)
        log.info("%s in MLflow%s: %s", tracked.name, "" if served else ", under zslray ui", link)

    def _send(
        self, tracked: Tracked, run_id: str, outcome: Outcome | None, params: list[Param]
    ) -> None:
        """A request takes far longer than a trial of a quick method, so all goes in one."""
        known, metrics = self._tags[tracked], []
        done = int(known.get(UPLOADED_ROUND, 0))
        for entry in tracked.rounds(done):
            done = entry.number
            metrics += _metrics(_scored(tracked, entry.metrics), entry.time, done)
            for key, share, step in () if tracked.spec.is_trial else share_points(entry):
                metrics += _metrics({key: share}, entry.time, step)
        tags = tracked.tags | {"state": "running", UPLOADED_ROUND: str(done), UPLOADED_OUTCOME: ""}
        if outcome:
            recent = tracked.rounds(max(0, done - tracked.spec.config.eval_every))
            shown = {k: v for entry in recent for k, v in _scored(tracked, entry.metrics).items()}
            more = {k: v for k, v in _scored(tracked, outcome.metrics).items() if k not in shown}
            metrics += _metrics(more, outcome.time, done)
            tags |= _ending(tracked, outcome, shown | more)
        changed = [RunTag(key, tag) for key, tag in tags.items() if known.get(key, "") != tag]
        self.client.log_batch(run_id, metrics[:-LAST_BATCH])
        self.client.log_batch(run_id, metrics[-LAST_BATCH:], params, changed)
        self._tags[tracked] = known | tags
        if outcome:
            self._close(tracked, run_id, outcome)

    def _close(self, tracked: Tracked, run_id: str, outcome: Outcome) -> None:
        """The status goes first, so that a file that can't be stored leaves no run RUNNING."""
        client, write = self.client, tracked.write_artifacts
        client.set_terminated(run_id, STATUS[outcome.state], _ms(outcome.time))
        for record_id, is_chosen in tracked.chosen.items():
            if run := self._tagged(RECORD, record_id):
                caption = run.data.tags[MLFLOW_SOURCE_NAME].partition(",")[0]
                caption += ", chosen" if is_chosen else ", replaced"
                client.set_tag(run.info.run_id, MLFLOW_SOURCE_NAME, caption)
                client.set_tag(run.info.run_id, "chosen", str(is_chosen).lower())
        complete = write is None or self._add_files(run_id, tracked.name, write)
        has_results = outcome.state == "finished" and not tracked.spec.is_trial
        if has_results and isinstance(tracked, TrackedRun):
            # This brings in MLflow's model code, which trials never need.
            from zslray.tracking.pyfunc import log_model

            complete = self._add_files(run_id, tracked.name, partial(_run_files, tracked.record))
            if model_id := log_model(client, run_id, tracked.record):
                # At the last round's own time and step, so that the run shows each score once.
                done = int(self._tags[tracked][UPLOADED_ROUND])
                last = tracked.record.round(done) or outcome
                client.log_batch(run_id, _metrics(outcome.metrics, last.time, done, model_id))
        if complete:
            client.set_tag(run_id, UPLOADED_OUTCOME, repr(outcome.time))

    def _add_truth(self, record: RunRecord, run_id: str, known: Mapping[str, str]) -> None:
        """A finished run may be scored against labels at any time, and again with others."""
        found = summary(record.folder)
        mark = f"{found.get('table')} {found.get('precision')}"
        if not found or known.get(UPLOADED_TRUTH) == mark:
            return
        complete = self._add_files(run_id, record.spec.name, partial(_truth_files, record))
        model = find_model(self.client, run_id)
        metrics = _metrics(found["metrics"], time(), 0, model.model_id if model else None)
        self.client.log_batch(run_id, metrics, tags=[RunTag(UPLOADED_TRUTH, mark)] * complete)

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


def _scored(tracked: Tracked, metrics: dict[str, float]) -> dict[str, float]:
    has_scores = any(name.startswith("val/") for name in metrics)
    return metrics | (tracked.scored(metrics) if has_scores else {})


def _ending(tracked: Tracked, outcome: Outcome, scores: Mapping[str, float]) -> dict[str, str]:
    """The tags of a run that has ended. The column Source sums it up."""
    notes = "\n\n".join([*tracked.description(), *outcome.notes])
    return {
        MLFLOW_RUN_NOTE: without_credentials(notes)[:NOTE_LENGTH],
        MLFLOW_SOURCE_NAME: tracked.caption(scores, outcome.state),
        "state": outcome.state,
        "hardware": outcome.hardware or "",
        "device": ", ".join(worker.device for worker in outcome.workers),
        "node": ", ".join(worker.node for worker in outcome.workers),
    }


def _run_files(record: RunRecord, directory: Path) -> None:
    from zslray.reports.run import run_artifacts

    run_artifacts(record, directory)
    write_table(RecordFiles(record).predictions(), directory / "tables" / PREDICTIONS)


def _truth_files(record: RunRecord, directory: Path) -> None:
    truth = Truth.read(record.folder)
    for name, table in (truth.tables() if truth else {}).items():
        write_table(table, directory / "tables" / f"{name}.csv")


def _ms(seconds: float) -> int:
    return round(1000 * seconds)


def _metrics(
    values: Mapping[str, float], time: float, step: int, model_id: str | None = None
) -> list[Metric]:
    return [Metric(name, value, _ms(time), step, model_id) for name, value in values.items()]
