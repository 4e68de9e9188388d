import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from tests.methods.tasks import make_trainer, metrics, snapshot, train
from zslray.methods.bivaegan.trainer import BiVAEGAN

QUICK = {"hidden": 128, "components": 32, "epochs": 4, "epoch_steps": 50, "classifier_steps": 150}


@pytest.fixture(scope="module")
def trained():
    trainer, problem = make_trainer("bivaegan", QUICK | {"prior": "cpe", "warmup_epochs": 2})
    return train(trainer), problem


@pytest.mark.parametrize(
    ("variant", "networks"),
    [
        (
            "full",
            {"encoder", "generator", "regressor", "critic", "pool_critic", "attribute_critic"},
        ),
        ("inductive", {"encoder", "generator", "regressor", "critic"}),
        ("simple-gan", {"generator", "critic", "pool_critic"}),
    ],
)
def test_a_variant_trains_exactly_its_networks(variant, networks):
    trainer, _ = make_trainer("bivaegan", {"variant": variant})
    before, after = snapshot(trainer), train(trainer).state()
    assert trainer.networks.keys() == networks
    assert all(not torch.equal(before[name], after[name]) for name in networks)


def test_critics_take_five_updates_a_step_and_level_one_comes_every_fifth():
    trainer, _ = make_trainer(
        "bivaegan", {"prior": "uniform", "critic_updates": 5, "epoch_steps": 10}
    )
    trainer.train_round(0)
    steps = {name: int(n.optimiser.steps) for name, n in trainer.networks.items()}
    assert steps == dict.fromkeys(steps, 10) | {"critic": 50, "pool_critic": 50}


def test_classes_are_drawn_by_their_shares():
    pool = make_trainer("bivaegan")[0].pool
    shares = torch.zeros(20).index_put_((torch.tensor([0, 7, 19]),), torch.tensor([0.2, 0.5, 0.3]))
    drawn = pool.draw_classes(5000, shares) @ pool.class_vectors.T
    torch.testing.assert_close(drawn.argmax(1).bincount() / 5000, shares, atol=0.02, rtol=0)


def test_the_prior_is_estimated_after_inductive_epochs():
    trainer, _ = make_trainer("bivaegan", {"warmup_epochs": 1, "prior": "cpe", "pool": "unseen"})
    assert "pool_critic" not in trainer.train_round(0)
    assert len(trainer.prior().unique()) == 1
    assert "pool_critic" in trainer.train_round(1)
    assert len(trainer.prior().unique()) > 1


def test_the_estimate_is_nearer_the_truth_than_uniform_shares(trained):
    trainer, problem = trained
    error = np.abs(trainer.prior().numpy() - problem.true_prior).sum()
    assert error < 0.7 * np.abs(1 / 20 - problem.true_prior).sum()


@pytest.mark.parametrize(
    ("space", "width"),
    [("visual", 32), ("attribute", 10), ("hidden", 128), ("all", 170), ("regressor", 10)],
)
def test_every_feature_space_classifies_from_one_training(trained, space, width):
    refit, problem = make_trainer("bivaegan", QUICK | {"feature_space": space})
    refit.restore(trained[0].state())
    assert refit.model().tensors["unseen.weight"].shape == (20, width)
    assert metrics(refit, problem)["zsl"] > 50


def test_pretuning_separates_the_seen_classes():
    trainer, _ = make_trainer("bivaegan", {"pretune": True, "pretune_epochs": 4, "hidden": 128})
    trainer.begin_epoch(0)
    before, labels = torch.tensor(trainer.task.train[::8]), trainer.labels[::8]
    same = labels[:, None] == labels

    def separation(features):
        distances = torch.cdist(normalize(features), normalize(features))
        return distances[~same].mean() / distances[same].mean()

    assert separation(trainer.live_model().tuned(before)) > separation(before)


@pytest.mark.parametrize("recipe", ["awa1", "awa2", "cub", "sun"])
def test_the_papers_recipes_turn_every_addition_off(recipe):
    config = BiVAEGAN.config_type.parse(BiVAEGAN.recipes[recipe])
    assert not (config.whiten or config.guided or config.one_sided or config.epoch_steps)
    assert (config.radius, config.lambda_, config.alpha, config.beta, config.gamma) == (
        1,
        1,
        1,
        10,
        10,
    )


def test_a_guide_finds_the_shares_at_once_and_leaves_given_ones_alone():
    trainer, problem = make_trainer("bivaegan", {"guided": True, "prior": "mlls", "components": 32})
    assert "pool_critic" in trainer.train_round(0)
    assert np.abs(trainer.prior().numpy() - problem.true_prior).sum() / 2 < 0.15
    told = train(make_trainer("bivaegan", {"guided": True, "prior": "oracle"})[0])
    np.testing.assert_allclose(told.prior(), problem.true_prior, atol=1e-6)
    np.testing.assert_allclose(told.pool.assignments.mean(0), problem.true_prior, atol=0.01)


def test_jitter_moves_the_seen_class_vectors_by_its_norm_and_nothing_else():
    plain, jittered = (make_trainer("bivaegan", {"jitter": norm})[0] for norm in (0, 0.7))
    for trainer in (plain, jittered):
        trainer.begin_epoch(0)
    (features, vectors), (same, moved) = plain.draw_seen(2000), jittered.draw_seen(2000)
    assert torch.equal(features, same)
    assert (moved - vectors).square().sum(1).mean().sqrt() == pytest.approx(0.7, abs=0.02)
    assert torch.equal(jittered.class_vectors, plain.class_vectors)
