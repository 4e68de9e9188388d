"""Labelled examples: given to a trained model, and to a run as shots."""

import dataclasses
from functools import cache, partial

import numpy as np
import pytest

import zslray
from tests.finished_runs import finished_run
from tests.methods.tasks import clusters, digits, make_trainer, metrics, train
from zslray.calibration.fitting import finished_model
from zslray.data.store import open_dataset, save_dataset
from zslray.errors import InputError
from zslray.experiment.model_files import read_model, write_model
from zslray.storage import Folder

on_clusters = partial(make_trainer, dataset=clusters())


@cache
def taught():
    """eszsl's model, and the names and features of three examples a class and of other samples."""
    trainer, _ = on_clusters("eszsl", {"margin": 0})
    _, problem = on_clusters("eszsl", {"shots": 3})
    names, task = np.array(problem.task.schema.classes), problem.task
    examples = task.examples[:], names[task.example_labels]
    unseen = problem.held_out_labels >= task.schema.seen_count
    others = problem.held_out[:][unseen], names[problem.held_out_labels[unseen]]
    return finished_model(train(trainer))[0], examples, others


def right(model, features, names, among="all"):
    return np.mean(model.predict(features, among) == names)


def test_examples_help_and_leave_the_first_model_alone():
    model, examples, others = taught()
    before = right(model, *others)
    assert right(model.with_examples(*examples), *others) > before + 0.1
    assert right(model, *others) == before


def test_examples_add_up_favour_only_their_classes_and_are_stored(tmp_path):
    model, (features, names), (others, _) = taught()
    one = names == names[0]
    first = model.with_examples(features[one], names[one])
    before, after = (np.array(each.predict(others)) for each in (model, first))
    assert names[0] in after[before != after]
    assert np.mean((before != after) & (after != names[0])) < 0.03

    write_model(Folder.at(tmp_path), "eszsl", first)
    both = read_model(Folder.at(tmp_path)).with_examples(features[~one], names[~one])
    expected = model.with_examples(features, names).scores(others)
    np.testing.assert_allclose(both.scores(others), expected, atol=1e-3)
    np.testing.assert_allclose(both.scores(others[:1]), expected[:1], atol=1e-3)


def test_examples_alone_make_a_new_class():
    model, _, (others, names) = taught()
    random = np.random.default_rng(0)
    strange = others[0] * random.permutation(np.linspace(-1, 1, others.shape[1]))
    samples = strange + 0.3 * strange.std() * random.normal(size=(20, len(strange)))
    wider = model.with_examples(samples[:2], ["New_one", "new one"])
    assert wider.classes("unseen") == (*model.classes("unseen"), "New_one")
    assert set(wider.predict(samples[2:])) == {"New_one"}
    assert right(wider, others, names, "unseen") > right(model, others, names, "unseen") - 0.05
    assert wider.with_classes(["later"], np.eye(8)[:1]).predict(samples[2:3]) == ["New_one"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["a"], "one label for each"), ("ab", "one label for each"), (["a", None], "Row 1")],
)
def test_mistaken_labels_are_refused(labels, message):
    model, (features, _), _ = taught()
    with pytest.raises(InputError, match=message):
        model.with_examples(features[:2], labels)


def test_shots_are_neither_scored_nor_in_the_pool():
    whole, problem = (on_clusters("prototypes", {"shots": shots})[1] for shots in (0, 2))
    given = np.setdiff1d(whole.held_out_rows, problem.held_out_rows)
    np.testing.assert_array_equal(problem.task.examples[:], clusters().pooled[given])
    assert np.bincount(problem.task.example_labels).tolist() == [0] * 30 + [2] * 12
    assert len(problem.task.pool) == len(whole.task.pool) - 24
    greedy = on_clusters("prototypes", {"shots": 10_000})[1]
    assert np.bincount(greedy.held_out_labels)[30:].tolist() == [1] * 12


@pytest.mark.parametrize(("data", "gain"), [(clusters, 10), (digits, -1.5)])
def test_shots_count_as_far_as_class_vectors_leave_doubt(data, gain):
    scores = []
    for shots in (0, 3):
        trainer, problem = on_clusters(
            "prototypes", {"shots": shots, "pool": "none"}, dataset=data()
        )
        scores.append(metrics(train(trainer), problem)["zsl"])
    assert scores[1] > scores[0] + gain


def test_a_stored_data_sets_examples_reach_the_stored_model(workspace):
    data = clusters()
    tested = data.splits["test_unseen"]
    splits = data.splits | {"test_unseen": np.delete(tested, np.s_[::10])}
    save_dataset(workspace, "few", dataclasses.replace(data, splits=splits, examples=tested[::10]))
    np.testing.assert_array_equal(open_dataset(workspace, "few").examples, tested[::10])
    finished_run(workspace, data="few")
    model, _, others = taught()
    assert right(zslray.load_model("eszsl"), *others) > right(model, *others) + 0.1
