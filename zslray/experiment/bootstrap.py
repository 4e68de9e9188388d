"""95% intervals for the metrics, and for their differences, over classes, samples and seeds.

Every run is scored on the same resampled classes and samples, which pairs them. Resampling only a
few classes or seeds gives too narrow an interval, so both are widened as Student's t is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from zslray.data.dataset import Floats, Indices
from zslray.experiment.metrics import Scorer, class_weights

SIDES = {"zsl": ["unseen"], "unseen": ["unseen"], "seen": ["seen"]}
"""The classes that a metric rests on, if not on both kinds."""
DRAWS = 2000
MOST_SEEDS = 30
PLACES = 9
"""Beyond these decimals, a difference is the arithmetic's own."""
BLOCK = 1 << 22
"""The most weights that are held at once."""


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    seeds_needed: int | None = None
    """How many seeds a side would tell a difference of this size from 0, if more could."""


def bootstrap(
    runs: Sequence[pd.DataFrame],
    minus: Sequence[pd.DataFrame] = (),
    draws: int = DRAWS,
    paired: bool = False,
) -> dict[str, Interval]:
    """Each metric's mean over `runs`, less its mean over `minus`.

    Each frame is one seed's `RunResult.predictions`, all of the same samples. If `paired`, the two
    sides have the same seeds in the same order, and only their differences vary.
    """
    random, labels = np.random.default_rng(0), pd.factorize(runs[0]["class"])[0]
    as_they_are = class_weights(labels, runs[0]["unseen"].to_numpy(bool))
    parts = {side: _Classes(labels, weights[0] > 0) for side, weights in as_they_are.items()}
    scorers = [Scorer(frame["class"], frame) for frame in (*runs, *minus)]
    found = [scorer(as_they_are) for scorer in scorers]
    names = [name for name in found[0] if all(name in scores for scores in found)]
    share = np.array([1 / len(runs)] * len(runs) + [-1 / max(1, len(minus))] * len(minus))

    drawn: dict[str, list[Floats]] = {name: [] for name in names}
    block = max(1, BLOCK // len(labels))
    for start in range(0, draws, block):
        weights = {k: part.draw(min(block, draws - start), random) for k, part in parts.items()}
        scores = [scorer(weights) for scorer in scorers]
        for name in names:
            drawn[name].append(share @ np.array([each[name] for each in scores]))

    intervals = {}
    for name in names:
        by_run = np.array([scores[name][0] for scores in found])
        value = round(float(share @ by_run), PLACES)
        classes = min(len(parts[side].sizes) for side in SIDES.get(name, parts))
        errors = np.concatenate(drawn[name]) - value
        if classes > 1:
            errors *= np.sqrt(classes / random.chisquare(classes - 1, draws))
        sides, fixed = np.split(by_run, [len(runs)]), float(np.quantile(abs(errors), 0.95))
        sides = [side for side in ([sides[0] - sides[1]] if paired else sides) if len(side) > 1]
        for seeds in sides:
            spread = seeds.std(ddof=1) / np.sqrt(len(seeds))
            errors += spread * random.standard_t(len(seeds) - 1, draws)
        bounds = np.quantile(value + errors, [0.025, 0.975]).clip(-100 if minus else 0, 100)
        low, high = map(float, bounds.round(PLACES) + 0)
        needed = _seeds_needed(value, fixed, sides) if low <= 0 <= high else None
        intervals[name] = Interval(value, low, high, needed)
    return intervals


def mean_interval(parts: Sequence[Interval]) -> Interval:
    """The mean of differences on several data sets, which are taken as a sample of data sets.

    A few differences can agree by chance, so it is at least as wide as their own errors make it.
    """
    count, values = len(parts), np.array([part.value for part in parts])
    within = np.linalg.norm([(part.high - part.low) / 2 for part in parts]) / count
    between = stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count) if count > 1 else 0
    mean, half = float(values.mean()), float(max(within, between))
    return Interval(mean, max(mean - half, -100), min(mean + half, 100))


def lined_up(frames: Sequence[pd.DataFrame]) -> Sequence[pd.DataFrame]:
    """Each seed takes other samples as its shots, so that rows pair only within their class."""
    if all(frame["class"].equals(frames[0]["class"]) for frame in frames):
        return frames
    return [frame.sort_values("class", kind="stable", ignore_index=True) for frame in frames]


def _seeds_needed(value: float, fixed: float, sides: Sequence[Floats]) -> int | None:
    """`fixed` is the part of the interval's half-width that classes and samples make."""
    counts = np.arange(1 + max(map(len, sides), default=MOST_SEEDS), MOST_SEEDS + 1)
    deviation = np.sqrt(sum(side.var(ddof=1) for side in sides))
    halves = np.hypot(fixed, stdtrit(counts - 1, 0.975) * deviation / np.sqrt(counts))
    return next((int(count) for count in counts[halves < abs(value)]), None)


class _Classes:
    """The seen or the unseen classes' samples. Weights count every class alike, and sum to 1."""

    def __init__(self, labels: Indices, chosen: NDArray[np.bool_]) -> None:
        codes, _ = pd.factorize(labels[chosen])
        order = np.argsort(codes, kind="stable")
        self.rows, self.codes = np.flatnonzero(chosen)[order], codes[order]
        self.total, self.sizes = len(labels), np.bincount(codes)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """[count, samples]: classes drawn with replacement, then samples within each."""
        classes, length = len(self.sizes), len(self.rows)
        starts = (self.sizes.cumsum() - self.sizes)[self.codes]
        picks = starts + random.integers(self.sizes[self.codes], size=(count, length))
        picks += length * np.arange(count)[:, None]
        times = np.bincount(picks.ravel(), minlength=count * length).reshape(count, length)
        repeats = random.multinomial(classes, np.full(classes, 1 / classes), count)
        weights, scale = np.zeros((count, self.total)), self.sizes[self.codes] * classes
        weights[:, self.rows] = times * repeats[:, self.codes] / scale
        return weights
