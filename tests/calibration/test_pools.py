"""Pools with absent classes, and what a model then says of its own answers."""

import dataclasses
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.metrics import roc_auc_score
from torch.overrides import TorchFunctionMode

import zslray
from tests.methods.tasks import clusters, make_trainer, metrics, train
from zslray.calibration.counts import (
    USUAL_ERRORS,
    Tally,
    beta_binomial,
    count_classes,
    negative_binomial,
)
from zslray.calibration.fitting import finished_model
from zslray.calibration.scored_pool import ScoredPool, likeliest
from zslray.errors import InputError
from zslray.experiment.model_files import read_model, write_model
from zslray.experiment.planning import plan_run
from zslray.experiment.protocol import build_problem
from zslray.methods.assignments import Assignments
from zslray.methods.fitting import fit
from zslray.storage import Folder

FULL = {"iterations": 30, "pool": "unseen"}


@cache
def survey():
    """A calibrated model of a pool with 4 of the 12 classes, the pool, its names, and strangers."""
    data = clusters(present=4, strangers=6)
    model, notes, _ = finished_model(train(make_trainer("prototypes", FULL, dataset=data)[0]))
    assert not notes
    rows = data.splits["test_unseen"]
    names = np.array(data.class_names)[data.labels[rows]]
    return model, data.pooled[rows], names, data.pooled[data.labels < 0]


@pytest.mark.parametrize("present", [3, 12])
def test_the_pool_helps_however_many_classes_are_present(present):
    found = {}
    for pool in ("none", "unseen"):
        settings = FULL | {"pool": pool}
        trainer, problem = make_trainer("prototypes", settings, dataset=clusters(present))
        found[pool] = metrics(train(trainer), problem)["zsl"]
    assert found["unseen"] > found["none"] + 5


def test_a_mixed_pool_helps_where_the_unseen_classes_are_placed_badly():
    data = clusters()
    noise = 1.2 * np.random.default_rng(0).normal(size=data.class_vectors.shape)
    data = dataclasses.replace(data, class_vectors=data.class_vectors + noise.astype(np.float32))
    found = {}
    for pool in ("none", "mixed"):
        trainer, problem = make_trainer("prototypes", FULL | {"pool": pool}, dataset=data)
        found[pool] = metrics(train(trainer), problem)["zsl"]
    assert found["mixed"] > found["none"]
    assert trainer.prior()[30:].sum() == pytest.approx(problem.true_prior[30:].sum(), abs=0.07)


@pytest.mark.parametrize("prior", ["sparse", "cpe", "oracle"])
def test_a_generator_imitates_only_the_unseen_part_of_a_mixed_pool(prior):
    trainer, problem = make_trainer("bivaegan", {"prior": prior}, dataset=clusters())
    is_unseen = problem.held_out_labels >= 30
    unseen = set(map(bytes, problem.held_out[:][is_unseen]))
    kept = np.array([bytes(row) in unseen for row in trainer.pool.imitated[:]])
    assert kept.mean() > 0.9 and kept.sum() > 0.9 * len(unseen)
    shares = train(trainer).prior()
    assert shares.sum() == pytest.approx(1, abs=1e-5)
    assert shares[30:].sum() == pytest.approx(is_unseen.mean(), abs=0.07)


@pytest.mark.parametrize("method", ["prototypes", "bivaegan"])
@pytest.mark.parametrize("prior", ["uniform", "file"])
def test_shares_of_the_unseen_classes_leave_the_seen_ones_to_be_estimated(method, prior):
    trainer, _ = make_trainer(method, {"prior": "uniform"}, dataset=clusters())
    config = trainer.config.model_copy(update={"prior": prior})
    shares = {f"class {n}": 1.0 for n in range(30, 42)}
    problem = build_problem(clusters(), "pooled", config, 0, None, shares)
    found = fit(type(trainer), config, problem.task).prior().numpy()
    assert found[30:] == pytest.approx(problem.true_prior[30:], abs=0.01)


def test_a_generator_gives_absent_classes_little():
    trainer, _ = make_trainer("f-vaegan", {"pool": "unseen"}, dataset=clusters(present=3))
    assert trainer.prior().topk(4).values.sum() > 0.8


def test_a_tilt_is_a_bias_on_the_last_classes():
    logits = torch.randn(9, 5, generator=torch.manual_seed(0))
    slow = (logits + torch.tensor([0, 0, 0, 1.5, 1.5])).softmax(1).sum(0)
    torch.testing.assert_close(Assignments.of([logits]).tilted(3, torch.tensor(1.5)).counts(), slow)


def test_the_counts_distributions_are_scipys():
    k, (n, a, b) = np.arange(12)[:, None], np.random.default_rng(0).uniform(0.1, 9, (3, 20))
    np.testing.assert_allclose(beta_binomial(k, n // 1, a, b), stats.betabinom.pmf(k, n // 1, a, b))
    np.testing.assert_allclose(negative_binomial(k, a, b / 9), stats.nbinom.pmf(k, a, b / 9))


def test_the_papers_estimators_get_a_warning_of_absent_classes():
    trainer, _ = make_trainer("prototypes", {"prior": "cpe"}, dataset=clusters(present=2))
    assert "of the 12 unseen classes seem to be in the pool" in finished_model(train(trainer))[1][0]


def test_probabilities_change_no_choice_and_are_stored(tmp_path):
    model, pool, _, _ = survey()
    table = zslray.predict(model, pool, among="unseen")
    assert table["class"].tolist() == model.predict(pool, "unseen")
    write_model(Folder.at(tmp_path), "prototypes", model)
    alone = read_model(Folder.at(tmp_path)).probabilities(pool[:1], "unseen")
    np.testing.assert_allclose(alone, model.probabilities(pool, "unseen")[:1], atol=1e-4)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("prototypes", FULL | {"scale": 5}), ("eszsl", {}), ("bivaegan", {})],
    ids=["too unsure", "too sure", "without episodes of its own"],
)
def test_calibration_brings_confidence_to_the_accuracy(method, settings):
    trainer, problem = make_trainer(method, settings, dataset=clusters())
    train(trainer)
    unseen, gaps = problem.held_out_labels >= 30, []
    for calibrated in (False, True):
        model = finished_model(trainer, calibrated)[0]
        chances = model.probabilities(problem.held_out[:][unseen], "unseen")
        right = chances.argmax(1) + 30 == problem.held_out_labels[unseen]
        gaps.append(abs(chances.max(1).mean() - right.mean()))
    assert gaps[1] < 0.1 < 0.2 < gaps[0]


def test_calibration_widens_the_intervals_of_a_model_that_is_too_sure():
    trainer, problem = make_trainer(
        "prototypes", {"scale": 200, "iterations": 1}, dataset=clusters()
    )
    train(trainer)
    held = []
    for calibrated in (False, True):
        model = finished_model(trainer, calibrated)[0]
        table = zslray.count(model, problem.task.pool[:], among="unseen")
        held.append(((table["low"] <= 20) & (table["high"] >= 20)).mean())
    assert held[0] < 0.8 < held[1]


@pytest.mark.parametrize("again", [False, True], ids=["the pool", "a batch"])
def test_counts_add_up_and_their_intervals_hold(again):
    model, pool, names, _ = survey()
    table = zslray.count(model, pool if again else None, among="unseen").set_index("class")
    true = pd.Series(names).value_counts().reindex(table.index, fill_value=0)
    assert (len(table), table["count"].sum()) == (12, 80)
    assert table["count"].between(table["low"], table["high"]).all()
    assert true.between(table["low"], table["high"]).mean() > 0.8
    assert roc_auc_score(true > 0, table["present"]) > 0.9


def test_counts_of_parts_add_up_to_those_of_the_whole():
    model, pool, _, _ = survey()
    a, b, c = (ScoredPool.of(model, [p], "unseen", 0.1).sums() for p in np.split(pool, [1, 30]))
    whole = ScoredPool.of(model, [pool], "unseen", 0.1).counts()
    np.testing.assert_allclose((a + b + c).counts(), whole, atol=1e-4)


def test_equal_probabilities_are_ranked_as_a_stable_sort_ranks_them():
    chances = torch.randint(12, (200, 30), generator=torch.Generator().manual_seed(0)).double()
    ordered = chances.sort(dim=1, descending=True, stable=True)
    for kept in (1, 3, 40):
        values, classes = likeliest(chances, kept)
        assert values.equal(ordered.values[:, :kept])
        assert classes.equal(ordered.indices[:, :kept])


def test_intervals_are_those_of_a_slow_simulation():
    tallied = Tally(*np.array([[40.0, 0.0, 0.0], [8.0, 0.0, 0.0], [3.0, 5.0, 0.0]]))
    counts = count_classes(tallied, torch.tensor(USUAL_ERRORS))
    random, shape = np.random.default_rng(1), np.exp(-1) * np.sqrt(5)
    missed = random.poisson(random.gamma(shape, 5 / shape, 20_000))
    assert counts.count.tolist() == [35, 5, 0]
    assert counts.present[1:] == pytest.approx([np.mean(missed > 0), 0], abs=0.02)
    assert counts.high[1:] == pytest.approx([np.quantile(missed, 0.95), 0], abs=3)


def test_strangers_are_rejected():
    model, pool, _, strangers = survey()
    table = zslray.predict(model, np.vstack([pool, strangers]), among="unseen", top=2, reject=0.05)
    best, strange = table[table["rank"] == 1], np.arange(200) >= 80
    assert list(table) == ["sample", "rank", "class", "probability", "novelty"]
    assert roc_auc_score(strange, best["novelty"]) > 0.7
    assert (best["class"] == "(none)").tolist() == (best["novelty"] > 0.95).tolist()
    assert (best["class"][~strange] == "(none)").mean() < 0.15
    assert len(table) == 400 - (best["class"] == "(none)").sum()


def test_among_takes_a_list_of_classes():
    model, pool, _, _ = survey()
    listed = ["Class_31", "class 2"]
    assert model.classes(listed) == ("class 31", "class 2")
    np.testing.assert_array_equal(model.scores(pool, listed), model.scores(pool)[:, [31, 2]])
    table = zslray.predict(model, pool, among=listed)
    assert table["class"].tolist() == model.predict(pool, listed)
    assert table["probability"].min() >= 0.5
    assert zslray.count(model, pool, among=listed)["count"].sum() == len(pool)
    with pytest.raises(InputError, match="Did you mean 'class 31'"):
        model.predict(pool, ["clas 31"])


def test_added_classes_columns_are_matched_by_name():
    model, pool, _, _ = survey()
    frame = pd.DataFrame([np.arange(8.0)], columns=list("abcdefgh"))
    expected = model.with_classes(["new"], frame.to_numpy()).scores(pool)
    reversed_ = model.with_classes(["new"], frame.iloc[:, ::-1])
    np.testing.assert_array_equal(reversed_.scores(pool), expected)
    with pytest.raises(InputError, match="no column 'h'"):
        model.with_classes(["new"], frame.rename(columns={"h": "i"}))


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_prior_may_be_a_dict_or_a_series(kind):
    def plan(shares):
        settings = {"prior": kind(shares), "pool": "unseen"}
        return plan_run("prototypes", clusters(), settings, name="run", data="data")

    shares = {f"Class_{30 + n}": n for n in range(12)}
    spec = plan(shares)
    task = build_problem(clusters(), "pooled", spec.config, 0, None, spec.shares).task
    np.testing.assert_allclose(task.prior, np.arange(12) / 66)
    with pytest.raises(InputError, match="must be a number"):
        plan(shares | {"Class_30": "many"})


def test_assignments_are_the_softmax_where_few_classes_matter():
    logits, features = 9 * torch.randn(50, 40, generator=torch.manual_seed(0)), torch.randn(50, 3)
    assigned, dense = Assignments.of(logits.split(7)), logits.softmax(1)
    torch.testing.assert_close(assigned.counts(), dense.sum(0), atol=0.01, rtol=0)
    torch.testing.assert_close(assigned.sums(features), dense.T @ features, atol=0.01, rtol=0)


class Largest(TorchFunctionMode):
    size = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if isinstance(result, torch.Tensor) and not result.is_sparse:
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("prior", ["sparse", "counts"])
def test_nothing_is_classes_by_classes(prior):
    data, count = clusters(present=2), 3000
    more = np.random.default_rng(0).normal(size=(count - 42, 8)).astype(np.float32)
    many = dataclasses.replace(
        data,
        class_names=tuple(map(str, range(count))),
        class_vectors=np.vstack([data.class_vectors, more]),
        unseen_classes=np.arange(30, count),
    )
    trainer, _ = make_trainer("prototypes", {"prior": prior, "iterations": 1}, dataset=many)
    with Largest() as largest:
        finished_model(train(trainer), calibrated=prior == "sparse")
    assert largest.size < count**2
