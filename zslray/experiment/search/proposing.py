"""Which trial comes next: whose turn it is, and what it is given in place of drawn values."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from random import Random
from statistics import fmean, pstdev
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import TrialState

from zslray.errors import InputError
from zslray.experiment.search.draws import Prefixed, Replay, draw, point_key, unseen, without_prefix
from zslray.experiment.search.journal import Journal, quiet
from zslray.experiment.space import Space, Suggest
from zslray.experiment.study import METHOD, Point, StudySpec, Trial, merit

log = logging.getLogger(__name__)

SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    "tpe": optuna.samplers.TPESampler,
    "random": RandomSampler,
    "gp": optuna.samplers.GPSampler,
}
MOST_POINTS = 5
"""Values of the refit settings that one training is scored under."""

Given = tuple[int, dict[str, Any]]
"""An arm, and the values that its trial takes in place of drawn ones."""


class Proposer:
    def __init__(
        self, journal: Journal, spaces: Sequence[Suggest], sampler: BaseSampler | None = None
    ) -> None:
        """A user's own `sampler` takes the place of the one that the study names."""
        self.journal, self.spec, self.spaces, self.sampler = journal, journal.spec, spaces, sampler
        self.starts = [Replay(s, arm.start) for s, arm in zip(spaces, self.spec.arms, strict=True)]
        # A user's sampler, such as a grid, may be unable to complete a trial that is partly given.
        own = [
            (arm, start.held)
            for arm, start in enumerate(self.starts)
            if start.settings is not None
            and (not sampler or start.held.keys() == start.spans.keys())
        ]
        self.firsts = [*journal.record.conduct.firsts, *own]

    def next(self) -> Given | None:
        """None if every space is used up."""
        trials = self.journal.trials()
        for first in self.firsts:
            if not any(_has(trial, first) for trial in trials):
                return first
        turns = ((arm, self._untried(arm, trials)) for arm in by_promise(self.spec, trials))
        return next(((arm, given) for arm, given in turns if given is not None), None)

    def first_numbers(self) -> set[int | None]:
        """The trials that took the settings to try first."""
        trials = self.journal.trials()
        return {next((t.number for t in trials if _has(t, first)), None) for first in self.firsts}

    def ask(self, given: Given, refits: Sequence[Mapping[str, Any]] | None = None) -> Trial:
        """A new trial, which is pruned already if its space says so."""
        journal, (arm, values) = self.journal, given
        study, several = journal.study, len(self.spaces) > 1
        fixed = {journal.prefix(arm) + name: value for name, value in values.items()}
        fixed |= {METHOD: journal.labels[arm]} if several else {}
        with quiet():
            # A callback may have put a trial of its own in the queue.
            if fixed and not study.get_trials(False, [TrialState.WAITING]):
                study.enqueue_trial(fixed)
            study.sampler = self.sampler or self._named_sampler()
            asked = study.ask()
            if several:
                arm = journal.labels.index(asked.suggest_categorical(METHOD, journal.labels))
            settings = draw(self.spaces[arm], trial := Prefixed(asked, journal.prefix(arm)))
        if settings is None:
            journal.begin(asked.number, trial.params, [])
            journal.tell(asked.number, "pruned")
            return journal.trial(asked.number)
        refits = self._refits(arm, settings) if refits is None else refits
        return journal.begin(asked.number, settings, [Point(settings=dict(r)) for r in refits])

    def widen(self) -> None:
        """Bring earlier trials into today's spaces, which must give each the settings it had."""
        journal, changed = self.journal, {}
        for trial in journal.trials():
            start, prefix = self.spec.arms[trial.arm].start, journal.prefix(trial.arm)
            for params in reversed(trial.tried):
                replay = Replay(self.spaces[trial.arm], start | params, trial.number)
                had = (
                    start
                    | trial.settings
                    | {k: params[k] for r in trial.refits for k in r.settings}
                )
                lost = [
                    f"{k}={params[k]}" for k in params if k in replay.spans.keys() - replay.held
                ]
                now = had if replay.settings is None else start | replay.settings
                if lost := lost or [
                    f"{k}={had.get(k)}" for k in now | had if now.get(k) != had.get(k)
                ]:
                    raise InputError(
                        f"The study {self.spec.name!r} exists, and its space has changed: trial "
                        f"{trial.number} had {', '.join(lost)}, which the new one does not give. "
                        "A space may only grow. Choose another name, and use --start-from."
                    )
            spans = journal.frozen()[trial.number].distributions
            if any(spans.get(prefix + name) != replay.spans[name] for name in replay.held):
                held = replay.held.items()
                changed[trial.number] = {prefix + k: (value, replay.spans[k]) for k, value in held}
        if changed:
            log.info(
                "The space has changed. The %d earlier trials are kept.", len(journal.trials())
            )
            journal.widen(changed)

    def _untried(self, arm: int, trials: Sequence[Trial]) -> dict[str, Any] | None:
        """Values that repeat no trial, where a space has few enough to repeat; None if used up."""
        own, frozen = [trial for trial in trials if trial.arm == arm], self.journal.frozen()
        prefix = self.journal.prefix(arm)
        spans = [without_prefix(frozen[trial.number].distributions, prefix) for trial in own]
        every = [*self.starts[arm].spans.values(), *(s for each in spans for s in each.values())]
        is_endless = any(getattr(span, "step", 1) is None for span in every)
        if self.sampler or not every or (is_endless and len(self.spaces) == 1):
            return {}
        with quiet():
            # On a copy, so that a repeat never becomes a trial and other methods' don't mislead.
            directions = self.journal.study.directions
            copy = optuna.create_study(sampler=self._named_sampler(), directions=directions)
            for trial, named in zip(own, spans, strict=True):
                state = TrialState.COMPLETE if trial.state == "finished" else TrialState.PRUNED
                same: Any = {"state": state, "values": frozen[trial.number].values}
                copy.add_trial(
                    optuna.create_trial(params=trial.params, distributions=named, **same)
                )
            draw(self.spaces[arm], asked := copy.ask())
        tried = {point_key(params) for trial in own for params in trial.tried}
        if point_key(asked.params) not in tried:
            return asked.params
        return unseen(self.spaces[arm], tried, Random(self._seed()), len(frozen), {})

    def _refits(self, arm: int, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Further values of the settings that apply after training. A function draws its own."""
        method, start = self.spec.arms[arm].base.trainer_type, self.spec.arms[arm].start
        late = method.refit_settings - method.late_settings
        spans = {name: span for name, span in self.starts[arm].spans.items() if name in late}
        if not (spans and isinstance(self.spaces[arm], Space)):
            return []
        own = (trial for trial in self.journal.trials() if trial.arm == arm)
        tried = {point_key(settings), *(point_key(p) for trial in own for p in trial.tried)}
        random: Any = RandomSampler(self._seed())
        found: list[dict[str, Any]] = []
        for _ in range(20 * MOST_POINTS):
            values = {k: random.sample_independent(None, None, k, s) for k, s in spans.items()}
            if (key := point_key({**settings, **values})) not in tried:
                tried.add(key)
                with suppress(InputError):
                    method.config_type.parse({**start, **settings, **values})
                    found.append(values)
            if len(found) == MOST_POINTS - 1:
                break
        return found

    def _named_sampler(self) -> BaseSampler:
        return SAMPLERS[self.journal.record.conduct.sampler](seed=self._seed())

    def _seed(self) -> int:
        """From the trial's number, so that a resumed search draws nothing twice."""
        sequence = np.random.SeedSequence([self.spec.base.seed, len(self.journal.frozen())])
        return int(sequence.generate_state(1)[0])


def is_sampler(given: object) -> bool:
    return isinstance(given, BaseSampler) or given in list(SAMPLERS)


def by_promise(spec: StudySpec, trials: Sequence[Trial]) -> list[int]:
    """The arms, by what their next trial may be expected to gain in a second.

    A method's chance to take the lead falls with its distance from it. The gain of one more trial
    falls with the square of its trials: it beats n others with a chance of 1/n, and by about 1/n.
    """
    finished = [trial for trial in trials if trial.state == "finished"]
    scores = {trial.number: merit(spec.objective, trial.metrics) for trial in finished}
    if len(spec.arms) == 1 or not scores:
        return sorted(range(len(spec.arms)), key=lambda arm: sum(t.arm == arm for t in trials))
    lead, spread = max(scores.values()), pstdev(scores.values()) or 1.0

    def promise(arm: int) -> float:
        own = [trial for trial in finished if trial.arm == arm]
        states = [trial.state for trial in trials if trial.arm == arm]
        if not own and "running" in states:
            return 0.0
        best = max((scores[trial.number] for trial in own), default=min(scores.values()))
        seconds = fmean(trial.metrics["time/seconds"] for trial in own or finished)
        return math.exp((best - lead) / spread) / (1 + len(states)) ** 2 / (1 + seconds)

    return sorted(range(len(spec.arms)), key=promise, reverse=True)


def _has(trial: Trial, given: Given) -> bool:
    return trial.arm == given[0] and any(given[1].items() <= p.items() for p in trial.tried)
