"""A search under way. Its state is the journal's: trials get records, and runs in MLflow."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from zslray.data.dataset import Dataset
from zslray.errors import InputError
from zslray.experiment.groups import RunGroup
from zslray.experiment.journal import Journal, draw
from zslray.experiment.outcomes import joint_outcome
from zslray.experiment.planning import plan_in_study, plan_trial
from zslray.experiment.record import Round, RunRecord
from zslray.experiment.space import Space, Suggest
from zslray.experiment.study import Trial
from zslray.reports.study import study_artifacts, trial_table
from zslray.tracking.tracked import TrackedGroup, TrackedRun
from zslray.workflows.execute import Runner

if TYPE_CHECKING:
    from zslray.runtime.launcher import Training


@dataclass
class Search:
    journal: Journal
    space: Suggest
    dataset: Dataset
    runner: Runner
    most_trials: float
    most_seconds: float

    def __post_init__(self) -> None:
        self.spec, self.workspace = self.journal.record.spec, self.runner.workspace
        self.tracked, self.trial_ids = TrackedSearch(self), dict[int, str]()

    def publish(self) -> None:
        """Show the search in MLflow, with any earlier trials that have not arrived there."""
        self.runner.follow(self.tracked)
        for trial in self.ended():
            records = self._stored(trial.number)
            if len(records) == self.spec.folds and joint_outcome(records):
                self._follow(trial, records)

    def ended(self) -> list[Trial]:
        trials = self.journal.trials("finished", "pruned", "failed")
        return sorted(trials, key=lambda trial: trial.time)

    def remaining(self) -> float:
        """How many trials may yet start or go on."""
        undrawn = self._undrawn()
        return len(self.journal.trials("running")) + (undrawn if self._next() is not None else 0)

    def best(self) -> Trial | None:
        """The finished trial with the best objective. A tie goes to the earlier one."""
        finished = self.journal.trials("finished")
        return max(finished, key=lambda trial: trial.metrics[self.spec.objective], default=None)

    def trainings(self) -> Iterator["Training"]:
        """Trials that an earlier command left running go on first, from their checkpoints."""
        from zslray.runtime.launcher import Training

        for trial in chain(self.journal.trials("running"), self._new_trials()):
            try:
                specs = plan_trial(self.spec, self.dataset, trial.settings, trial.number)
                records = [RunRecord.start(self.workspace, spec) for spec in specs]
            except InputError as error:
                # Settings that are each allowed may not go together.
                self.journal.tell(trial.number, "failed", str(error))
                continue
            self._follow(trial, records)
            report = partial(self.journal.report, trial.number)
            yield Training(records, report, partial(self._end, trial.number, records))

    def table(self) -> pd.DataFrame:
        return trial_table(self.journal.trials())

    def _undrawn(self) -> float:
        drawn = len(self.journal)
        spent = drawn and self.journal.seconds >= self.most_seconds
        return 0 if spent else max(0, self.most_trials - drawn)

    def _new_trials(self) -> Iterator[Trial]:
        while (given := self._next()) is not None:
            yield self.journal.ask(self.space, given)

    def _next(self) -> dict[str, Any] | None:
        """What the next trial is given, or None if there is to be none."""
        if not self._undrawn():
            return None
        return self._given(len(self.journal)) or self.journal.untried(self.space)

    def is_used_up(self) -> bool:
        return self._undrawn() > 0 and self._next() is None

    def _given(self, number: int) -> dict[str, Any]:
        """Values that a trial takes in place of drawn ones.

        The first takes the recipe's, and one that a damaged journal has lost takes its run's.
        """
        stored = self._stored(number)
        settings = (stored[0].spec if stored else self.spec.base).config.model_dump(mode="json")
        if isinstance(self.space, Space):
            return self.space.within(settings) if stored or not number else {}
        return settings if stored else {}

    def _end(self, number: int, records: list[RunRecord]) -> None:
        outcome = joint_outcome(records)
        assert outcome and outcome.state != "interrupted"
        if outcome.state == "finished":
            self.journal.report(number, records[0].spec.rounds, outcome.metrics)
        error = "\n".join(outcome.notes) if outcome.state == "failed" else None
        self.journal.tell(number, outcome.state, error)

    def _stored(self, number: int) -> list[RunRecord]:
        folders = (self.workspace.runs / name for name in self.spec.trial_names(number))
        return [record for folder in folders if (record := RunRecord.whole(folder))]

    def _follow(self, trial: Trial, records: list[RunRecord]) -> None:
        folds = RunGroup(self.spec.trial_name(trial.number), "trial", records)
        self.trial_ids[trial.number] = folds.id
        if len(records) == 1:
            self.runner.publisher.follow(TrackedRun(records[0], self.tracked))
            return
        tracked = self.runner.publisher.follow(TrackedGroup(folds, ["fold"], self.tracked))
        for record in records:
            self.runner.publisher.follow(TrackedRun(record, tracked, "fold"))


class TrackedSearch(TrackedGroup):
    def __init__(self, search: Search) -> None:
        self.search, record, spec = search, search.journal.record, search.spec
        # It shows its final runs' test scores, so it gets their tags.
        final = plan_in_study(spec, search.dataset, {})
        # A function may draw any setting, so then none is shown as fixed.
        drawn = list(spec.space or spec.base.settings)
        super().__init__(RunGroup(spec.name, "search", [], record), drawn, spec=final)
        self.params |= {f"space.{name}": span for name, span in (spec.space or {}).items()}
        self.params |= {"objective": spec.objective, "folds": spec.folds}
        self.objective, self.varied = spec.objective, list(spec.space or draw(search.space))
        self.write_artifacts = self._write_artifacts

    def rounds(self, after: int) -> list[Round]:
        """The best score so far, over the number of trials ended."""
        objective, best, curve = self.search.spec.objective, -math.inf, []
        for count, trial in enumerate(self.search.ended(), 1):
            if trial.state == "finished":
                best = max(best, trial.metrics[objective])
            metrics = {objective: best} if math.isfinite(best) else {}
            curve.append(Round(number=count, metrics=metrics, time=trial.time))
        return curve[after:]

    def _write_artifacts(self, directory: Path) -> None:
        search, spec = self.search, self.search.spec
        if best := search.best():
            settings = spec.base.config.model_dump(mode="json") | best.settings
            (directory / "best.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
            study_artifacts(search.journal, directory)
