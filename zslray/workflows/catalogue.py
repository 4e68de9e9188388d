"""Finished results by name: those in storage, and those that other machines logged to MLflow."""

import logging
import os
from dataclasses import dataclass, replace

import pandas as pd

from zslray.errors import InputError, unknown
from zslray.experiment.groups import RunGroup, all_groups
from zslray.experiment.study import StudyRecord
from zslray.experiment.sweep import SweepRecord
from zslray.methods.registry import FINETUNING
from zslray.reports.result import RunResult, mean_result, result_of
from zslray.reports.rows import over_seeds
from zslray.reports.study import SearchFiles
from zslray.storage import Workspace

log = logging.getLogger(__name__)

BEST_TRIALS = 10


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.results: dict[str, RunResult] = {}
        """By their records' ids, which MLflow's runs carry too."""
        self.states: dict[str, str] = {}
        """By name, for every run and group, finished or not."""
        self.groups: dict[str, RunGroup] = {}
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
        # Tuning a backbone on all seen classes leaves nothing to score it on.
        found = (r for r in found if r.method != FINETUNING or r.scored_on != "test")
        return [result for result in found if result.run_id or not chosen]

    def named(self, name: str) -> list[RunResult]:
        """A run, a group's seeds, a sweep's runs, or a search's final runs and best trials."""
        every = list(self.results.values())
        if found := [result for result in every if result.run_id == name]:
            return found
        group = self.groups.get(name := self.names_by_id.get(name, name))
        members = set(group.owner.runs if group and isinstance(group.owner, SweepRecord) else ())
        found = [r for r in every if name in (r.name, r.group) or r.name in members]
        if group and group.kind == "trial":
            found = [result for result in found if result.name == name]
        family = [result for result in every if result.study == name]
        if objective := self.objectives.get(name):
            trials = [
                result for result in family if result.scored_on != "test" and not result.group
            ]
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
        if (group := self.groups.get(name)) and not group.error:
            (group := group.chosen(self.workspace)).refuse_folds()
            if found := [self.results[r.id] for r in group.records if r.id in self.results]:
                return mean_result(name, found)
        # Without records in this storage, only the results tell what belongs together.
        found = self.named(name)
        if name in self.objectives:
            found = [result for result in found if result.scored_on == "test"]
        rows = over_seeds([result for result in found if result.name == name] or found)
        if len(rows) != 1:
            example = f", such as {rows[0].each_seed[0].name}" if rows else ""
            raise InputError(f"{name!r} stands for {len(rows)} results. Name one{example}.")
        return mean_result(name, rows[0].each_seed)

    def _read_storage(self) -> None:
        groups = list(all_groups(self.workspace))
        searches = {
            g.name: SearchFiles(g.owner) for g in groups if isinstance(g.owner, StudyRecord)
        }
        self.objectives = {name: files.study.spec.objective for name, files in searches.items()}
        for group in groups:
            self.groups.setdefault(group.name, group)
            self.states.setdefault(group.name, group.state(self.workspace) or "unfinished")
            if group.error and group.kind == "run":
                log.warning("%s", group.error)
            elif group.kind in ("run", "trial") and (
                result := result_of(group.records, group.name)
            ):
                if group.kind == "trial" and not result.group and result.study in searches:
                    result = replace(result, files=_TrialFiles(result, searches[result.study]))
                self.results[group.id] = result


@dataclass(frozen=True)
class _TrialFiles:
    """A trial has no figures, and gives its search's."""

    trial: RunResult
    search: SearchFiles

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.trial.tables()

    def figures(self) -> dict[str, bytes]:
        return self.search.figures

    def predictions(self) -> pd.DataFrame:
        return self.trial.predictions()
