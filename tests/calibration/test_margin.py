"""`margin=auto`: fitted on the seen classes alone, for any method."""

from dataclasses import replace
from functools import cache
from typing import ClassVar

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import zslray
from benchmarks.margins import best_harmonic
from tests.finished_runs import finished_run
from tests.methods.tasks import clusters, make_trainer, train
from zslray.calibration.fitting import finished_model
from zslray.calibration.margin import best_threshold, matching_threshold
from zslray.calibration.rehearsal import Rehearsal
from zslray.experiment.model_files import read_model
from zslray.experiment.scoring import predict, score
from zslray.methods.eszsl import ESZSL, ESZSLModel

GENERATOR = {"components": 0, "hidden": 64, "unseen_weight": 0.001}


@cache
def lopsided():
    """More attributes than seen classes, so a regression fits those far better."""
    random, labels = np.random.default_rng(0), np.arange(100).repeat(25)
    vectors = random.normal(size=(100, 90))
    means = vectors @ random.normal(size=(90, 64)) / 90**0.5 + 0.4 * random.normal(size=(100, 64))
    features = means[labels] + 1.2 * random.normal(size=(len(labels), 64))
    return zslray.make_dataset(features, labels, vectors, unseen=range(75, 100))


class NeighbourModel(ESZSLModel):
    def forward(self, features):
        scores = super().forward(features)
        nearest = (normalize(features) @ self.tensors["samples"].T).amax(1, keepdim=True)
        scores.all[:, self.schema.seen] += 20 * nearest
        return scores


class Neighbour(ESZSL):
    """It favours the seen classes by far, and by more for a sample that it was trained on."""

    may_memorise = True
    trained: ClassVar = []

    @classmethod
    def rounds(cls, config):
        return 6

    def train_round(self, index):
        self.trained.append(len(self.task.train))
        return super().train_round(index)

    def model(self):
        samples = {"samples": normalize(self.tensor(self.task.train[:]))}
        return NeighbourModel(self.config, self.task.schema, super().model().tensors | samples)


def finished(method, settings=None, **more):
    trainer, problem = make_trainer(method, settings, **{"dataset": clusters()} | more)
    model = finished_model(train(trainer), calibrated=False).model
    return model, predict(model, problem.held_out, problem.held_out_labels)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("eszsl", {}),
        ("prototypes", {"pool": "none"}),
        ("f-translator", {"components": 0, "hidden": 128}),
        ("f-vaegan", GENERATOR),
        ("f-vaegan", GENERATOR | {"pool": "unseen"}),
        (Neighbour, {}),
    ],
)
def test_the_fitted_margin_is_nearly_the_best(method, settings):
    more = {"dataset": lopsided(), "cls": method if method is Neighbour else None}
    model, predictions = finished(method, settings, **more)
    problem = make_trainer(method, settings, **more)[1]
    unfitted = score(predict(model.with_margin(0), problem.held_out, problem.held_out_labels))
    assert score(predictions)["harmonic"] > best_harmonic(predictions) - 2 > unfitted["harmonic"]


def test_a_users_method_is_rehearsed_for_at_most_a_third_of_its_training():
    trainer = train(make_trainer(None, dataset=clusters(), cls=Neighbour)[0])
    Neighbour.trained.clear()
    rehearsal = Rehearsal(trainer)
    for _ in range(2):
        finished_model(trainer, calibrated=False, rehearsal=rehearsal)
    assert 0 < sum(Neighbour.trained) <= 6 * len(trainer.task.train) / 3


@pytest.mark.parametrize("fold", [None, 0])
def test_no_scored_sample_moves_the_margin_of_a_method_without_a_pool(fold):
    data = clusters()
    scored = make_trainer("eszsl", dataset=data, fold=fold)[1].held_out_rows
    features = data.pooled.copy()
    features[scored] = np.random.default_rng(0).normal(size=features[scored].shape)
    margins = {
        finished("eszsl", dataset=each, fold=fold)[0].config.margin
        for each in (data, replace(data, pooled=features))
    }
    assert len(margins) == 1 and margins != {0}


def test_the_best_threshold_is_that_of_a_slow_search():
    model, episode = Rehearsal(train(make_trainer("eszsl", dataset=clusters())[0])).played[0]
    predictions = predict(model, episode.batch, episode.labels)
    found = best_threshold([(model, episode)])
    there = score(predict(model.with_margin(-found / 2), episode.batch, episode.labels))
    assert there["harmonic"] == pytest.approx(best_harmonic(predictions), rel=0.015)


@pytest.mark.parametrize("threshold", [-9.0, 0.3, 9.0])
def test_a_threshold_carries_over_to_scores_of_another_scale(threshold):
    leads = torch.randn(200, generator=torch.manual_seed(0), dtype=torch.float64)
    assert matching_threshold(5 * leads - 2, leads, threshold) == pytest.approx(5 * threshold - 2)


def test_a_run_records_its_margin_and_a_number_fixes_it(workspace):
    fitted, fixed = (
        finished_run(workspace, "eszsl", {"margin": margin}, name=f"run-{margin}")
        for margin in ("auto", 0.25)
    )
    assert fitted.spec.settings["margin"] == "auto"
    assert fitted.outcome().metrics["margin"] == read_model(fitted.model_folder).config.margin != 0
    assert read_model(fixed.model_folder).config.margin == 0.25
    assert "margin" not in fixed.outcome().metrics


def test_the_estimator_fits_its_margin():
    data = lopsided()
    rows, unseen = data.splits["train"], data.pooled[data.splits["test_unseen"]]
    shares = []
    for settings in ({"margin": 0}, None):
        estimator = zslray.ZeroShotClassifier(data.class_vectors, "eszsl", settings=settings)
        chosen = estimator.fit(data.pooled[rows], data.labels[rows]).predict(unseen)
        shares.append(np.isin(chosen, data.unseen_classes).mean())
    assert shares[1] > shares[0] + 0.1


def test_a_mixed_pool_that_lacks_seen_samples_still_gives_a_margin():
    trainer, _ = make_trainer("f-vaegan", GENERATOR, dataset=lopsided())
    rehearsal = Rehearsal(train(trainer))
    rehearsal.shape = rehearsal.shape._replace(seen=np.zeros(0))
    assert rehearsal.margin_of(trainer.model()) > 1


@pytest.mark.parametrize("seed", range(4))
def test_few_seen_classes_leave_a_pools_balance_alone(seed):
    data = lopsided()
    classes = np.random.default_rng(seed).permutation(100)[:5]
    rows = np.concatenate([np.flatnonzero(data.labels == label) for label in classes])
    vectors = data.class_vectors[classes]
    few = zslray.make_dataset(data.pooled[rows], np.arange(5).repeat(25), vectors, unseen=[3, 4])
    assert finished("prototypes", {"iterations": 12}, dataset=few)[0].config.margin == (
        pytest.approx(0, abs=0.5)
    )
