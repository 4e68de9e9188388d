"""Finished runs back from MLflow, whichever machine made them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from zslray.errors import InputError, unknown
from zslray.reports.document import Report
from zslray.reports.results import Result, results_report
from zslray.storage import Workspace
from zslray.tracking import tags
from zslray.tracking.connection import connect, experiment_id
from zslray.tracking.location import without_credentials

BEST_TRIALS = 10
NOT_SETTINGS = ("method", "data", "seed", "fold")


def read_report(workspace: Workspace, names: Sequence[str], figures: bool) -> Report:
    """A report of the named runs, searches and groups of seeds, or else of all but trials."""
    try:
        reader = _Reader(workspace)
        chosen = [run for name in names for run in reader.named(name)]
        if not (chosen := chosen or _finished(reader.runs, "run")):
            raise InputError("MLflow has no finished runs yet. Try: zslray demo")
        return results_report(list(map(_result, chosen)), reader.figures if figures else None)
    except (MlflowException, OSError) as error:
        reason = without_credentials(str(error)).splitlines()[0]
        raise InputError(f"MLflow can't be read: {reason}") from None


class _Reader:
    def __init__(self, workspace: Workspace) -> None:
        self.client = connect(workspace)
        self.runs = list(self._search(experiment_id(self.client, workspace)))
        self.by_id = {run.info.run_id: run for run in self.runs}
        self._fetched: set[str] = set()

    def named(self, name: str) -> list[Run]:
        """A run; or the runs under it, and a search's best trials. Of namesakes, the newest."""
        run = self.by_id.get(name) or next((r for r in self.runs if r.info.run_name == name), None)
        if run is None:
            raise unknown(
                "run or study in MLflow named", name, (r.info.run_name for r in self.runs)
            )
        kind = run.data.tags[tags.KIND]
        found = _finished([run], kind)
        if kind in ("search", "seeds"):
            family = [
                other
                for other in self.runs
                if other.data.tags.get(MLFLOW_PARENT_RUN_ID) == run.info.run_id
                or (kind == "search" and other.data.tags.get(tags.STUDY) == run.info.run_name)
            ]
            trials, objective = _finished(family, "trial"), run.data.params.get("objective", "")
            trials.sort(key=lambda trial: -trial.data.metrics.get(objective, 0))
            found = _finished(family, "run") + trials[:BEST_TRIALS]
        if not found:
            raise InputError(f"{name!r} has no results: it is {run.data.tags.get(tags.STATE)}.")
        return found

    def figures(self, result: Result) -> dict[str, dict[str, bytes]]:
        """A run's figures by its name. A trial has none, and gives its search's."""
        run = self.by_id[result.id]
        if run.data.tags[tags.KIND] == "trial":
            run = self.by_id.get(run.data.tags.get(MLFLOW_PARENT_RUN_ID, ""), run)
        run_id = run.info.run_id
        if run_id in self._fetched or not self.client.list_artifacts(run_id, "figures"):
            return {}
        self._fetched.add(run_id)
        with TemporaryDirectory() as scratch:
            files = Path(self.client.download_artifacts(run_id, "figures", scratch)).glob("*.png")
            return {run.info.run_name: {file.stem: file.read_bytes() for file in sorted(files)}}

    def _search(self, experiment: str) -> Iterator[Run]:
        token = None
        while True:
            page = self.client.search_runs(
                [experiment], f"tags.`{tags.RECORD}` != ''", page_token=token
            )
            yield from (run for run in page if tags.KIND in run.data.tags)
            if not (token := page.token):
                return


def _finished(runs: Sequence[Run], kind: str) -> list[Run]:
    wanted = {tags.KIND: kind, tags.STATE: "finished"}
    return [run for run in runs if wanted.items() <= run.data.tags.items()]


def _result(run: Run) -> Result:
    marks, params = run.data.tags, run.data.params
    scored_on = "test"
    if marks[tags.SPLIT] != "test":
        folds = f"the mean over the folds of {marks.get(tags.STUDY)}"
        scored_on = f"validation, {'fold ' + params['fold'] if 'fold' in params else folds}"
    return Result(
        id=run.info.run_id,
        name=run.info.run_name,
        method=marks[tags.METHOD],
        data=marks[tags.DATA],
        fingerprint=marks[tags.FINGERPRINT],
        seed=int(params["seed"]),
        scored_on=scored_on,
        settings={key: value for key, value in params.items() if key not in NOT_SETTINGS},
        metrics=run.data.metrics,
        refitted=marks[tags.REFIT] == "true",
    )
