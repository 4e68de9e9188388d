import numpy as np
import pytest
import torch
from sklearn.metrics import recall_score

from zslray.data.dataset import Source
from zslray.errors import TrainingError
from zslray.experiment.scoring import predict, score
from zslray.methods.config import Config
from zslray.methods.model import Model, Scores
from zslray.methods.schema import Schema
from zslray.methods.task import Samples

SEEN = 3


class Echo(Model):
    """Its features are its scores."""

    def forward(self, features):
        return Scores(features, features[:, SEEN:])

    def extend(self, class_vectors):
        return {}


def scored(scores, labels):
    schema = Schema(
        classes=tuple("abcdef"), seen_count=SEEN, attributes=(), feature_shape=(6,), source=Source()
    )
    model = Echo(Config(), schema, {"anything": torch.zeros(1)})
    return score(predict(model, Samples(scores, np.arange(len(labels))), labels))


def accuracy(scores, labels, classes):
    return 100 * recall_score(labels, scores.argmax(1), labels=classes, average="macro")


@pytest.mark.parametrize("seed", range(3))
def test_metrics_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    labels = random.choice(6, 1500, p=[0.4, 0.1, 0.05, 0.3, 0.1, 0.05])
    # In quarters, so that many samples change sides at the same bias.
    scores = (4 * (np.eye(6)[labels] + random.normal(size=(1500, 6)))).round() / 4
    is_seen, seen, unseen = np.arange(6) < SEEN, [0, 1, 2], [3, 4, 5]
    biased = [scores + bias * is_seen for bias in np.arange(-8.125, 8.2, 0.25)]
    curve = np.array([[accuracy(s, labels, group) for s in biased] for group in (unseen, seen)])
    on_seen, on_unseen = accuracy(scores, labels, seen), accuracy(scores, labels, unseen)
    assert scored(scores, labels) == pytest.approx(
        {
            "zsl": accuracy(scores - 99 * is_seen, labels, unseen),
            "seen": on_seen,
            "unseen": on_unseen,
            "harmonic": 2 * on_seen * on_unseen / (on_seen + on_unseen),
            "ausuc": np.trapezoid(*curve) / 100,
        }
    )


def test_only_the_metrics_that_the_samples_allow_are_given():
    assert scored(np.eye(6)[[0, 1]], np.array([0, 2])) == {"seen": 50}
    assert scored(np.eye(6)[[3, 4]], np.array([3, 4])) == {"zsl": 100, "unseen": 100}
    assert scored(np.eye(6)[:0], np.array([], int)) == {}


def test_scores_that_are_not_finite_fail_the_run():
    with pytest.raises(TrainingError, match="not finite"):
        scored(np.full((1, 6), np.nan), np.array([0]))
