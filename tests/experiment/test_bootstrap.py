import numpy as np
import pandas as pd
import pytest

from zslray.experiment.bootstrap import bootstrap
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
