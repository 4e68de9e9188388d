"""`names` on made-up vectors: tight classes, and words that point at them only roughly."""

import numpy as np
import pytest
import torch

import zslray
from tests.methods.tasks import assert_identical, digits
from zslray.calibration.examples import UNCHECKED
from zslray.calibration.fitting import finished_model
from zslray.data.dataset import Source
from zslray.experiment.model_files import read_model, write_model
from zslray.experiment.planning import plan_run
from zslray.experiment.protocol import build_problem
from zslray.labelling.names.config import NamesConfig
from zslray.labelling.names.trainer import Names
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


def trained(pool, examples=(), labels=(), vectors=TEXTS, names=None, notes=None, **settings):
    count = len(pool)
    dataset = zslray.Dataset(
        class_names=names or tuple(map(str, range(len(vectors)))),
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
    model, said, _ = finished_model(trainer)
    (notes if notes is not None else []).extend(said)
    return model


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


def test_the_pool_adds_no_confidence_to_the_words():
    pool = draw(np.repeat(np.arange(6), 20))
    words, chances = (trained(pool, iterations=n).probabilities(pool) for n in (0, 8))
    same = words.argmax(1) == chances.argmax(1)
    np.testing.assert_allclose(chances[same], words[same], atol=1e-3)
    assert (~same).sum() > 10
    assert chances[~same].max() < 0.501


def test_words_that_hardly_tell_two_classes_apart_are_named():
    labels, vectors, alike, apart = np.repeat([0, 1], 10), MEANS[:4].copy(), [], []
    trained(draw(labels), vectors=vectors, notes=apart)
    vectors[:2] = unit(MEANS[:2] + 30 * MEANS[:2].sum(0))
    model = trained(draw(labels), vectors=vectors, notes=alike)
    assert np.median(model.probabilities(draw(labels)).max(1)) < 0.7
    assert "hardly tell '0' from '1'" in alike[0]
    assert apart == alike[1:] == [UNCHECKED]


@pytest.mark.parametrize("afterwards", [False, True], ids=["label", "predict"])
def test_examples_overrule_wrong_words_and_calibrate(afterwards):
    labels, wrong = np.arange(400) % 8, np.roll(MEANS[:8], 1, 0)
    pool, notes = draw(labels), []
    if afterwards:
        model = trained(pool, vectors=wrong).with_examples(pool[:80], labels[:80])
    else:
        model = trained(pool, pool[:80], labels[:80], wrong, notes=notes)
    chances = model.probabilities(pool[80:])
    assert accuracy(model, pool[80:], labels[80:]) > 0.85
    assert chances.max(1).mean() == pytest.approx(accuracy(model, pool[80:], labels[80:]), abs=0.08)
    assert model.calibration.checked
    assert not notes


def test_corrections_alone_make_no_other_sample_less_sure():
    labels = np.arange(900) % CLASSES
    pool = draw(labels)
    before = trained(pool)
    wrong = np.flatnonzero(before.scores(pool).argmax(1) != labels)[:30]
    after, others = trained(pool, pool[wrong], labels[wrong]), np.delete(pool, wrong, 0)
    sure = [model.probabilities(others).max(1).mean() for model in (before, after)]
    assert sure[1] > sure[0] - 0.03


@pytest.mark.parametrize("afterwards", [False, True], ids=["label", "predict"])
def test_a_persons_label_is_final_and_none_is_one(afterwards):
    strangers = unit(draw([20] * 20) - 0.5 * MEANS[:4].mean(0))
    pool = np.vstack([strangers, -MEANS[:1], draw(np.repeat(np.arange(4), 30))])
    rows, names = [*range(8), 20, 21], ("0", "1", "2", "3", "(none)")
    given = [4] * 8 + [1, 2]
    if afterwards:
        model = trained(pool, vectors=MEANS[:4]).with_examples(pool[rows], np.array(names)[given])
    else:
        model = trained(pool, pool[rows], given, MEANS[:5], names)
    # As if encoded again, in another batch.
    again = unit(pool + np.random.default_rng(0).normal(0, 1e-3, pool.shape))
    table = zslray.predict(model, again, reject=0.3)
    assert table["class"][rows].tolist() == [names[label] for label in given]
    assert table["probability"][rows].tolist() == [1] * 10
    chosen = np.array(model.predict(pool))
    assert (chosen[8:20] == "(none)").mean() > 0.7
    assert (chosen[22:] == "(none)").mean() < 0.05


@pytest.mark.parametrize(("size", "warned"), [(12, True), (120, False)])
def test_a_folder_too_small_to_reject_from_gets_a_warning(size, warned, caplog):
    pool = draw(np.arange(size) % 4)
    zslray.predict(trained(pool), pool, reject=0.05)
    assert ("with the 12 that the run learnt from" in caplog.text) == warned


@pytest.mark.parametrize("size", [0, 40])
def test_counts_say_when_nothing_has_checked_them(size, caplog):
    labels = np.arange(120) % 4
    zslray.count(trained(draw(labels), draw(labels[:size], 2), labels[:size]))
    assert (UNCHECKED in caplog.text) == (not size)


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


@pytest.mark.parametrize("limit", ["MOST_SCORES", "BATCH_ROWS", "BLOCK"])
def test_training_in_pieces_equals_training_at_once(limit, monkeypatch):
    pool = draw(labels := np.arange(90) % 6)
    expected = trained(pool, pool[:4], labels[:4], components=8).scores(pool)
    monkeypatch.setattr(f"zslray.labelling.names.trainer.{limit}", 7)
    found = trained(pool, pool[:4], labels[:4], components=8).scores(pool)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_data_set_without_words_is_refused():
    with pytest.raises(zslray.InputError, match="zslray label"):
        plan_run("names", digits(), {}, name="run", data="digit-sets")
