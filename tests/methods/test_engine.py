"""The pool engine and the examples' correction, against slow and obvious forms of them."""

import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from zslray.calibration.examples import led_by
from zslray.methods.assignments import Assignments
from zslray.methods.engine import Head, Shares, Statistics
from zslray.methods.examples import LEARNING, learn, raised


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("cosine", [False, True])
def test_a_sample_is_left_out_as_if_the_means_were_made_without_it(cosine):
    z, base = normalize(torch.randn(12, 6)), 2 * torch.randn(12, 5)
    assigned, weights = Assignments.of([base]), base.softmax(1)
    sizes, sums = Statistics(torch.ones(5), torch.zeros(5, 6)).including(z, assigned)
    head = Head(sums / sizes[:, None], torch.randn(5), 7.0, cosine, 1 / sizes)
    (fast,) = head.logits(z, base.__getitem__, assigned)
    for row in range(12):
        others = torch.arange(12) != row
        means = weights[others].T @ z[others] / (1 + weights[others].sum(0))[:, None]
        gaussian = (1 - (z[row] - means).square().sum(1)) / 2
        likeness = normalize(means) @ z[row] if cosine else gaussian
        slow = base[row] + 7 * likeness + head.biases
        torch.testing.assert_close(fast[row], slow, atol=1e-4, rtol=0)


def test_shares_count_only_against_small_classes_and_as_far_as_some_are_absent():
    tidy, untidy = (Shares(torch.tensor(c), 0.2) for c in ([30.0, 20, 25], [90.0, 30, 0, 0]))
    assert tidy.absent() < 0.02 < 0.5 < untidy.absent()
    large, small, empty, _ = untidy.biases(torch.tensor(1.0))
    assert empty < small < large == 0


def examples(count=60):
    labels = torch.arange(count) % 4
    return normalize(torch.eye(4, 8)[labels] + torch.randn(count, 8) / 2), labels


def test_the_correction_is_the_likeliest_under_its_prior():
    (features, labels), logits = examples(), torch.randn(60, 4)
    found = learn(logits, features, labels)
    given = found.trust * raised(logits, found.floors)
    kernel = LEARNING.deviation**2 * (LEARNING.sharpness * (features @ features.T - 1)).exp()
    root, weights = torch.linalg.cholesky(kernel), torch.zeros(60, 4, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def cost():
        optimiser.zero_grad()
        loss = cross_entropy(given + root @ weights, labels, reduction="sum")
        (loss := loss + weights.square().sum() / 2).backward()
        return loss

    optimiser.step(cost)
    slow = (given + root @ weights.detach()).softmax(1)
    torch.testing.assert_close(found(logits, features).softmax(1), slow, atol=0.02, rtol=0)


def test_cross_validation_trusts_right_logits_and_drops_wrong_ones():
    features, labels = examples(200)
    right, wrong = (8 * torch.eye(4)[(labels + torch.randint(n, (200,))) % 4] for n in (1, 4))
    assert learn(right, features, labels).trust == 1
    assert learn(wrong, features, labels).trust < 0.5
    assert learn(wrong[:3], features[:3], (labels[:3] + 1) % 4).trust == 1


def test_an_overturned_choice_shares_its_probability_with_those_above_it():
    chances = torch.tensor([[0.6, 0.3, 0.1], [0.9, 0.02, 0.08], [0.5, 0.45, 0.05]])
    expected = torch.tensor([[0.6, 0.3, 0.1], [0.46, 0.46, 0.08], [1 / 3] * 3])
    found = led_by(chances, torch.tensor([0, 1, 2]))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    assert found.argmax(1).tolist() == [0, 1, 2]
