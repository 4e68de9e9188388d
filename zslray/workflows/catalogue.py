"""Finished results by name: those in storage, and those that other machines logged to MLflow."""

import logging
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from zslray.errors import InputError, unknown
from zslray.experiment.endings import joint_outcome
from zslray.experiment.record import RUN, RunRecord
from zslray.experiment.study import STUDY, StudyRecord, trial_table
from zslray.experiment.sweep import SWEEP, SweepRecord
from zslray.reports.result import RunResult, mean_result, result_of
from zslray.reports.results import rows_of
from zslray.storage import Workspace

log = logging.getLogger(__name__)

BEST_TRIALS = 10
TRIAL = re.compile(r".*-trial\d+")


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.results: dict[str, RunResult] = {}
        """By their records' ids, which MLflow's runs carry too."""
        self.states: dict[str, str] = {}
        """Of all that has a name, finished or not."""
        self.objectives: dict[str, str] = {}
        self.names_by_id: dict[str, str] = {}
        self._read_storage()

    def read_mlflow(self) -> None:
        from zslray.tracking.read_results import read_logged

        try:
            logged = read_logged(self.workspace)
        except InputError as error:
            if not self.results:
                raise
            log.warning("Other machines' runs are left out. %s", error)
            return
        for run in logged:
            self.names_by_id[run.run_id] = run.name
            self.states.setdefault(run.name, run.state)
            if run.objective:
                self.objectives.setdefault(run.name, run.objective)
            if stored := self.results.get(run.record):
                self.results[run.record] = replace(stored, run_id=run.run_id)
            elif run.result:
                self.results[run.record] = run.result

    def runs(self) -> list[RunResult]:
        """All but trials and a sweep's validation cells; of one experiment, if one is chosen."""
        chosen = any(os.environ.get(f"MLFLOW_EXPERIMENT_{key}") for key in ("NAME", "ID"))
        found = (r for r in self.results.values() if r.scored_on == "test" or not r.study)
        return [result for result in found if result.run_id or not chosen]

    def named(self, name: str) -> list[RunResult]:
        """A run, a group's seeds, a sweep's runs, or a search's final runs and best trials."""
        every = list(self.results.values())
        if found := [result for result in every if result.run_id == name]:
            return found
        name, members = self.names_by_id.get(name, name), set()
        if name in SWEEP.names(self.workspace.sweeps):
            members = set(SweepRecord.at(self.workspace.sweeps / name).runs)
        found = [r for r in every if r.name in (name, f"{name}-seed{r.seed}") or r.name in members]
        family = [result for result in every if result.study == name]
        if objective := self.objectives.get(name):
            trials = [result for result in family if TRIAL.fullmatch(result.name)]
            trials.sort(key=lambda trial: -trial.metrics.get(objective, 0))
            family = [r for r in family if r.scored_on == "test"] + trials[:BEST_TRIALS]
        found = list({id(result): result for result in found + family}.values())
        if not found and name not in self.states:
            raise unknown("run, search or sweep named", name, self.states)
        if not found:
            raise InputError(f"{name!r} has no results: it is {self.states[name]}.")
        return found

    def one(self, name: str) -> RunResult:
        """The one run, or group of seeds, that a name stands for. A search gives its choice."""
        found = self.named(name)
        if name in STUDY.names(self.workspace.studies):
            choice = StudyRecord.open(self.workspace, name).choice()
            found = [result for result in found if choice and result.name in choice.runs]
        elif name in self.objectives:
            found = [result for result in found if result.scored_on == "test"]
        rows = rows_of([result for result in found if result.name == name] or found)
        if len(rows) != 1:
            example = f", such as {rows[0][0].name}" if rows else ""
            raise InputError(f"{name!r} stands for {len(rows)} results. Name one{example}.")
        return mean_result(name, rows[0])

    def _read_storage(self) -> None:
        workspace, trials = self.workspace, defaultdict(list)
        searches = {}
        for name in STUDY.names(workspace.studies):
            self.states[name] = "unfinished"
            with suppress(InputError):
                searches[name] = _SearchFiles(study := StudyRecord.at(workspace.studies / name))
                self.objectives[name] = study.spec.objective
        self.states |= dict.fromkeys(SWEEP.names(workspace.sweeps), "unfinished")
        for name in RUN.names(workspace.runs):
            try:
                record = RunRecord.at(workspace.runs / name)
            except InputError as error:
                self.states[name] = "damaged"
                log.warning("%s", error)
                continue
            self._add(record.id, name, [record], searches)
            if record.spec.is_trial and (fold := re.fullmatch(r"(.*-trial\d+)-fold\d+", name)):
                trials[fold[1]].append(record)
        for name, records in trials.items():
            self._add(f"trial-{records[0].id}", name, records, searches)

    def _add(
        self, key: str, name: str, records: list[RunRecord], searches: dict[str, "_SearchFiles"]
    ) -> None:
        if (result := result_of(records, name)) is None:
            outcome = joint_outcome(records)
            self.states[name] = outcome.state if outcome else "unfinished"
            return
        if TRIAL.fullmatch(name) and result.study in searches:
            result = replace(result, files=_TrialFiles(result, searches[result.study]))
        self.states[name], self.results[key] = "finished", result


@dataclass(frozen=True)
class _SearchFiles:
    study: StudyRecord

    @cached_property
    def figures(self) -> dict[str, bytes]:
        from zslray.experiment.journal import open_journal
        from zslray.reports.canvas import png_of
        from zslray.reports.study import study_figures

        with open_journal(self.study) as journal:
            drawn = study_figures(
                trial_table(journal.trials()), self.study.spec.objective, journal.importances()
            )
            return {name: png_of(figure) for name, figure in drawn}


@dataclass(frozen=True)
class _TrialFiles:
    """A trial has no figures, and gives its search's."""

    trial: RunResult
    search: _SearchFiles

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.trial.tables()

    def figures(self) -> dict[str, bytes]:
        return self.search.figures

    def predictions(self) -> pd.DataFrame:
        return self.trial.predictions()
