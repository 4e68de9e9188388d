"""The closed forms and the flat optimiser, against autograd and torch.optim."""

import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from tests.methods.tasks import make_trainer
from zslray.methods.bivaegan import adamw
from zslray.methods.bivaegan.classifier import Examples, fit_head
from zslray.methods.bivaegan.critic import Penalty, critic_gradient
from zslray.methods.bivaegan.network import Network, Sizes
from zslray.methods.bivaegan.objective import regression_loss, vae_loss
from zslray.methods.bivaegan.plain import PlainLevels, PlainNetwork, plain_critic_gradient
from zslray.methods.workers import Workers


def flat(layers):
    """In the order of a PlainNetwork's weights."""
    first, conditioning, *others = layers
    return joined([torch.cat([first, conditioning], 1), *others])


def joined(tensors):
    return torch.cat([tensor.detach().flatten().float() for tensor in tensors])


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
@pytest.mark.parametrize("condition", [0, 7])
@pytest.mark.parametrize(
    "penalty", [Penalty(10, 1, False), Penalty(0.1, 5, False), Penalty(10, 2, True)]
)
def test_the_critics_gradient_equals_autograds(dtype, tolerance, condition, penalty):
    torch.manual_seed(0)
    fast, plain = (
        kind(Sizes(24, condition, 96, 1), 1e-3, dtype, Workers(), torch.Generator())
        for kind in (Network, PlainNetwork)
    )
    fast.optimiser.weights.normal_(0, 0.2)
    fast.optimiser.refresh()
    for weights, values in zip(
        plain.weights, flat(fast.layers).split([w.numel() for w in plain.weights]), strict=True
    ):
        weights.data.copy_(values.view_as(weights))
    real, fake = (penalty.radius * normalize(torch.randn(32, 24) + shift) for shift in (0, 0.5))
    mix, given = torch.rand(32, 1), torch.randn(32, condition).to(dtype) if condition else None

    distance = critic_gradient(fast, real, fake, mix, penalty, given)
    given = None if given is None else given.float()
    expected = plain_critic_gradient(plain, real, fake, mix, penalty, given)
    assert relative_error(distance, expected) < 10 * tolerance
    assert relative_error(flat(fast.gradients), joined(w.grad for w in plain.weights)) < tolerance


@pytest.mark.parametrize("settings", [{}, {"guided": True}, {"variant": "simple-gan"}])
def test_whole_steps_equal_the_plain_ones(settings):
    trainer, _ = make_trainer("bivaegan", {"precision": "float32", "radius": 2, **settings})
    trainer.prepare()
    fast = trainer.levels
    plain = PlainLevels(trainer.config, trainer.material, Workers(), trainer.generator("weights"))
    start = {name: flat(network.weights) for name, network in fast.networks.items()}
    for levels in (fast, plain):
        for number in range(3):
            levels.step(number, transductive=True)
    assert fast.losses.take() == pytest.approx(plain.losses.take(), rel=1e-3, abs=1e-5)
    for name, network in fast.networks.items():
        moved, expected = flat(network.weights), joined(plain.networks[name].weights)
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
    settings = {"precision": "float32", "classifier_steps": 8, "classifier_batch": 16}
    spaces = make_trainer("bivaegan", settings)[0]._spaces()
    torch.manual_seed(0)
    examples = Examples(torch.randn(50, 6).bfloat16(), torch.arange(50) % 3)
    head = fit_head(spaces, examples, torch.eye(3), torch.Generator().manual_seed(1))

    weight, bias = torch.zeros(3, 6, requires_grad=True), torch.zeros(3, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], spaces.config.classifier_rate, (0.5, 0.999))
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
