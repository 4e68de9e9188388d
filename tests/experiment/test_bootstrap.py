import numpy as np
import pandas as pd
import pytest

from zslray.experiment.bootstrap import Interval, bootstrap, mean_interval
from zslray.experiment.scoring import Predictions, score


def test_its_metrics_are_the_scorers():
    random = np.random.default_rng(0)
    labels = random.integers(7, size=300)
    guesses = [np.where(random.random(300) < 0.6, labels, 9) for _ in range(3)]
    zsl, best_unseen = (np.where(labels >= 4, guess, 9) for guess in guesses[:2])
    # Rounded, so that leads are tied.
    found = Predictions(
        labels,
        4,
        zsl,
        np.where(labels < 4, guesses[2], 8),
        best_unseen,
        random.normal(size=300).round(1),
    )
    columns = ("zsl", "generalised", "best_seen", "best_unseen", "lead")
    frame = pd.DataFrame(
        {"class": labels, "unseen": labels >= 4} | {c: getattr(found, c) for c in columns}
    )
    values = {name: interval.value for name, interval in bootstrap([frame], draws=10).items()}
    assert values == pytest.approx(score(found))
    # Rounding must not separate a result from its copies.
    same = bootstrap([frame], [frame] * 3, draws=100).values()
    assert {(each.low, each.high, each.seeds_needed) for each in same} == {(0, 0, None)}


@pytest.mark.parametrize(
    ("classes", "class_spread", "seed_spread"), [(5, 0.1, 0), (20, 0.1, 0.01), (20, 0.01, 0.05)]
)
def test_intervals_cover_a_known_difference_and_are_not_much_too_wide(
    classes, class_spread, seed_spread
):
    """A gains 5 points over B, on the mean of all classes and seeds that there could be."""
    random, labels = np.random.default_rng(0), np.repeat(np.arange(classes), 20)

    def seed(chances):
        right = random.random(len(labels)) < chances[labels] + random.normal(0, seed_spread)
        chosen = np.where(right, labels, -1)
        return pd.DataFrame({"class": labels, "unseen": True, "zsl": chosen, "generalised": chosen})

    found = []
    for _ in range(150):
        b = random.uniform(0.3, 0.6, classes)
        a = b + random.normal(0.05, class_spread, classes)
        found.append(bootstrap(*([seed(side) for _ in range(3)] for side in (a, b)), 300)["zsl"])
    assert np.mean([interval.low <= 5 <= interval.high for interval in found]) >= 0.94
    exact = 2 * 1.96 * np.std([interval.value for interval in found])
    assert np.median([interval.high - interval.low for interval in found]) < 2.5 * exact


def test_shared_seeds_are_paired_which_keeps_the_coverage_and_gains_power():
    """A seed's luck is much the same on both sides, and A gains 4 points."""
    random, labels = np.random.default_rng(0), np.repeat(np.arange(40), 25)

    def seed(draws, chance):
        chosen = np.where(draws < chance, labels, -1)
        return pd.DataFrame({"class": labels, "unseen": True, "zsl": chosen, "generalised": chosen})

    found = {True: [], False: []}
    for _ in range(60):
        draws, luck = random.random(len(labels)), random.normal(0.5, 0.05, 3)
        sides = [
            [seed(draws, own + random.normal(gain, 0.003)) for own in luck] for gain in (0.04, 0)
        ]
        for paired, intervals in found.items():
            intervals.append(bootstrap(*sides, 200, paired)["zsl"])
    assert np.mean([interval.low <= 4 <= interval.high for interval in found[True]]) >= 0.93
    assert np.mean([interval.low > 0 for interval in found[True]]) > 0.9
    assert np.mean([interval.low > 0 for interval in found[False]]) < 0.2
    assert not any(interval.seeds_needed for interval in found[True] if interval.low > 0)
    assert 8 < np.median([interval.seeds_needed or 31 for interval in found[False]]) < 25


@pytest.mark.parametrize(("count", "between"), [(2, 0), (3, 5), (7, 0), (7, 5)])
def test_the_mean_over_data_sets_covers_the_truth(count, between):
    random = np.random.default_rng(0)
    values = 3 + random.normal(0, between, (1000, count)) + random.normal(0, 1, (1000, count))
    found = [mean_interval([Interval(v, v - 1.96, v + 1.96) for v in row]) for row in values]
    assert np.mean([each.low <= 3 <= each.high for each in found]) > 0.93


def test_data_sets_that_agree_exactly_keep_their_own_errors():
    assert mean_interval([Interval(3, 1, 5)] * 4) == Interval(3, 2, 4)
