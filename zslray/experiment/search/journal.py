"""The Optuna study: the one owner of a search's state."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages.journal import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from zslray.experiment.search.draws import without_prefix
from zslray.experiment.search.journal_file import JournalFile
from zslray.experiment.study import COSTS, METHOD, Point, StudyRecord, Trial, merit

State = Literal["running", "finished", "pruned", "failed"]
STATES: dict[State, TrialState] = {
    "running": TrialState.RUNNING,
    "finished": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
NAMES = {state: name for name, state in STATES.items()}
Callback = Callable[[optuna.Study, FrozenTrial], object]


class Study(optuna.Study):
    """Optuna's own `stop` works only inside `optimize`, and here trials run elsewhere."""

    is_stopped = False

    def stop(self) -> None:
        self.is_stopped = True


class Journal:
    """Each trial's start and end are saved before anything follows from them."""

    def __init__(self, record: StudyRecord) -> None:
        self.record, self.spec = record, record.spec
        methods = [arm.base.method for arm in self.spec.arms]
        self.labels = [m if methods.count(m) == 1 else f"{m}#{i}" for i, m in enumerate(methods)]
        """What Optuna calls the arms."""
        self._file = JournalFile(record.folder)
        self._open()
        self._started = time.monotonic() - self.study.user_attrs.get("seconds", 0.0)

    @property
    def seconds(self) -> float:
        """The time spent on this search's trials, by earlier commands too."""
        return float(time.monotonic() - self._started)

    def prefix(self, arm: int) -> str:
        return f"{self.labels[arm]}/" if len(self.labels) > 1 else ""

    def frozen(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def trials(self, *states: State) -> list[Trial]:
        """Another thread may ask at any time, so a trial that is still being drawn is left out."""
        wanted = [STATES[state] for state in states or STATES]
        drawn = (trial for trial in self.frozen() if "run" in trial.user_attrs)
        return [self._summary(trial) for trial in drawn if trial.state in wanted]

    def next_number(self) -> int:
        """A trial whose drawing failed has used up its number."""
        return sum(trial.state != TrialState.WAITING for trial in self.frozen())

    def trial(self, number: int) -> Trial:
        return self._summary(self.frozen()[number])

    def ended(self) -> list[Trial]:
        return sorted(self.trials("finished", "pruned", "failed"), key=lambda trial: trial.time)

    def since_better(self) -> int:
        """How many trials have ended since one that beat all before it in some objective."""
        records, count = dict.fromkeys(self.spec.objectives, -math.inf), 0
        for trial in self.ended():
            count += 1
            for name in records if trial.state == "finished" else ():
                if (score := merit(name, trial.metrics)) > records[name]:
                    records[name], count = score, 0
        return count

    def begin(self, number: int, settings: Mapping[str, Any], refits: Sequence[Point]) -> Trial:
        self._note(number, settings=settings, refits=[refit.model_dump() for refit in refits])
        self._note(number, run=self.spec.trial_name(number))
        self.save()
        return self.trial(number)

    def report(self, number: int, step: int, metrics: Mapping[str, float]) -> None:
        self._note(number, metrics=metrics)
        if len(self.spec.objectives) == 1:
            value = metrics[self.spec.objective]
            self._storage.set_trial_intermediate_value(self._trial_id(number), step, value)

    def lags(self, number: int, progress: float) -> bool:
        """Whether ASHA finds it in the worse half, at a quarter or at half of its `progress`."""
        trial = copy.copy(self.frozen()[number])
        trial.intermediate_values = {
            int(4 * progress): self.trial(number).metrics[self.spec.objective]
        }
        return optuna.pruners.SuccessiveHalvingPruner(1, 2).prune(self.study, trial)

    def take_best(self, number: int, scores: Sequence[dict[str, float]]) -> None:
        """With the scores of its refits, a trial becomes the best of its points."""
        trial = self.trial(number)
        own = {name: trial.settings[name] for name in trial.refits[0].settings}
        points = [Point(settings=own, metrics=trial.metrics)]
        points += [
            r.model_copy(update={"metrics": m}) for r, m in zip(trial.refits, scores, strict=True)
        ]
        best = max(
            (p for p in points if p.metrics), key=lambda p: merit(self.spec.objective, p.metrics)
        )
        for name, value in best.settings.items():
            span = self.frozen()[number].distributions[key := self.prefix(trial.arm) + name]
            internal = span.to_internal_repr(value)
            self._storage.set_trial_param(self._trial_id(number), key, internal, span)
        others = [point.model_dump() for point in points if point is not best]
        self._note(
            number, settings=trial.settings | best.settings, metrics=best.metrics, refits=others
        )

    def tell(self, number: int, state: State, error: str | None = None) -> FrozenTrial:
        if error:
            self._note(number, error=error)
        metrics = self.trial(number).metrics
        values = [metrics[name] for name in self.spec.objectives] if state == "finished" else None
        with quiet():
            told = self.study.tell(number, values, STATES[state])
        self.save()
        return told

    def widen(self, spans: Mapping[int, Mapping[str, tuple[Any, BaseDistribution]]]) -> None:
        """Give trials, by number, their values within other ranges. Optuna can't edit a trial."""
        trials, notes = self.study.get_trials(), self.study.user_attrs
        for number, named in spans.items():
            trials[number].params |= {name: value for name, (value, _) in named.items()}
            trials[number].distributions |= {name: span for name, (_, span) in named.items()}
        # No piece of the old journal may outlast it.
        self.save(whole=True)
        self._file.lines = []
        self._open()
        self.study.add_trials(trials)
        for name, note in notes.items():
            self.study.set_user_attr(name, note)
        self.save(whole=True)

    def save(self, whole: bool = False) -> None:
        self.study.set_user_attr("seconds", self.seconds)
        self._file.save(whole)

    def _open(self) -> None:
        self._storage, self._ended = JournalStorage(self._file), dict[int, Trial]()
        objectives = self.spec.objectives
        with quiet():
            optuna.create_study(
                storage=self._storage,
                study_name=self.spec.name,
                directions=["minimize" if name in COSTS else "maximize" for name in objectives],
                load_if_exists=True,
            )
            self.study = Study(self.spec.name, self._storage)
            if len(objectives) > 1 and not self.study.metric_names:
                self.study.set_metric_names(objectives)

    def _note(self, number: int, **notes: Any) -> None:
        for name, note in notes.items():
            self._storage.set_trial_user_attr(self._trial_id(number), name, note)

    def _trial_id(self, number: int) -> int:
        study = self._storage.get_study_id_from_name(self.spec.name)
        return self._storage.get_trial_id_from_study_id_trial_number(study, number)

    def _summary(self, trial: FrozenTrial) -> Trial:
        if known := self._ended.get(trial.number):
            return known
        moment = trial.datetime_complete or trial.datetime_start
        assert moment
        arm = self.labels.index(trial.params[METHOD]) if len(self.labels) > 1 else 0
        notes = trial.user_attrs.keys() & {"settings", "metrics", "refits", "error"}
        summary = Trial(
            number=trial.number,
            state=NAMES[trial.state],
            arm=arm,
            params=without_prefix(trial.params, self.prefix(arm)),
            time=moment.timestamp(),
            **{name: trial.user_attrs[name] for name in notes},
        )
        if trial.state.is_finished():
            self._ended[trial.number] = summary
        return summary


@contextmanager
def quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(level)
