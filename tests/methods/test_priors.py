import numpy as np
import pytest
import torch

from tests.methods.tasks import make_trainer, train
from zslray.data.dataset import Dataset
from zslray.methods import priors
from zslray.methods.logits import balance, fit_scale
from zslray.methods.transductive import ESTIMATORS, Evidence, estimate_prior


def mixture(shares, spread, count=6000, seed=0):
    """Gaussian classes, and their exact log-likelihoods."""
    random, means = np.random.default_rng(seed), np.eye(len(shares))
    labels = np.repeat(np.arange(len(shares)), (np.array(shares) * count).round().astype(int))
    features = means[labels] + spread * random.normal(size=(len(labels), len(shares)))
    scores = -((features[:, None] - means) ** 2).sum(2) / (2 * spread**2)
    return Evidence(torch.tensor(features).float(), torch.tensor(scores).float()), torch.tensor(
        labels
    )


def estimate(name, shares, spread):
    return estimate_prior(name, mixture(shares, spread)[0], *mixture([0.25] * 4, spread, seed=1))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_separate_classes_give_their_shares(name):
    np.testing.assert_allclose(
        estimate(name, [0.6, 0.25, 0.1, 0.05], 0.15), [0.6, 0.25, 0.1, 0.05], atol=0.015
    )


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_class_with_no_samples_keeps_a_small_share(name):
    shares = estimate(name, [0.5, 0.3, 0.2, 0.0], 0.1)
    assert 0 < shares[3] < 0.01
    assert shares.sum().item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("name", ["bbse", "mlls"])
def test_overlap_that_biases_counts_is_corrected(name):
    truth = torch.tensor([0.7, 0.15, 0.1, 0.05])
    errors = [(estimate(n, truth.tolist(), 0.6) - truth).abs().sum() / 2 for n in (name, "counts")]
    assert errors[0] < 0.05
    assert errors[1] > 0.12


@pytest.mark.parametrize(
    ("method", "unseen", "settings"),
    [("prototypes", 2, {}), ("bivaegan", 1, {"synthesis_count": 1, "pool": "unseen"})],
)
def test_mlls_gives_shares_from_one_training_or_generated_sample(method, unseen, settings):
    random = np.random.default_rng(0)
    dataset = Dataset(
        class_names=tuple("abc"[: 1 + unseen]),
        class_vectors=random.random((1 + unseen, 4), np.float32),
        attribute_names=tuple("wxyz"),
        unseen_classes=np.arange(1, 1 + unseen),
        labels=np.array([0] + [-1] * 5),
        splits={"train": [0], "unlabelled": np.arange(1, 6)},
        pooled=random.random((6, 6), np.float32),
    )
    trainer, _ = make_trainer(method, {"prior": "mlls"} | settings, dataset=dataset)
    assert train(trainer).prior().sum().item() == pytest.approx(1)


def test_counts_include_classes_never_predicted():
    assert priors.counts(np.array([[2, 1, 0], [0, 1, 0], [3, 0, 0], [1, 0, 0]])).tolist() == [
        0.75,
        0.25,
        0,
    ]


def test_cpe_recovers_a_class_that_the_classifier_never_predicts():
    pool, _ = mixture([0.5, 0.3, 0.2], 0.1)
    pool.scores[:, 2] = -1e9
    shares = priors.cpe(pool.features.numpy(), pool.scores.numpy(), np.eye(3))
    np.testing.assert_allclose(shares, [0.5, 0.3, 0.2], atol=1e-3)


def test_bbse_is_the_plain_inverse_where_that_is_a_distribution():
    confusion = np.array([[0.8, 0.1, 0.2], [0.1, 0.7, 0.1], [0.1, 0.2, 0.7]])
    np.testing.assert_allclose(
        priors.bbse(confusion, confusion @ [0.5, 0.3, 0.2]), [0.5, 0.3, 0.2], atol=1e-5
    )


def test_bbse_stays_on_the_simplex_where_the_inverse_is_negative():
    np.testing.assert_allclose(
        priors.bbse([[0.8, 0.3], [0.2, 0.7]], [0.95, 0.05]), [1, 0], atol=1e-6
    )


def test_bbse_splits_classes_evenly_when_the_confusion_matrix_is_singular():
    confusion = [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]
    np.testing.assert_allclose(priors.bbse(confusion, [0.4, 0.4, 0.2]), [0.4, 0.4, 0.2], atol=1e-3)


def test_mlls_finds_the_most_likely_shares():
    probabilities = mixture([0.8, 0.2], 0.7)[0].scores.softmax(1).numpy()
    grid = np.linspace(0.001, 0.999, 999)
    likeliest = grid[np.log(probabilities @ np.stack([grid, 1 - grid])).sum(0).argmax()]
    assert priors.mlls(probabilities)[0].item() == pytest.approx(likeliest, abs=2e-3)


def test_balanced_probabilities_average_to_the_shares():
    logits, shares = mixture([0.25] * 4, 0.6)[0].scores, torch.tensor([0.4, 0.3, 0.3, 0.0])
    balanced = (logits + balance(logits, shares)).softmax(1).mean(0)
    torch.testing.assert_close(balanced, shares, atol=1e-3, rtol=0)


def test_the_fitted_scale_restores_true_logits():
    pool, labels = mixture([0.25] * 4, 0.6)
    assert fit_scale(pool.scores / 100, labels).item() == pytest.approx(100, rel=0.35)
