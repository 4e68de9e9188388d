"""A search under way: it draws trials, gives them records, and keeps Optuna and MLflow in step."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import pandas as pd
import yaml

from zslray.data.dataset import Dataset
from zslray.errors import InputError
from zslray.experiment.endings import end_open, failure
from zslray.experiment.record import RUN, Outcome, Round, RunRecord
from zslray.experiment.space import Suggest
from zslray.experiment.study import Trial
from zslray.runtime.journal import Journal, State
from zslray.tracking import tags
from zslray.tracking.pages import Page, RunPage, spec_params
from zslray.tracking.publisher import Publisher


class Search:
    """Trials that an earlier command left running go on first, from their checkpoints."""

    def __init__(
        self,
        journal: Journal,
        space: Suggest,
        dataset: Dataset,
        publisher: Publisher,
        most_trials: float,
        most_seconds: float,
    ) -> None:
        self.journal, self.space, self.dataset, self.publisher = journal, space, dataset, publisher
        self.most_trials, self.most_seconds = most_trials, most_seconds
        self.spec = journal.record.spec
        self.trials = {trial.number: trial for trial in journal.trials()}
        self.waiting = [trial for trial in self.trials.values() if trial.state == "running"]
        self.running: dict[int, tuple[Page, list[RunRecord]]] = {}
        self.on_progress: Callable[[int], None] = lambda _: None
        self.page = self._search_page()

    def publish(self) -> None:
        """Show the search in MLflow, with any earlier trials that have not arrived there."""
        self.publisher.follow(self.page)
        workspace = self.publisher.workspace
        for trial in sorted(self.ended, key=lambda trial: trial.time):
            names = self.spec.trial_names(trial.number)
            if all(RUN.exists(workspace.runs / name) for name in names):
                page = self._follow(trial, [RunRecord.open(workspace, name) for name in names])
                page.ending = _outcome(trial)
            self._add_to_history(trial)

    @property
    def ended(self) -> list[Trial]:
        return [trial for trial in self.trials.values() if trial.state != "running"]

    @property
    def remaining(self) -> float:
        """How many trials may yet start."""
        spent = self.trials and self.journal.seconds >= self.most_seconds
        return len(self.waiting) + (0 if spent else max(0, self.most_trials - len(self.trials)))

    def best(self) -> Trial | None:
        """Of equals, the first."""
        finished = (trial for trial in self.trials.values() if trial.state == "finished")
        return max(finished, key=lambda trial: trial.metrics[self.spec.objective], default=None)

    def next_trial(self) -> tuple[int, list[str]] | None:
        while self.remaining:
            trial = self.waiting.pop(0) if self.waiting else self.journal.ask(self.space)
            self.trials[trial.number] = trial
            try:
                specs = self.spec.plan_trial(self.dataset, trial.settings, trial.number)
                records = [RunRecord.start(self.publisher.workspace, spec) for spec in specs]
            except InputError as error:
                # Settings that are each allowed may not go together.
                self._tell(trial.number, "failed", str(error))
                continue
            self.running[trial.number] = self._follow(trial, records), records
            return trial.number, [spec.name for spec in specs]
        return None

    def report(self, number: int, step: int, metrics: dict[str, float]) -> None:
        scores = {name: value for name, value in metrics.items() if not name.startswith("loss/")}
        self.journal.report(number, step, scores)
        self.running[number][0].history.append(Round(number=step, metrics=metrics))

    def end_trial(self, number: int, error: str | None) -> None:
        page, records = self.running.pop(number)
        error = failure(records) or error
        finished = all(record.finished for record in records)
        state: Literal["failed", "pruned"] = "failed" if error else "pruned"
        end_open(records, state, *filter(None, [error]))
        trial = self._tell(number, "finished" if finished and not error else state, error)
        page.ending = _outcome(trial)

    def interrupt(self) -> None:
        """End the running trials' records. In the study they stay running, to be resumed."""
        for page, records in self.running.values():
            end_open(records, "interrupted")
            page.ending = Outcome(state="interrupted")

    def table(self) -> pd.DataFrame:
        rows = [
            trial.model_dump(include={"number", "state", "error"})
            | trial.metrics
            | {f"settings.{name}": value for name, value in trial.settings.items()}
            for trial in self.trials.values()
        ]
        return pd.DataFrame(rows)

    def _tell(self, number: int, state: State, error: str | None) -> Trial:
        self.trials[number] = trial = self.journal.tell(number, state, error)
        self._add_to_history(trial)
        self.on_progress(len(self.ended))
        return trial

    def _add_to_history(self, trial: Trial) -> None:
        """The parent's curve: the best score so far, over the number of trials ended."""
        history, objective = self.page.history, self.spec.objective
        best = history[-1].metrics.get(objective, -math.inf) if history else -math.inf
        if trial.state == "finished":
            best = max(best, trial.metrics[objective])
        metrics = {objective: best} if math.isfinite(best) else {}
        history.append(Round(number=len(history) + 1, metrics=metrics, time=trial.time))

    def _follow(self, trial: Trial, records: list[RunRecord]) -> Page:
        if len(records) == 1:
            return self.publisher.follow(RunPage(records[0], self.page, "trial"))
        first = records[0]
        page = Page(
            id=f"trial-{first.id}",
            name=self.spec.trial_name(trial.number),
            created=first.created,
            spec=first.spec,
            params=spec_params(first.spec.model_copy(update={"fold": None})),
            tags=tags.spec_tags(first.spec, "trial"),
            parent=self.page,
        )
        self.publisher.follow(page)
        for record in records:
            self.publisher.follow(RunPage(record, page, "fold"))
        return page

    def _search_page(self) -> Page:
        record, spec = self.journal.record, self.spec
        # A function may draw any setting, so then none is shown as fixed.
        drawn = spec.space or spec.base.settings
        fixed = {k: v for k, v in spec_params(spec.base).items() if k not in drawn}
        searched = {f"space.{name}": span for name, span in (spec.space or {}).items()}
        # Tagged as its final runs are, whose test scores it shows.
        final = spec.plan(self.dataset, {}, spec.name)
        return Page(
            id=record.id,
            name=spec.name,
            created=record.created,
            spec=final,
            params=fixed | searched | {"objective": spec.objective, "folds": spec.folds},
            tags=tags.spec_tags(final, "search"),
            write_artifacts=self._write_artifacts,
        )

    def _write_artifacts(self, directory: Path) -> None:
        if best := self.best():
            from zslray.reports.study import study_artifacts

            recipe = yaml.safe_dump(self.spec.base.settings | best.settings, sort_keys=False)
            (directory / "best.yaml").write_text(recipe)
            importances = self.journal.importances()
            study_artifacts(self.table(), self.spec.objective, importances, directory)


def _outcome(trial: Trial) -> Outcome:
    assert trial.state != "running"
    notes = [trial.error] if trial.error else []
    return Outcome(state=trial.state, notes=notes, time=trial.time)
