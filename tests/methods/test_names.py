"""`names` on made-up vectors: tight classes, and words that point at them only roughly."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import zslray
from tests.methods.tasks import assert_identical, digits
from zslray.data.dataset import Source
from zslray.experiment.model_files import read_model, write_model
from zslray.experiment.protocol import build_problem
from zslray.experiment.spec import plan_run
from zslray.methods.assignments import Assignments
from zslray.methods.names.config import NamesConfig
from zslray.methods.names.fitting import _Clusters
from zslray.methods.names.trainer import Names
from zslray.methods.uncertainty.fitting import finished_model
from zslray.methods.workers import Workers
from zslray.storage import Folder

CLASSES, WIDTH, SCALE = 30, 64, 20


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


RANDOM = np.random.default_rng(0)
ATTRIBUTES = RANDOM.normal(size=(CLASSES, 10))
MEANS = unit(
    ATTRIBUTES @ RANDOM.normal(size=(10, WIDTH)) + 2 * RANDOM.normal(size=(CLASSES, WIDTH))
)
TEXTS = unit(MEANS + 1.6 * unit(RANDOM.normal(size=MEANS.shape)))


def draw(labels, seed=1):
    noise = np.random.default_rng(seed).normal(size=(len(labels), WIDTH))
    return unit(MEANS[labels] + 1.3 * unit(noise))


def trained(pool, examples=(), labels=(), vectors=TEXTS, **settings):
    count = len(pool)
    dataset = zslray.Dataset(
        class_names=tuple(map(str, range(len(vectors)))),
        class_vectors=vectors.astype(np.float32),
        attribute_names=tuple(map(str, range(vectors.shape[1]))),
        unseen_classes=np.arange(len(vectors)),
        labels=np.array([-1] * count + list(labels)),
        splits={"unlabelled": np.arange(count)},
        examples=np.arange(count, count + len(labels)),
        pooled=np.vstack([pool, *examples]),
        source=Source(preprocessing={"names": {"scale": SCALE}}),
    )
    config = NamesConfig(**settings)
    task = build_problem(dataset, "pooled", config, 0).task
    trainer = Names(config, task, torch.device("cpu"), Workers(), 0)
    trainer.train_round(0)
    return finished_model(trainer)[0]


def accuracy(model, features, labels):
    return np.mean(model.scores(features).argmax(1) == labels)


def test_without_iterations_it_is_the_models_plain_use():
    pool = draw(np.arange(CLASSES))
    scores = trained(pool, iterations=0).scores(pool)
    np.testing.assert_allclose(scores, SCALE * pool @ TEXTS.T, atol=1e-4)


@pytest.mark.parametrize(("present", "gain"), [(CLASSES, 0.02), (6, 0.1), (1, 0.02)])
def test_the_pool_helps_however_many_classes_it_holds(present, gain):
    labels = np.repeat(np.arange(present), 20)
    pool = draw(labels)
    plain = np.mean((pool @ TEXTS.T).argmax(1) == labels)
    assert accuracy(trained(pool), pool, labels) > plain + gain


@pytest.mark.parametrize("labels", [[3], [3, 3], [3, 4]])
def test_a_few_samples_keep_what_the_words_say(labels):
    pool = TEXTS[labels]
    model = trained(pool)
    assert model.predict(pool) == list(map(str, labels))
    assert np.isfinite(model.probabilities(draw([5, 6]))).all()


def test_a_sample_is_left_out_as_if_the_sums_were_made_without_it():
    z = normalize(torch.tensor(draw(np.arange(12) % 3)))
    assigned = Assignments.of([3 * z @ torch.tensor(TEXTS[:5]).T])
    weights = torch.zeros(12, 5).scatter_(1, assigned.classes, assigned.weights)
    sizes = weights.sum(0)
    clusters = _Clusters(NamesConfig(), sizes, weights.T @ z, sizes, torch.tensor(0.4))
    fast = torch.cat(list(clusters.left_out(z, [slice(0, 5), slice(5, 12)], assigned)))
    for row in range(12):
        others = torch.arange(12) != row
        sums = weights[others].T @ z[others]
        slow = clusters.logits(sums @ z[row], sums.square().sum(1), weights[others].sum(0))
        torch.testing.assert_close(fast[row], slow, atol=1e-4, rtol=0)


def test_examples_teach_a_class_whose_name_means_nothing():
    labels, vectors = np.repeat(np.arange(8), 20), TEXTS.copy()
    pool, vectors[0] = draw(labels), -TEXTS[:8].mean(0)
    untaught = trained(pool, vectors=vectors)
    assert accuracy(untaught, pool[:20], 0) < 0.1
    model = trained(pool, draw([0, 0, 0], seed=2), [0, 0, 0], vectors)
    assert accuracy(model, pool[:20], 0) > 0.8
    assert accuracy(model, pool, labels) > accuracy(untaught, pool, labels) + 0.05
    assert (zslray.predict(model, pool[:20], reject=0.01)["class"] == "0").mean() > 0.7


def test_a_corrected_sample_stays_corrected_and_misleads_no_other():
    labels = np.repeat(np.arange(8), 20)
    pool = draw(labels)
    before, after = trained(pool), trained(pool, pool[:1], [5])
    assert (before.predict(pool[:1]), after.predict(pool[:1])) == (["0"], ["5"])
    assert accuracy(after, pool[1:], labels[1:]) >= accuracy(before, pool[1:], labels[1:]) - 0.02


def test_attributes_carry_what_examples_teach_to_other_classes():
    shown, labels = np.repeat(np.arange(22), 5), np.repeat(np.arange(22, CLASSES), 3)
    pool, examples = draw(labels), draw(shown, seed=2)
    vague = unit(TEXTS + unit(np.random.default_rng(3).normal(size=TEXTS.shape)))
    chances = [
        trained(pool, examples, shown, vectors).probabilities(pool)[range(len(pool)), labels].mean()
        for vectors in (vague, np.hstack([vague, ATTRIBUTES * np.geomspace(1, 1000, 10)]))
    ]
    assert chances[1] > chances[0] + 0.02


def test_strangers_are_rejected():
    pool = np.vstack([draw(np.repeat(np.arange(4), 30)), unit(RANDOM.normal(size=(10, WIDTH)))])
    vectors = unit(TEXTS + MEANS)[:5]
    rejected = (
        zslray.predict(trained(pool, vectors=vectors), pool, reject=0.05)["class"] == "(none)"
    )
    assert rejected[120:].mean() > 0.8
    assert rejected[:120].mean() < 0.15


def test_it_keeps_the_contract_of_models(tmp_path):
    pool, vectors = draw(np.arange(60) % 6), np.hstack([TEXTS, ATTRIBUTES])
    model, twin = (trained(pool, pool[:4], [0, 1, 2, 9], vectors) for _ in range(2))
    assert_identical(model.tensors, twin.tensors)
    scores = model.scores(pool)
    write_model(Folder.at(tmp_path), "names", model)
    np.testing.assert_array_equal(read_model(Folder.at(tmp_path)).scores(pool), scores)
    np.testing.assert_allclose(model.scores(pool[3:4]), scores[3:4], atol=1e-4)
    wider = model.with_classes(["new"], vectors[20:21])
    np.testing.assert_allclose(wider.scores(pool)[:, :-1], scores, atol=1e-4)
    assert wider.predict(unit(TEXTS + MEANS)[20:21]) == ["new"]


def test_a_data_set_without_words_is_refused():
    with pytest.raises(zslray.InputError, match="zslray label"):
        plan_run("names", digits(), {}, name="run", data="digit-sets")
