import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.methods.tasks import assert_identical, digits, make_trainer, metrics, snapshot, train
from zslray.data.digit_sets import digit_cells
from zslray.errors import InputError
from zslray.experiment.bench.plain import PlainComposition, dense_features
from zslray.methods.composition import batches
from zslray.methods.composition.attention import attend
from zslray.methods.composition.batches import MEAN_LENGTH, fit_projection
from zslray.methods.composition.trainer import Composition
from zslray.methods.task import Samples

EXACT = {"precision": "float32"}


@pytest.fixture(scope="module")
def trained():
    trainer, problem = make_trainer(
        "composition", Composition.recipes["demo"] | {"round_steps": 100}
    )
    return train(trainer), problem


def test_scores_equal_those_of_dense_features_with_a_gate():
    trainer = train(make_trainer("dazle", EXACT)[0])
    weights = trainer.weights
    dense = dense_features(trainer.regions, weights["embeddings"], weights["attention_map"])
    score, gate = (
        torch.einsum("ae,ed,nad->na", weights["embeddings"], weights[name], dense)
        for name in ("score_map", "gate_map")
    )
    fast, plain = attend(trainer.regions, weights, trainer.config).scores(), score * gate.sigmoid()
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-4)
    gradients = [
        torch.autograd.grad(s.square().sum(), list(weights.values())) for s in (fast, plain)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize(
    "settings",
    [
        {"k": 3},
        {"k": 0, "embedding_size": 32},
        {"k": 99, "candidates": 1, "margin": 0},
        {"components": 24},
    ],
)
def test_stage_two_has_the_gradients_of_the_plain_version(settings):
    # Random class vectors, since digit-sets' binary ones tie in the pursuit.
    vectors = np.random.default_rng(0).random((60, 10), np.float32)
    dataset = dataclasses.replace(digits(), class_vectors=vectors)
    fast, plain = (
        make_trainer(None, EXACT | settings, dataset=dataset, cls=cls)[0]
        for cls in (Composition, PlainComposition)
    )
    fast.train_round(0)
    plain.restore(fast.state())
    names, gradients = ("embeddings", "score_map"), []
    fast.descend = lambda loss, momentum: gradients.extend(
        torch.autograd.grad(loss, [fast.weights[name] for name in names])
    )
    for trainer in (fast, plain):
        trainer.run_steps(trainer.composition_step, 1, 7)
    expected = [plain.weights[name].grad for name in names]
    torch.testing.assert_close(gradients, expected, rtol=1e-3, atol=1e-5)


def test_the_projection_keeps_the_direction_that_tells_classes_apart():
    random, task = np.random.default_rng(0), make_trainer("composition")[1].task
    regions = random.normal(size=(len(task.train), *task.schema.feature_shape)).astype(np.float32)
    # The first feature varies most, but only within classes. The second follows the class.
    regions[..., 0] *= 20
    regions[..., 1] += 2 * (task.labels[:, None] % 2) - 1
    task = dataclasses.replace(task, train=Samples(regions, np.arange(len(regions))))
    fitted = fit_projection(task, 1, shrinkage=1.0, seed=0).numpy()
    assert abs(fitted[0, 1]) > 0.95 * np.linalg.norm(fitted)
    assert abs(regions @ fitted.T).mean() == pytest.approx(MEAN_LENGTH, rel=0.1)


@pytest.mark.parametrize("limit", [0, batches.IN_MEMORY])
def test_regions_are_projected_once_and_large_ones_to_disk(limit, monkeypatch):
    monkeypatch.setattr(batches, "IN_MEMORY", limit)
    trainer, problem = make_trainer("composition", EXACT | {"components": 24, "round_steps": 2})
    trainer.train_round(0)
    projected = trainer.projected(problem.task.train)
    assert isinstance(projected._features, np.memmap) == (limit == 0)
    expected = problem.task.train[:] @ trainer.fixed["projection"].numpy().T
    np.testing.assert_allclose(projected[:], expected, atol=1e-3)
    monkeypatch.setattr(problem.task.train, "_features", None)
    assert "attention" in trainer.train_round(1)


def test_projected_regions_that_the_disk_has_no_room_for_are_refused(monkeypatch):
    monkeypatch.setattr(batches, "IN_MEMORY", 0)
    trainer, _ = make_trainer("composition", {"components": 24})
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(InputError, match="set TMPDIR to a larger disk, or lower components"):
        trainer.train_round(0)


def test_stage_two_leaves_the_attention_map_alone():
    trainer, _ = make_trainer("composition")
    for index in range(2):
        trainer.train_round(index)
    before, after = snapshot(trainer), train(trainer, start=2).state()
    assert torch.equal(before["attention_map"], after["attention_map"])
    assert not torch.equal(before["score_map"], after["score_map"])


def test_stage_one_never_reads_the_late_settings():
    late = {"stage2_steps": 0, "k": 1, "temperature": 1, "candidates": 1, "margin": 0}
    assert late.keys() == Composition.late_settings
    alone, (whole, _) = train(make_trainer("composition", late)[0]), make_trainer("composition")
    for index in range(whole.shared_rounds(whole.config)):
        whole.train_round(index)
    assert_identical(alone.state(), whole.state())


def test_donors_follow_the_prior_over_the_related_samples():
    trainer, _ = make_trainer("composition", {"k": 2, "candidates": 1, "temperature": 5})
    vectors = torch.zeros(4, 4000)
    vectors[:3, :3], vectors[3, :2] = torch.eye(3), torch.tensor([0.8, 0.6])
    random = torch.Generator().manual_seed(0)
    trainer.class_vectors, trainer.margins = vectors, torch.zeros(4)
    donors, _ = trainer.compose(torch.zeros(3, 4000), torch.arange(3), torch.tensor([3]), random)
    expected = torch.tensor([4, 3, -torch.inf]).softmax(0)
    torch.testing.assert_close(donors[0].bincount(minlength=3) / 4000, expected, atol=0.02, rtol=0)


@pytest.mark.parametrize(("batch_size", "classes"), [(20, 20), (50, 40)])
def test_a_batch_has_one_sample_from_each_of_its_classes(batch_size, classes):
    trainer, problem = make_trainer("composition", {"batch_size": batch_size})
    trainer.batches.load(problem.task.train)
    plan = trainer.batches.draw(7, seed=0)
    for samples, (regions, labels) in zip(plan, trainer.batches.read(plan), strict=True):
        assert len(labels.unique()) == len(labels) == classes
        np.testing.assert_array_equal(regions, problem.task.train[samples])
        np.testing.assert_array_equal(labels, problem.task.labels[samples])


def test_a_present_digits_attention_peaks_on_its_cell(trained):
    dataset, model = digits(), trained[0].model()
    rows = dataset.splits["test_unseen"]
    names = [dataset.class_names[label] for label in dataset.labels[rows]]
    peaks = model.explain(dataset.regions[rows], names).attention.argmax(2)
    digit_at_peak = np.take_along_axis(digit_cells()[rows], peaks, axis=1)
    present = dataset.class_vectors[dataset.labels[rows]] > 0
    assert (digit_at_peak == np.arange(10))[present].mean() > 0.85


def test_it_classifies_unseen_digit_sets(trained):
    assert metrics(*trained)["harmonic"] > 80


def test_contributions_add_up_to_the_lead_over_the_average_class(trained):
    model, features = trained[0].model(), trained[1].held_out[:6]
    scores = model.with_margin(0).scores(features)
    contributions = model.explain(features, [model.classes()[45]] * 6).contributions
    np.testing.assert_allclose(contributions.sum(1), scores[:, 45] - scores.mean(1), atol=1e-3)


def test_a_data_set_without_regions_is_told_how_to_get_them():
    with pytest.raises(InputError, match="zslray data extract"):
        make_trainer("composition", dataset=dataclasses.replace(digits(), regions=None))


def first_batch(settings):
    trainer, _ = make_trainer("composition", EXACT | settings)
    trainer.run_steps(lambda: None, 1, 0)
    return trainer.regions


@pytest.mark.parametrize(("share", "kept"), [(0.35, 6), (0.99, 1)])
def test_region_dropout_leaves_each_sample_some_of_its_own_regions(share, kept):
    whole, thinned = first_batch({}), first_batch({"region_dropout": share})
    assert thinned.shape == (len(whole), kept, whole.shape[2])
    is_region = (thinned[:, :, None] == whole[:, None]).all(3)
    assert is_region.any(2).all()
    # Different ones for each sample, so that all places are met.
    assert is_region.any((0, 1)).all()


def test_dropout_zeroes_a_channel_in_all_regions_and_keeps_the_expectation():
    whole, dropped = first_batch({}), first_batch({"dropout": 0.25})
    kept = dropped.any(1, keepdim=True)
    torch.testing.assert_close(dropped, whole * kept / 0.75)
    assert kept.sum() / whole.any(1).sum() == pytest.approx(0.75, abs=0.03)
