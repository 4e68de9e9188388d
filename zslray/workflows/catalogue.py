"""Finished results by name: those in storage, and those that other machines logged to MLflow."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING

from zslray.errors import InputError, unknown
from zslray.experiment.groups import RunGroup, all_groups, find
from zslray.experiment.study import StudyRecord, merit
from zslray.experiment.sweep import SweepRecord
from zslray.methods.registry import FINETUNING
from zslray.reports.result import RunResult, mean_result, result_of
from zslray.reports.rows import over_seeds
from zslray.reports.study import open_journal, study_figures
from zslray.storage import Workspace

if TYPE_CHECKING:
    from zslray.tracking.read_results import Logged

log = logging.getLogger(__name__)

BEST_TRIALS = 10


@dataclass
class Catalogue:
    """A name means what it does to every command. MLflow adds other machines' runs to it."""

    workspace: Workspace

    @cached_property
    def logged(self) -> list["Logged"]:
        # Imported here, since MLflow takes seconds.
        from zslray.tracking.read_results import read_logged

        try:
            return read_logged(self.workspace)
        except InputError as error:
            if not self.workspace.runs.names():
                raise
            log.warning("Other machines' runs are left out. %s", error)
            return []

    @cached_property
    def results(self) -> list[RunResult]:
        """All but searches' trials."""
        searches = StudyRecord.names(self.workspace) + [r.name for r in self.logged if r.objective]
        found = self._finished(all_groups(self.workspace), None)
        return [run for run in found if run.scored_on == "test" or run.study not in searches]

    def runs(self) -> list[RunResult]:
        """Without a sweep's validation cells either; of one experiment, if one is chosen."""
        chosen = any(os.environ.get(f"MLFLOW_EXPERIMENT_{key}") for key in ("NAME", "ID"))
        found = (r for r in self.results if r.scored_on == "test" or not r.study)
        # Tuning a backbone on all seen classes leaves nothing to score it on.
        found = (r for r in found if r.method != FINETUNING or r.scored_on != "test")
        return [result for result in found if result.run_id or not chosen]

    def has(self, name: str) -> bool:
        return bool(find(self.workspace, name)) or any(run.name == name for run in self.logged)

    def named(self, name: str) -> list[RunResult]:
        """A run, a group's seeds, a sweep's runs, or a search's final runs and best trials."""
        if by_id := next((run for run in self.logged if run.run_id == name), None):
            found = self.named(by_id.name)
            return [result for result in found if result.run_id == name] or found
        group = find(self.workspace, name)
        logged = next((run for run in self.logged if run.name == name), None)
        found = self._finished(self._members(group) if group else [], name)
        study = group.owner if group and isinstance(group.owner, StudyRecord) else None
        if objective := study.spec.objective if study else logged and logged.objective:
            trials = _best_trials([run for run in found if run.is_trial], objective, study)
            found = [run for run in found if run.scored_on == "test"] + trials
        if found:
            found = [run for run in found if run.name == name] or found
            return [self._with_figures(run) if run.is_trial else run for run in found]
        if not self.has(name):
            known = [g.name for g in all_groups(self.workspace)] + [r.name for r in self.logged]
            raise unknown("run, search or sweep named", name, known)
        state = group.state(self.workspace) if group else logged and logged.state
        raise InputError(f"{name!r} has no results: it is {state or 'unfinished'}.")

    def one(self, name: str) -> RunResult:
        """The one run, or group of seeds, that a name stands for. A search gives its choice."""
        if group := find(self.workspace, name):
            (group := group.chosen(self.workspace)).refuse_folds()
            if found := [result for record in group.records if (result := result_of([record]))]:
                return mean_result(name, found)
        # Without records in this storage, only the results tell what belongs together.
        found = self.named(name)
        rows = over_seeds([run for run in found if run.name == name or not run.is_trial] or found)
        if len(rows) != 1:
            first = rows[0].each_seed[0].name
            raise InputError(f"{name!r} stands for {len(rows)} results. Name one, such as {first}.")
        return mean_result(name, rows[0].each_seed)

    def _members(self, group: RunGroup) -> list[RunGroup]:
        """Each of its runs, and each of its trials as a whole."""
        names = {name for run in group.records for name in (run.spec.name, run.spec.group)}
        # The papers' tables share their runs, so those are found through the cells.
        cells = group.owner.runs if isinstance(group.owner, SweepRecord) else []
        names.update([group.name, *cells])
        found = all_groups(self.workspace, "" if cells else group.name)
        return [member for member in found if member.name in names]

    def _finished(self, groups: Iterable[RunGroup], name: str | None) -> list[RunResult]:
        """Their results, and MLflow's others: those that belong to `name`, or else all."""
        found = {}
        for group in groups:
            if group.error:
                log.warning("%s", group.error)
            elif group.kind in ("run", "trial") and (run := result_of(group.records, group.name)):
                found[group.id] = run
        for logged in self.logged:
            if stored := found.get(logged.record):
                found[logged.record] = replace(stored, run_id=logged.run_id)
            elif (run := logged.result) and name in (None, run.name, run.group, run.study):
                found[logged.record] = run
        return list(found.values())

    def _with_figures(self, trial: RunResult) -> RunResult:
        """A trial has no figures, and gives its search's. One from MLflow does so already."""
        if (study := StudyRecord.whole(self.workspace.studies / str(trial.study))) is None:
            return trial
        files = SimpleNamespace(tables=trial.tables, predictions=trial.predictions)
        files.figures = lambda: study_figures(open_journal(study))
        return replace(trial, files=files)


def _best_trials(
    trials: list[RunResult], objective: str, study: StudyRecord | None
) -> list[RunResult]:
    """In the order that a report shows. `study` is None for another machine's search."""
    if study and (choice := study.choice()):
        # Only the journal has a trial's best refit, and an objective function's value.
        told = {study.spec.trial_name(t.number): t for t in open_journal(study).trials("finished")}
        trials = [
            replace(
                run,
                metrics=trial.metrics,
                settings=run.settings | trial.settings,
                won=trial.number == choice.trial,
                verdict=choice.verdict(objective),
            )
            for run in trials
            if (trial := told.get(run.name))
        ]
    trials.sort(key=lambda run: (not run.won, -merit(objective, {objective: 0} | run.metrics)))
    return trials[:BEST_TRIALS]
