"""One suite for every method: add a registry line, and it is tested here."""

import dataclasses

import numpy as np
import pytest
import torch

from tests.methods.tasks import (
    assert_identical,
    digits,
    few_episodes,
    make_trainer,
    metrics,
    snapshot,
    train,
    with_redrawn_test_labels,
    worded_digits,
)
from zslray.calibration.fitting import finished_model
from zslray.errors import InputError
from zslray.experiment.model_files import read_model, write_model
from zslray.methods.registry import BUILT_IN, METHODS, find_method
from zslray.methods.trainer import OPTIMISER
from zslray.storage import Folder

CASES = [(method, {}) for method in BUILT_IN] + [
    ("bivaegan", {"prior": "uniform", "whiten": False, "precision": "float32", "epoch_steps": 40}),
    ("bivaegan", {"prior": "bbse", "pool": "mixed", "pretune": True, "precision": "bfloat16"}),
    ("bivaegan", {"prior": "mlls", "guided": True, "pool": "mixed"}),
    ("bivaegan", {"prior": "sparse", "guided": True, "guide_weight": 0.7, "jitter": 0.3}),
    ("bivaegan", {"variant": "simple-gan", "prior": "counts", "epoch_steps": 50}),
    ("bivaegan", {"variant": "inductive", "feature_space": "regressor"}),
    ("prototypes", {"prior": "uniform", "pool": "mixed"}),
    ("prototypes", {"pool": "none"}),
    ("composition", {"k": 0, "unit_embeddings": True, "clip_attributes": True}),
    ("composition", {"components": 24, "region_shrinkage": 0.1, "region_dropout": 0.2}),
    ("dazle", {"components": 1000}),
]


@dataclasses.dataclass
class Trained:
    method: str
    settings: dict

    def __post_init__(self):
        self.dataset = worded_digits() if self.method == "names" else digits()
        self.trainer, self.problem = make_trainer(self.method, self.settings, dataset=self.dataset)
        self.state = snapshot(train(self.trainer))
        self.model = self.trainer.model()
        self.features = self.problem.held_out[:40]

    def again(self, **options):
        return make_trainer(self.method, self.settings, **{"dataset": self.dataset} | options)[0]


@pytest.fixture(
    scope="module", params=CASES, ids=lambda case: "-".join(map(str, [case[0], *case[1].values()]))
)
def trained(request):
    return Trained(*request.param)


def test_it_learns(trained):
    # Chance is 5 among the 20 unseen classes.
    assert metrics(trained.trainer, trained.problem)["zsl"] > 10


def test_a_seed_repeats_and_test_labels_change_nothing(trained):
    twin = train(trained.again(dataset=with_redrawn_test_labels(trained.dataset)))
    assert_identical(twin.state(), trained.state)
    assert_identical(twin.model().tensors, trained.model.tensors)


def test_resuming_after_every_round_and_looking_equals_an_unbroken_run(trained):
    saved = {}
    for index in range(trained.trainer.rounds(trained.trainer.config)):
        trainer = trained.again()
        trainer.restore(saved)
        trainer.train_round(index)
        saved = snapshot(trainer)
        trainer.model(), trainer.arrays(), trainer.prior()
        assert_identical(trainer.state(), saved)
    assert_identical(saved, trained.state)


def test_a_model_taken_midway_neither_changes_nor_changes_the_training(trained):
    trainer = trained.again()
    trainer.train_round(0)
    early, _ = trainer.model(), trainer.arrays()
    scores = early.scores(trained.features)
    assert_identical(train(trainer, start=1).state(), trained.state)
    np.testing.assert_array_equal(early.scores(trained.features), scores)


def test_the_weights_alone_give_the_same_model(trained):
    trainer = trained.again()
    trainer.restore({k: v for k, v in trained.state.items() if not k.startswith(OPTIMISER)})
    assert_identical(trainer.model().tensors, trained.model.tensors)


def test_a_saved_model_scores_the_same(trained, tmp_path):
    write_model(Folder.at(tmp_path), trained.method, trained.model)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    loaded = read_model(Folder.at(tmp_path))
    for among in ("all", "unseen"):
        expected = trained.model.scores(trained.features, among)
        np.testing.assert_allclose(loaded.scores(trained.features, among), expected, atol=1e-4)
        assert loaded.classes(among) == trained.model.classes(among)


def test_scores_do_not_depend_on_the_rest_of_the_batch(trained):
    alone = np.concatenate([trained.model.scores(row[None]) for row in trained.features[:5]])
    np.testing.assert_allclose(alone, trained.model.scores(trained.features)[:5], atol=1e-4)


def test_the_margin_moves_unseen_against_seen_classes(trained):
    model = trained.model.with_margin(1)
    moved = model.with_margin(3).scores(trained.features)
    shift = np.broadcast_to([-2] * 40 + [2] * 20, moved.shape)
    np.testing.assert_allclose(moved - model.scores(trained.features), shift, atol=1e-4)


def test_added_classes_leave_the_others_scores_alone(trained):
    wider = trained.model.with_classes(["one", "two"], trained.dataset.class_vectors[:2] + 1)
    for among in ("all", "unseen"):
        scores = wider.scores(trained.features, among)
        assert wider.classes(among)[-2:] == ("one", "two")
        expected = trained.model.scores(trained.features, among)
        np.testing.assert_allclose(scores[:, :-2], expected, atol=1e-4)


def test_bad_features_are_refused(trained):
    with pytest.raises(InputError, match="shape"):
        trained.model.scores(trained.features[..., 1:])
    broken = trained.features.copy()
    broken[3] = np.nan
    with pytest.raises(InputError, match="Row 3"):
        trained.model.scores(broken)


def test_a_prior_is_a_distribution_over_the_pools_classes(trained):
    prior, task = trained.trainer.prior(), trained.problem.task
    if task.pool_kind == "none":
        assert prior is None
    else:
        assert len(prior) == {"unseen": 20, "mixed": 60}[task.pool_kind]
        assert prior.min() > 0
        assert prior.sum().item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("method", BUILT_IN)
def test_calibration_keeps_the_contract(method, tmp_path):
    """It changes no choice, reads no test label, judges each sample alone, and is stored."""
    trained = Trained(method, {})
    twin = train(trained.again(dataset=with_redrawn_test_labels(trained.dataset)))
    with few_episodes():
        model, other = (finished_model(each)[0] for each in (trained.trainer, twin))
    write_model(Folder.at(tmp_path), method, model)
    features, loaded = trained.features, read_model(Folder.at(tmp_path))
    for among in ("all", "unseen"):
        chances = model.probabilities(features, among)
        np.testing.assert_allclose(chances.sum(1), 1)
        chosen = trained.model.with_margin(model.config.margin).scores(features, among).argmax(1)
        np.testing.assert_array_equal(chances.argmax(1), chosen)
        np.testing.assert_array_equal(other.probabilities(features, among), chances)
        np.testing.assert_allclose(
            loaded.probabilities(features[:1], among), chances[:1], atol=1e-3
        )
    wider = loaded.with_classes(["one"], trained.dataset.class_vectors[:1] + 1)
    assert np.isfinite(wider.probabilities(features)).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_class_added_after_training_is_recognised(method):
    """Five unseen classes are missing from the data set that the model is trained on."""
    full = digits()
    late = full.unseen_classes[-5:]
    kept = np.setdiff1d(np.arange(60), late)
    is_late, position = np.isin(full.labels, late), np.full(60, -1)
    position[kept] = np.arange(55)
    dataset = dataclasses.replace(
        full,
        class_names=tuple(full.class_names[label] for label in kept),
        class_vectors=full.class_vectors[kept],
        unseen_classes=position[full.unseen_classes[:-5]],
        validation_classes=position[full.validation_classes],
        labels=position[full.labels],
        splits={name: rows[~is_late[rows]] for name, rows in full.splits.items()},
    )
    longer = {"hidden": 128, "epoch_steps": 50, "classifier_steps": 100}
    trainer, _ = make_trainer(method, longer if method == "bivaegan" else {}, dataset=dataset)
    names = [full.class_names[label] for label in late]
    model = train(trainer).model().with_classes(names, full.class_vectors[late])
    predicted = model.predict(getattr(full, trainer.features)[is_late], "unseen")
    truth = [full.class_names[label] for label in full.labels[is_late]]
    assert np.mean(np.array(predicted) == truth) > 0.25


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_recipe_is_valid_and_every_setting_described(method):
    cls = find_method(method)
    for recipe in cls.recipes.values():
        assert cls.rounds(cls.config_type.parse(recipe)) >= 1
    assert all(field.description for field in cls.config_type.model_fields.values())
    assert cls.refit_settings | cls.late_settings <= cls.config_type.model_fields.keys()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("method", "settings"), CASES)
def test_it_learns_on_a_gpu_and_graphs_change_nothing(method, settings):
    dataset = worded_digits() if method == "names" else digits()
    trainer, problem = make_trainer(method, settings, dataset=dataset, device="cuda")
    assert metrics(train(trainer), problem)["zsl"] > 10
    if "cuda_graphs" in type(trainer.config).model_fields:
        replayed, _ = make_trainer(method, settings | {"cuda_graphs": True}, device="cuda")
        torch.testing.assert_close(train(replayed).state(), trainer.state(), rtol=1e-2, atol=1e-2)
