"""Choosing a search's winner on folds and seeds that the search did not use.

The best of many trials is partly the luckiest. So the best few are screened on fresh folds, and
the one that does best meets the starting settings in a duel on yet others.
"""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeVar

from scipy.special import stdtrit

from zslray.experiment.record import mean_metrics
from zslray.experiment.study import Choice, Gain, StudySpec, Trial, merit

T = TypeVar("T")

SHARE = 0.25
"""Of a search's time."""
DUEL_FOLDS = range(3, 11)
SCREEN_FOLDS = range(1, 4)
SCREENED = range(2, 6)
CLEAR = 2.0
"""The standard errors by which a trial must lead, to replace the start."""


@dataclass(frozen=True, eq=False)
class Contender:
    arm: int
    settings: dict[str, Any]
    trial: int | None
    """The trial whose best point it is."""
    score: float | None
    """On the search's own folds."""
    seconds: float
    """What one fold takes."""


Scores = dict[Contender, list[dict[str, float]]]
"""Each fold's metrics. A contender that failed on one is left out."""


def confirm(
    spec: StudySpec,
    trials: Sequence[Trial],
    starts: Mapping[int, dict[str, Any]],
    score: Callable[[Sequence[Contender], range], Generator[T, None, Scores]],
) -> Generator[T, None, Choice]:
    """Choose among the finished trials and each arm's `starts`. It yields whatever `score` does.

    How much is trained rests on the number of trials, and on times only as between methods.
    """
    finished = [trial for trial in trials if trial.state == "finished"]
    seconds = {
        arm: fmean(trial.metrics["time/seconds"] for trial in finished if trial.arm == arm)
        for arm in {trial.arm for trial in finished}
    }
    spent = spec.folds * sum(seconds.get(t.arm, 0) / (1 + (t.state != "finished")) for t in trials)
    budget = spent * SHARE / (1 - SHARE) * (1 + 1e-9)
    failed = [(trial.arm, trial.settings) for trial in trials if trial.state == "failed"]
    starts = {arm: settings for arm, settings in starts.items() if (arm, settings) not in failed}
    holders, challengers = _contenders(spec, finished, starts, seconds)
    scores: Scores = {}

    def merits(contender: Contender) -> list[float]:
        return [merit(spec.objective, metrics) for metrics in scores[contender]]

    def choose(chosen: Contender, **duel: Any) -> Choice:
        return Choice(
            trial=chosen.trial,
            arm=chosen.arm,
            settings=chosen.settings,
            among=len(trials),
            is_start=chosen in holders,
            metrics=mean_metrics(scores[chosen]) if chosen in scores else {},
            **duel,
        )

    if not challengers:
        return choose(holders[0])

    # Each arm's start and its best trial come before any arm's second best.
    screened = holders if len(holders) > 1 else []
    for count, contender in enumerate(challengers[: SCREENED[-1]], 1):
        if count <= SCREENED[0] or _seconds([*screened, contender]) <= budget / 3:
            screened = [*screened, contender]
    first = spec.folds + DUEL_FOLDS[-1]
    folds = range(first, first + _within(SCREEN_FOLDS, budget / 3 / _seconds(screened)))
    scores = (yield from score(screened, folds)) if len(screened) > 1 else {}
    totals = {contender: sum(merits(contender)) for contender in scores}
    challenger = _best(challengers, totals)
    if not holders:
        return choose(challenger)

    holder = _best(holders, totals)
    count = _within(DUEL_FOLDS, budget * 2 / 3 / _seconds([holder, challenger]))
    scores = yield from score([holder, challenger], range(spec.folds, spec.folds + count))
    if len(scores) < 2:
        return choose(holder if holder in scores else challenger)
    leads = [one - other for one, other in zip(merits(challenger), merits(holder), strict=True)]
    mean, error = fmean(leads), stdev(leads) / math.sqrt(count)
    margin = float(stdtrit(count - 1, 0.975)) * error
    chosen = challenger if mean > CLEAR * error else holder
    lead = Gain(mean, mean - margin, mean + margin)
    return choose(chosen, challenger=challenger.trial, lead=lead, folds=count)


def _contenders(
    spec: StudySpec,
    finished: Sequence[Trial],
    starts: Mapping[int, dict[str, Any]],
    seconds: Mapping[int, float],
) -> tuple[list[Contender], list[Contender]]:
    """The starts that are still in the running, and the trials that beat them all. Best first."""
    tried = [
        Contender(t.arm, p.settings, t.number if p is t else None, score, seconds[t.arm])
        for t in finished
        for p in t.points
        if p.metrics and math.isfinite(score := merit(spec.objective, p.metrics))
    ]
    tried.sort(key=lambda contender: -(contender.score or 0))
    holders = []
    for arm in dict.fromkeys(contender.arm for contender in tried if contender.arm in starts):
        whole = spec.arms[arm].start
        same = (c for c in tried if c.arm == arm and whole | c.settings == whole | starts[arm])
        holders.append(next(same, Contender(arm, starts[arm], None, None, seconds[arm])))
    bar = max((holder.score for holder in holders if holder.score is not None), default=-math.inf)
    ahead = [c for c in tried if c.trial is not None and (c.score or 0) > bar]
    # A user's sampler may repeat itself.
    ahead = list({(c.arm, str(c.settings)): c for c in reversed(ahead)}.values())[::-1]
    arms = {contender.arm for contender in ahead}
    bests = [next(c for c in ahead if c.arm == arm) for arm in arms]
    ahead.sort(key=lambda contender: contender not in bests)
    return [holder for holder in holders if holder.arm in arms or holder.score == bar], ahead


def _best(group: Sequence[Contender], totals: Mapping[Contender, float]) -> Contender:
    """By the screening and, if all have it, the search's own score. Unscreened, the first."""
    scored = [contender for contender in group if contender in totals]
    known = all(contender.score is not None for contender in scored)
    return max(scored, key=lambda c: totals[c] + known * (c.score or 0), default=group[0])


def _seconds(contenders: Sequence[Contender]) -> float:
    return sum(contender.seconds for contender in contenders)


def _within(allowed: range, wanted: float) -> int:
    return min(max(int(wanted), allowed[0]), allowed[-1])
