"""The Optuna study: the one owner of a search's state. It needs no Ray."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from zslray.experiment.space import Suggest
from zslray.experiment.study import JOURNAL, StudyRecord, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PLOTTED = 12
State = Literal["running", "finished", "pruned", "failed"]
STATES: dict[State, TrialState] = {
    "running": TrialState.RUNNING,
    "finished": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
NAMES = {state: name for name, state in STATES.items()}


def draw(suggest: Suggest, trial: optuna.Trial | None = None) -> dict[str, Any]:
    """The settings that a space gives a trial or, without one, a throwaway trial."""
    with _quiet():
        trial = trial or optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
        returned = suggest(trial)
    return {**trial.params, **(returned or {})}


@contextmanager
def open_journal(record: StudyRecord) -> Iterator["Journal"]:
    """The study in a local copy, since a journal is appended to and object stores can't."""
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, JOURNAL)).write_bytes(record.journal())
        yield Journal(record, path)


class Journal:
    """Each trial's start and end are copied to storage before anything follows from them."""

    def __init__(self, record: StudyRecord, path: Path) -> None:
        self.record, self._path = record, path
        self._storage = JournalStorage(JournalFileBackend(str(path)))
        with _quiet():
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=record.spec.name,
                direction="maximize",
                load_if_exists=True,
            )
        self._started = time.monotonic() - self._study.user_attrs.get("seconds", 0.0)

    def __len__(self) -> int:
        return len(self._frozen())

    @property
    def seconds(self) -> float:
        """The time spent on this search, by earlier commands too."""
        return float(time.monotonic() - self._started)

    def trials(self, *states: State) -> list[Trial]:
        wanted = [STATES[state] for state in states or STATES]
        return [_summary(trial) for trial in self._frozen() if trial.state in wanted]

    def ask(self, suggest: Suggest, given: Mapping[str, Any]) -> Trial:
        """A new trial, which draws all but the `given` settings."""
        with _quiet():
            if given:
                self._study.enqueue_trial(dict(given))
            self._study.sampler = self._samplers()[0]
            trial = self._study.ask()
        trial.set_user_attr("settings", draw(suggest, trial))
        trial.set_user_attr("run", self.record.spec.trial_name(trial.number))
        self._save()
        return _summary(self._frozen()[trial.number])

    def untried(self, suggest: Suggest) -> dict[str, Any] | None:
        """What to give the next trial, so that it repeats none; None if the space is used up."""
        spans = [span for trial in self._frozen() for span in trial.distributions.values()]
        if not spans or any(getattr(span, "step", 1) is None for span in spans):
            return {}
        tried = [trial.settings for trial in self.trials()]
        with _quiet():
            for sampler in self._samplers():
                # On a copy, so that a repeat never becomes a trial.
                copy = optuna.create_study(sampler=sampler, direction="maximize")
                copy.add_trials(self._frozen())
                if draw(suggest, trial := copy.ask()) not in tried:
                    return trial.params
        return None

    def report(self, number: int, step: int, metrics: dict[str, float]) -> None:
        trial = self._trial_id(number)
        scores = {name: value for name, value in metrics.items() if not name.startswith("loss/")}
        self._storage.set_trial_intermediate_value(trial, step, scores[self.record.spec.objective])
        self._storage.set_trial_user_attr(trial, "metrics", scores)

    def tell(self, number: int, state: State, error: str | None = None) -> None:
        if error:
            self._storage.set_trial_user_attr(self._trial_id(number), "error", error)
        scores = _summary(self._frozen()[number]).metrics
        value = scores[self.record.spec.objective] if state == "finished" else None
        with _quiet():
            self._study.tell(number, value, STATES[state])
        self._save()

    def plots(self) -> Iterator[tuple[str, "Figure"]]:
        """Optuna's own, by name. Importance needs over twice as many trials as settings."""
        from optuna.visualization import matplotlib as plot

        finished = [trial for trial in self._frozen() if trial.state == TrialState.COMPLETE]
        names = list(dict.fromkeys(name for trial in finished for name in trial.params))
        plots: dict[str, Callable[..., Any]] = {"history": plot.plot_optimization_history}
        if shown := names[:MOST_PLOTTED]:
            plots["settings"] = partial(plot.plot_slice, params=shown)
            plots["parallel"] = partial(plot.plot_parallel_coordinate, params=shown)
        if len(finished) > max(4, 2 * len(names)):
            plots["importance"] = plot.plot_param_importances
        for name, draw in plots.items() if finished else ():
            # It refuses some studies, such as one whose trials all score alike.
            with _quiet(), suppress(RuntimeError, ValueError):
                yield (
                    name,
                    np.ravel(draw(self._study, target_name=self.record.spec.objective))[0].figure,
                )

    def _samplers(self) -> list[optuna.samplers.BaseSampler]:
        """Seeded by the trial's number, so that a resumed search draws nothing twice."""
        sequence = np.random.SeedSequence([self.record.spec.base.seed, len(self)])
        seed, kinds = int(sequence.generate_state(1)[0]), optuna.samplers
        return [kinds.TPESampler(seed=seed, constant_liar=True), kinds.BruteForceSampler(seed)]

    def _frozen(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)

    def _trial_id(self, number: int) -> int:
        study = self._storage.get_study_id_from_name(self.record.spec.name)
        return self._storage.get_trial_id_from_study_id_trial_number(study, number)

    def _save(self) -> None:
        self._study.set_user_attr("seconds", self.seconds)
        self.record.folder.write(JOURNAL, self._path.read_bytes())


def _summary(trial: FrozenTrial) -> Trial:
    moment = trial.datetime_complete or trial.datetime_start
    assert moment
    kept = {k: v for k, v in trial.user_attrs.items() if k in ("settings", "metrics", "error")}
    return Trial(number=trial.number, state=NAMES[trial.state], time=moment.timestamp(), **kept)


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(level)
