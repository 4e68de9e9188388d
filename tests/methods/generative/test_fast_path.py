"""The closed forms and the flat optimiser, against autograd and torch.optim."""

import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from tests.methods.tasks import make_trainer
from zslray.experiment.bench.plain import PlainNetwork, make_plain
from zslray.methods.generative import adamw
from zslray.methods.generative.adversarial import regression_loss, vae_loss
from zslray.methods.generative.classifier import TrainingSet, fit_softmax
from zslray.methods.generative.config import GenerativeConfig
from zslray.methods.generative.network import Critic, Network, Penalty, Sizes
from zslray.methods.workers import Workers


def flat(layers):
    """In the order of a PlainNetwork's weights."""
    first, conditioning, *others = layers
    return joined([torch.cat([first, conditioning], 1), *others])


def joined(tensors):
    return torch.cat([tensor.detach().flatten().float() for tensor in tensors])


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


def twins(kind, sizes, precision="float32"):
    torch.manual_seed(0)
    config = GenerativeConfig(precision=precision, class_gain=2)
    fast = kind(sizes, config, Workers(), torch.Generator())
    fast.optimiser.weights.copy_(fast.optimiser.working.normal_(0, 0.2))
    return fast, PlainNetwork(fast)


def test_a_network_that_is_used_twice_and_on_its_own_output_has_autograds_gradient():
    (fast, plain), inputs = twins(Network, Sizes(5, 3, 16, 3)), torch.randn(8, 5)
    for network in (fast, plain):
        with network.learning():
            network(inputs, network(-inputs, inputs[:, :3])).square().sum().backward()
    assert relative_error(flat(fast.gradients), joined(w.grad for w in plain.weights)) < 1e-5


def test_a_network_that_no_loss_reaches_stays_as_it_is():
    fast, _ = twins(Network, Sizes(5, 0, 16, 3))
    with fast.learning():
        fast(torch.ones(1, 5)).sum().backward()
    before = flat(fast.weights)
    with fast.learning():
        fast(torch.ones(1, 5))
    assert torch.equal(flat(fast.weights), before)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
@pytest.mark.parametrize("condition", [0, 7])
@pytest.mark.parametrize(
    "penalty",
    [Penalty(10, 1, False), Penalty(0.1, 5, False), Penalty(10, 2, True), Penalty(10, None, False)],
)
def test_the_critics_gradient_equals_autograds(dtype, tolerance, condition, penalty):
    precision = str(dtype).removeprefix("torch.")
    fast, plain = twins(Critic, Sizes(24, condition, 96, 1), precision)
    real, fake = (
        (penalty.radius or 1) * normalize(torch.randn(32, 24) + shift) for shift in (0, 0.5)
    )
    mix, given = (
        torch.rand(32, 1),
        torch.randn(32, condition).to(dtype).float() if condition else None,
    )

    distance = fast.learn(real, fake, mix, penalty, given)
    expected = plain.learn(real, fake, mix, penalty, given)
    assert relative_error(distance, expected) < 10 * tolerance
    assert relative_error(flat(fast.gradients), joined(w.grad for w in plain.weights)) < tolerance


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("bivaegan", {"prior": "uniform"}),
        ("bivaegan", {"guided": True}),
        ("bivaegan", {"prior": "uniform", "variant": "simple-gan"}),
        ("f-translator", {}),
        ("f-vaegan", {"whiten": False}),
        ("tf-vaegan", {}),
    ],
)
def test_whole_steps_equal_the_plain_ones(method, settings):
    settings = {"precision": "float32", "radius": 2, **settings}
    fast, plain = (make_trainer(method, settings)[0] for _ in range(2))
    fast.begin_epoch(0), plain.begin_epoch(0)
    networks = make_plain(plain)
    start = {name: flat(network.weights) for name, network in fast.networks.items()}
    for number in range(3):
        fast.step(number), plain.step(number)
        fast.feeds_back = plain.feeds_back = True
    assert fast.losses.take() == pytest.approx(plain.losses.take(), rel=1e-3, abs=1e-5)
    for name, network in fast.networks.items():
        moved, expected = flat(network.weights), joined(networks[name].weights)
        assert relative_error(moved - start[name], expected - start[name]) < 0.02, name


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_flat_optimiser_is_adamw(dtype, monkeypatch):
    monkeypatch.setattr(adamw, "CPU_CHUNK", 64)
    torch.manual_seed(0)
    weights = torch.randn(150, requires_grad=True)
    ours = adamw.FlatAdamW(weights.detach().clone(), dtype, 0.01, Workers())
    theirs = torch.optim.AdamW([weights], 0.01, betas=(0.5, 0.999))
    for _ in range(5):
        weights.grad = ours.gradient.normal_().float().clone()
        ours.step(), theirs.step()
    torch.testing.assert_close(ours.weights, weights.detach())
    torch.testing.assert_close(ours.working, ours.weights.to(dtype), rtol=0, atol=0)


def test_the_classifier_is_adam_on_cross_entropy():
    config = GenerativeConfig(classifier_steps=8, classifier_batch=16)
    torch.manual_seed(0)
    examples = TrainingSet(torch.randn(50, 6).bfloat16(), torch.arange(50) % 3)
    head = fit_softmax(examples, 3, config, torch.float32, torch.Generator().manual_seed(1))

    weight, bias = torch.zeros(3, 6, requires_grad=True), torch.zeros(3, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], config.classifier_rate, (0.5, 0.999))
    for rows in torch.randint(50, (8, 16), generator=torch.Generator().manual_seed(1)):
        optimiser.zero_grad()
        cross_entropy(
            examples.features[rows].float() @ weight.T + bias, examples.labels[rows]
        ).backward()
        optimiser.step()
    torch.testing.assert_close(tuple(head), (weight.detach(), bias.detach()))


def test_the_losses_on_values_worked_by_hand():
    zeros = torch.zeros(2, 2)
    # (27 + 64) / 5 for one sample, and 0 for the other.
    assert regression_loss(torch.tensor([[3.0, -4], [0, 0]]), zeros).item() == pytest.approx(9.1)
    # A squared error of 2, and a divergence of (4 + 4) / 2.
    assert vae_loss(zeros + 1, zeros, zeros + 2, zeros).item() == pytest.approx(6)
