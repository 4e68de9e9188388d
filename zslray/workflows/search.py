"""A search under way: its trials, the confirming of the best, and the final runs."""

import hashlib
import json
import logging
import math
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from zslray.data.dataset import Dataset
from zslray.errors import InputError, TrainingError
from zslray.experiment.groups import seed_places
from zslray.experiment.outcomes import end_open, joint_outcome
from zslray.experiment.planning import plan_in_study, plan_trial
from zslray.experiment.record import RunRecord
from zslray.experiment.search.confirmation import SHARE, Contender, Scores, confirm
from zslray.experiment.search.draws import Replay
from zslray.experiment.search.journal import Callback
from zslray.experiment.search.proposing import Proposer
from zslray.experiment.study import COMPUTED, Choice, Trial
from zslray.runtime.training import Training
from zslray.tracking.search import TrackedSearch
from zslray.tracking.tracked import TrackedRun
from zslray.workflows.execute import Runner

log = logging.getLogger(__name__)

Metrics = dict[str, float]
BRIEF_SECONDS = 10
"""Runs that take less in all go one by one, since Tune has kept only one worker for them."""


@dataclass
class Search:
    """Its state is the journal's. One launch trains it all, so that no worker starts twice."""

    proposer: Proposer
    varied: Sequence[list[str]]
    """The settings that each arm draws."""
    dataset: Dataset
    runner: Runner
    function: Callable[[Metrics], float] | None
    callbacks: Sequence[Callback]

    def __post_init__(self) -> None:
        self.journal, self.workspace = self.proposer.journal, self.runner.workspace
        self.spec, self.conduct = self.journal.spec, self.journal.record.conduct
        self.tracked = TrackedSearch(
            self.journal, self.dataset, self.varied, self._scored, self.runner.publisher
        )
        self.finals: list[TrackedRun] = []
        for trial in self.journal.trials("finished") if self.function else ():
            if not math.isclose(self._scored(trial.metrics)[COMPUTED], trial.metrics[COMPUTED]):
                raise InputError(
                    f"The study {self.spec.name!r} exists, and its objective gave trial "
                    f"{trial.number} another score. Choose another name."
                )

    def publish(self) -> None:
        """Show the search in MLflow, with any earlier trials that have not arrived there."""
        self.runner.follow(self.tracked)
        for trial in self.journal.ended():
            records = self._stored(trial.number)
            if len(records) == self.spec.folds and (outcome := joint_outcome(records)):
                self.tracked.follow(trial.number, records)
                self.tracked.follow_refits(trial.number, outcome)

    def trainings(self) -> Iterator[Training | None]:
        """After a None, it goes on once all that it has handed out has ended."""
        record = self.journal.record
        if (earlier := record.choice()) and earlier.among is None:
            record.choose(
                earlier := earlier.model_copy(update={"among": len(self.journal.ended())})
            )
        yield from self._trials()
        self._check_finished()
        trials = self.journal.trials()
        if earlier and earlier.among == len(trials):
            choice = earlier
        else:
            self.journal.save(whole=True)
            starts = enumerate(start.settings for start in self.proposer.starts)
            usable = {arm: settings for arm, settings in starts if settings is not None}
            choice = yield from confirm(self.spec, trials, usable, self._scores)
        yield from self._test(choice, self.conduct.seeds or (len(earlier.runs) if earlier else 1))

    # The trials.

    def _trials(self) -> Iterator[Training | None]:
        """Those that an earlier command left running go on first, from their checkpoints."""
        for trial in self.journal.trials("running"):
            yield from self._start(trial)
        while True:
            if not (new := self._new_trial()):
                # One that is under way may yet be better, and so renew the patience.
                yield None
                if not (new := self._new_trial()):
                    break
            yield from self._start(new)
        if not self._is_over():
            log.info("The space is used up after %d trials.", len(self.journal.trials()))

    def _is_over(self) -> bool:
        journal, conduct = self.journal, self.conduct
        drawn = len(journal.trials())
        late = drawn and journal.seconds >= (1 - SHARE) * (conduct.seconds or math.inf)
        stale = conduct.patience and journal.since_better() >= conduct.patience
        return bool(late or stale) or journal.study.is_stopped or drawn >= conduct.most_trials

    def _new_trial(self) -> Trial | None:
        if self._is_over():
            return None
        # A trial that a damaged journal has lost takes its run's settings.
        number = self.journal.next_number()
        for run in (record.spec for record in self._stored(number)[:1]):
            arm = [each.base.method for each in self.spec.arms].index(run.method)
            replay = Replay(self.proposer.spaces[arm], run.config.model_dump(mode="json"), number)
            return self.proposer.ask((arm, replay.held), run.refits)
        given = self.proposer.next()
        return given and self.proposer.ask(given)

    def _start(self, trial: Trial) -> Iterator[Training]:
        if trial.state == "pruned":
            return self._call_back(trial.number)
        try:
            specs = plan_trial(self.spec, self.dataset, trial)
            records = [RunRecord.start(self.workspace, spec) for spec in specs]
        except InputError as error:
            # Settings that are each allowed may not go together.
            self.journal.tell(trial.number, "failed", str(error))
            return self._call_back(trial.number)
        self.tracked.follow(trial.number, records)
        on_scores, on_end = (partial(f, trial.number, records) for f in (self._report, self._end))
        yield Training(records, on_scores, on_end)

    def _report(self, number: int, records: list[RunRecord], done: int, metrics: Metrics) -> None:
        self.journal.report(number, done, self._scored(metrics))
        run = records[0].spec
        warmup = run.trainer_type.warmup_rounds(run.config)
        progress = (done - warmup) / max(1, run.rounds - warmup)
        prunes = self.conduct.pruner == "asha" and len(self.spec.objectives) == 1 and progress > 0
        lags = prunes and self.journal.lags(number, progress)
        # The settings to try first are what the others are measured by, so they go to the end.
        if lags and number not in self.proposer.first_numbers():
            end_open(records, "pruned")

    def _end(self, number: int, records: list[RunRecord]) -> None:
        outcome = joint_outcome(records)
        assert outcome and outcome.state != "interrupted"
        state, error = outcome.state, "\n".join(outcome.notes)
        if state == "finished":
            metrics = self._scored(outcome.metrics)
            self.journal.report(number, records[0].spec.rounds, metrics)
            if not math.isfinite(value := metrics[self.spec.objective]):
                state, error = "failed", f"Its objective is {value}."
            elif outcome.refits:
                refits = [each and self._scored(outcome.metrics | each) for each in outcome.refits]
                self.journal.take_best(number, refits)
                self.tracked.follow_refits(number, outcome)
        self.journal.tell(number, state, error if state == "failed" else None)
        self._call_back(number)

    def _call_back(self, number: int) -> None:
        for callback in self.callbacks:
            callback(self.journal.study, self.journal.frozen()[number])

    def _scored(self, metrics: Mapping[str, float]) -> Metrics:
        scores = {k: v for k, v in metrics.items() if not k.startswith("loss/") and k != COMPUTED}
        return scores | ({COMPUTED: float(self.function(dict(scores)))} if self.function else {})

    def _stored(self, number: int) -> list[RunRecord]:
        folders = (self.workspace.runs / name for name in self.spec.trial_names(number))
        return [record for folder in folders if (record := RunRecord.whole(folder))]

    def _check_finished(self) -> None:
        finished, failed = self.journal.trials("finished"), self.journal.trials("failed")
        reason = f"The first, number {failed[0].number}: {failed[0].error}" if failed else ""
        if not finished:
            raise TrainingError(
                f"No trial of {self.spec.name} finished; {len(failed)} failed. {reason}"
            )
        if failed:
            log.warning("%d of the trials failed. %s", len(failed), reason.splitlines()[0])

    # After the trials.

    def _scores(
        self, contenders: Sequence[Contender], folds: range
    ) -> Generator[Training | None, None, Scores]:
        """These runs are kept in the study's folder, for their scores alone."""
        records = {each: [self._fresh_run(each, fold) for fold in folds] for each in contenders}
        seconds = len(folds) * sum(contender.seconds for contender in contenders)
        yield from self._train([r for own in records.values() for r in own], seconds)
        scores = {}
        for contender, own in records.items():
            ends = [self._scored(end.metrics) for r in own if r.finished and (end := r.outcome())]
            if len(ends) == len(own) and all(math.isfinite(e[self.spec.objective]) for e in ends):
                scores[contender] = ends
            for record in own:
                record.checkpoints.folder.remove()
                (self.workspace.stages / record.spec.stage_key()).remove()
        return scores

    def _fresh_run(self, contender: Contender, fold: int) -> RunRecord:
        base, settings = self.spec.arms[contender.arm].base, contender.settings
        asked = json.dumps([contender.arm, settings], sort_keys=True).encode()
        name = f"{hashlib.sha256(asked).hexdigest()[:12]}-fold{fold}"
        folder = self.journal.record.folder / "confirmation" / name
        # Nothing prunes it, so it is scored only at its end.
        settings = settings | {"eval_every": sys.maxsize}
        spec = plan_in_study(base, self.dataset, settings, fold=fold, seed=base.seed + fold)
        return (RunRecord.whole(folder) or RunRecord.create(folder, spec)).reopened()

    def _test(self, choice: Choice, seeds: int) -> Iterator[Training | None]:
        base = self.spec.arms[choice.arm].base
        places = seed_places(choice.final_name(self.spec.name), base.seed, seeds)
        specs = [plan_in_study(base, self.dataset, choice.settings, **place) for place in places]
        records = [RunRecord.start(self.workspace, spec) for spec in specs]
        self.journal.record.choose(choice.model_copy(update={"runs": [s.name for s in specs]}))
        self.finals = [self.runner.publisher.follow(TrackedRun(record)) for record in records]
        yield from self._train(records, math.inf)

    def _train(self, records: Sequence[RunRecord], seconds: float) -> Iterator[Training | None]:
        for record in records:
            if not record.finished:
                yield Training([record])
                if seconds < BRIEF_SECONDS:
                    yield None
        yield None
