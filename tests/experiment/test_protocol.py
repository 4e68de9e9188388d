import dataclasses

import numpy as np
import pytest

from tests.methods.tasks import digits, with_redrawn_test_labels
from zslray.data.dataset import UNLABELLED, Skew
from zslray.errors import InputError
from zslray.experiment.protocol import build_problem, validation_classes
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.readers.samples.arrays import make_dataset


def numbered(**changes):
    """digit-sets, with each sample's row as its only feature."""
    rows = np.arange(len(digits().labels), dtype=np.float32)[:, None]
    return dataclasses.replace(digits(), pooled=rows, **changes)


def build(dataset, fold=None, shares=None, seed=0, **settings):
    return build_problem(dataset, "pooled", PrototypesConfig(**settings), seed, fold, shares)


def rows(samples):
    return samples[:][:, 0].astype(int)


def with_own_pool():
    splits, labels = dict(digits().splits), digits().labels.copy()
    splits["unlabelled"], splits["test_unseen"] = splits["test_unseen"], splits["unlabelled"]
    labels[splits["unlabelled"]] = UNLABELLED
    return numbered(splits=splits, labels=labels)


@pytest.mark.parametrize(
    ("pool", "splits"),
    [
        ("auto", ["test_seen", "test_unseen"]),
        ("mixed", ["test_seen", "test_unseen"]),
        ("unseen", ["test_unseen"]),
        ("none", []),
    ],
)
def test_the_pool_holds_the_named_samples(pool, splits):
    task = build(numbered(), pool=pool).task
    assert set(rows(task.pool)) == {row for split in splits for row in digits().splits[split]}
    assert task.prior is None


def test_without_seen_test_samples_the_pool_is_of_unseen_classes():
    splits = {name: rows for name, rows in digits().splits.items() if name != "test_seen"}
    assert build(numbered(splits=splits)).task.pool_kind == "unseen"


def test_the_pool_is_shuffled_by_the_seed():
    first, again, other = (rows(build(numbered(), seed=seed).task.pool) for seed in (0, 0, 1))
    assert list(first) == list(again) != list(other)
    assert list(first) != sorted(first)


@pytest.mark.parametrize("pool", ["unseen", "mixed"])
@pytest.mark.parametrize("fold", [0, 1, 9])
def test_validation_touches_no_test_sample_and_no_real_unseen_class(pool, fold):
    dataset = numbered(skew=None)
    problem = build(dataset, fold, pool=pool)
    task, names = problem.task, np.array(dataset.class_names)
    assert set(task.schema.classes) == set(names[dataset.seen_classes])
    assert set(task.schema.classes[task.schema.unseen]) == set(
        names[validation_classes(dataset, fold)]
    )
    assert sorted([*rows(task.train), *rows(problem.held_out)]) == list(dataset.splits["train"])
    assert set(rows(task.pool)) <= set(rows(problem.held_out))
    assert task.labels.max() < task.schema.seen_count
    held_seen = (problem.held_out_labels < task.schema.seen_count).sum()
    assert held_seen / (held_seen + len(task.train)) == pytest.approx(0.2, abs=0.02)
    expected = names[dataset.labels[rows(problem.held_out)]]
    assert list(np.array(task.schema.classes)[problem.held_out_labels]) == list(expected)


def test_test_labels_change_nothing_in_validation():
    one, other = (
        build(d, 0, prior="oracle") for d in (numbered(), with_redrawn_test_labels(numbered()))
    )
    np.testing.assert_array_equal(one.task.prior, other.task.prior)
    np.testing.assert_array_equal(rows(one.task.pool), rows(other.task.pool))


def test_the_first_fold_is_the_data_sets_and_folds_do_not_overlap():
    dataset = numbered()
    folds = [validation_classes(dataset, fold) for fold in range(3)]
    np.testing.assert_array_equal(folds[0], dataset.validation_classes)
    assert len(np.unique(folds)) == 3 * len(folds[0])


def test_missing_validation_classes_are_drawn_from_the_seen_ones():
    drawn = validation_classes(numbered(validation_classes=np.array([], int)), 0)
    assert len(drawn) == 13
    assert set(drawn) < set(digits().seen_classes)


def test_a_skewed_data_sets_validation_pool_is_skewed_alike():
    shares = build(numbered(skew=Skew(10, 0)), 0, pool="unseen").true_prior
    assert shares.max() / shares.min() == pytest.approx(10, rel=0.1)


def test_a_prior_file_serves_the_final_run_and_validation_gets_equal_shares():
    names = [digits().class_names[label] for label in digits().unseen_classes]
    shares = dict(zip(names[::-1], np.arange(1, 21) / 210, strict=True))
    for pool in ("unseen", "mixed"):
        prior = build(numbered(), None, shares, prior="f", pool=pool).task.prior
        np.testing.assert_allclose(prior, np.arange(20, 0, -1) / 210)
    validation = build(numbered(skew=Skew(10, 0)), 0, shares, prior="f")
    assert np.ptp(validation.task.prior) == 0 < np.ptp(validation.true_prior)


def test_a_users_own_pool_counts_as_mixed_and_has_no_oracle():
    problem = build(with_own_pool())
    assert (problem.task.pool_kind, problem.true_prior) == ("mixed", None)
    assert set(rows(problem.task.pool)) == set(digits().splits["test_unseen"])
    assert build(with_own_pool(), pool="unseen").task.pool_kind == "unseen"
    with pytest.raises(InputError, match="needs the pool's labels"):
        build(with_own_pool(), prior="oracle")


def test_a_fold_standardises_a_table_without_its_validation_classes():
    labels = np.arange(7).repeat(10)
    rows = np.random.default_rng(0).normal(size=(70, 3)) + labels[:, None] * [5, 0, -2]
    dataset = make_dataset(rows, labels, np.eye(7), unseen=[0])
    problem = build_problem(dataset, "pooled", PrototypesConfig(), 0, fold=0)
    own = rows[problem.train_rows]
    expected = (rows[problem.held_out_rows] - own.mean(0)) / own.std(0)
    np.testing.assert_allclose(problem.held_out[:], expected, atol=1e-5)
    served = problem.task.schema.source.prepare(rows[problem.held_out_rows])
    np.testing.assert_allclose(served, expected, atol=1e-5)
