import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from tests.methods.tasks import make_trainer, metrics, train
from tests.own_data import sensors
from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.methods.prototypes.anchors import regress
from zslray.methods.registry import find_method
from zslray.methods.transductive import ESTIMATORS
from zslray.methods.whitening import fit_whitening


def test_eszsl_is_the_papers_closed_form_up_to_a_scale():
    trainer, problem = make_trainer("eszsl", {"feature_ridge": 2, "attribute_ridge": 0.5})
    task = problem.task
    x, s = (normalize(torch.tensor(a).double()) for a in (task.train[:], task.class_vectors[:40]))
    y = torch.eye(40).double()[task.labels]
    expected = (x.T @ x + 2 * torch.eye(x.shape[1])).inverse() @ x.T @ y @ s
    expected = expected @ (s.T @ s + 0.5 * torch.eye(10)).inverse()
    found = train(trainer).map.double()
    torch.testing.assert_close(found / found.norm(), expected / expected.norm(), atol=1e-4, rtol=0)


def test_whitening_makes_the_within_class_covariance_the_identity():
    random, labels = torch.Generator().manual_seed(0), torch.arange(600) % 3
    features = normalize(
        torch.randn(600, 5, generator=random) * torch.arange(1, 6) + labels[:, None]
    )
    _, projection = fit_whitening(features, labels, features[:0], 1e-9, 0)
    means = torch.stack([features[labels == label].mean(0) for label in range(3)])
    white = (features - means[labels]) @ projection
    torch.testing.assert_close(white.T @ white / 600, torch.eye(5), atol=1e-3, rtol=0)


def test_each_anchor_is_the_regression_without_its_own_class():
    torch.manual_seed(0)
    vectors, means, sizes = (
        torch.randn(7, 4).double(),
        torch.randn(7, 3),
        torch.arange(1.0, 8)[:, None],
    )
    anchors = regress(vectors, means, sizes[:, 0], 0.3).left_out
    for left_out in range(7):
        rest = torch.arange(7) != left_out
        weighted = vectors[rest] / (0.3 + 1 / sizes[rest])
        fitted = (
            (weighted.T @ vectors[rest] + torch.eye(4)).inverse()
            @ weighted.T
            @ means[rest].double()
        )
        torch.testing.assert_close(anchors[left_out], (vectors[left_out] @ fitted).float())


@pytest.mark.parametrize("prior", [*ESTIMATORS, "sparse"])
def test_prototypes_estimate_skewed_shares(prior):
    trainer, problem = make_trainer("prototypes", {"prior": prior, "iterations": 10})
    error = np.abs(train(trainer).prior().numpy() - problem.true_prior).sum()
    assert error < np.abs(1 / 20 - problem.true_prior).sum() / 2


def test_the_true_prior_beats_a_wrong_one():
    found = {}
    for prior in ("oracle", "uniform"):
        trainer, problem = make_trainer("prototypes", {"prior": prior, "iterations": 10})
        found[prior] = metrics(train(trainer), problem)["zsl"]
    assert found["oracle"] > found["uniform"] + 3


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("bivaegan", {"radious": 2}, "Did you mean 'radius'"),
        ("bivaegan", {"radius": "-1"}, "radius can't be '-1'"),
        ("bivaegan", {"beta": "nan"}, "beta can't be 'nan'"),
        ("bivaegan", {"variant": "simple-gan", "feature_space": "hidden"}, "only feature_space"),
        ("bivaegn", {}, "Did you mean 'bivaegan'"),
        ("json:JSONDecoder", {}, "not a subclass"),
        ("nowhere:Method", {}, "Can't import"),
    ],
)
def test_mistakes_are_named(method, settings, message):
    with pytest.raises(InputError, match=message):
        find_method(method).config_type.parse(settings)


def test_a_data_frames_columns_are_matched_by_name(workspace):
    _, samples = sensors(workspace)
    model = train(make_trainer("eszsl", dataset=open_dataset(workspace, "sensors"))[0]).model()
    expected = model.scores(samples.drop(columns="label").to_numpy())
    np.testing.assert_array_equal(model.scores(samples[samples.columns[::-1]]), expected)
    with pytest.raises(InputError, match="sensor 2"):
        model.scores(samples.rename(columns={"sensor 2": "other"}))
