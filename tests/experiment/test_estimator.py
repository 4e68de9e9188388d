import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import estimator_checks_generator

from zslray import InputError, ZeroShotClassifier

RANDOM = np.random.default_rng(0)
VECTORS = np.array([[n >> bit & 1 for bit in range(4)] for n in (1, 2, 4, 8, 3, 6, 12, 7, 5, 10)])
NAMES = np.array([*"jihgfedcba"], object)
TABLE = pd.DataFrame(VECTORS, NAMES, [*"wxyz"])
Y = np.arange(10).repeat(12)
X = VECTORS[Y] @ RANDOM.normal(size=(4, 8)) + RANDOM.normal(0, 0.05, (120, 8))
UNSEEN = Y >= 8
POOLED = np.where(UNSEEN, -1, Y)


@pytest.fixture(scope="module")
def fitted():
    return ZeroShotClassifier(VECTORS).fit(X, POOLED)


def test_it_names_classes_that_it_had_no_label_of(fitted, workspace):
    assert (fitted.classes_.tolist(), fitted.unseen_classes_.tolist()) == ([*range(10)], [8, 9])
    assert fitted.score(X, Y) > 0.95
    assert fitted.model_.schema.seen_count == 8
    assert list(workspace.home.iterdir()) == []


def test_names_give_what_rows_do(fitted):
    named = ZeroShotClassifier(TABLE).fit(X, np.where(UNSEEN, -1, NAMES[Y]))
    assert named.classes_.tolist() == sorted(NAMES)
    np.testing.assert_allclose(named.predict_proba(X)[:, ::-1], fitted.predict_proba(X))
    chances = named.set_params(among=["b", "j"]).predict_proba(X)
    assert np.flatnonzero(chances.any(0)).tolist() == [1, 9]
    assert set(named.set_params(among="unseen").predict(X)) == {"a", "b"}


@pytest.mark.parametrize(
    ("vectors", "first"), [(TABLE, 0), (TABLE.assign(class_id=range(1, 11)), 1)]
)
def test_numbers_are_the_classes_own_or_else_their_rows(vectors, first):
    model = ZeroShotClassifier(vectors, "eszsl", "unseen").fit(X[~UNSEEN], Y[~UNSEEN] + first)
    assert model.predict(X[UNSEEN]).tolist() == (Y[UNSEEN] + first).tolist()


def test_a_pipeline_takes_categories_and_gaps_and_is_validated_on_held_out_classes():
    frame = pd.DataFrame(X).add_prefix("f").assign(kind=np.where(VECTORS[Y, 0], "on", "off"))
    frame.loc[::17, "f0"] = np.nan
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=SimpleImputer())
    pipeline = make_pipeline(columns, ZeroShotClassifier(TABLE, "eszsl", "unseen"))
    predicted = cross_val_predict(pipeline, frame, NAMES[Y], groups=Y, cv=GroupKFold(3))
    assert (predicted == NAMES[Y]).mean() > 0.6


def test_an_attention_method_takes_regions():
    regions = np.stack([X, X[:, ::-1]], 1)
    model = ZeroShotClassifier(VECTORS, "dazle", recipe="tiny").fit(regions, POOLED)
    np.testing.assert_allclose(model.predict_proba(regions).sum(1), 1)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, Y + 1, r"y\[108\]: '10' has no row"),
        ({"among": "unseen"}, Y, "leaves no class"),
        ({"among": [3, 12]}, POOLED, "class '12'"),
        ({"settings": {"rige": 1}}, POOLED, "'ridge'"),
        ({"recipe": "tini"}, POOLED, "'tiny'"),
    ],
)
def test_a_mistake_is_named(fitted, options, y, message):
    with pytest.raises(InputError, match=message):
        clone(fitted).set_params(**options).fit(X, y)


class WithAnyLabels(ZeroShotClassifier):
    """The checks make up their own labels, so each of those is given a vector."""

    def fit(self, X, y):
        labels = pd.Series(np.ravel(np.asarray([] if y is None else y, object))).unique()
        given = self.class_vectors
        self.class_vectors = dict(zip(labels, np.eye(len(labels)), strict=True))
        try:
            return super().fit(X, y)
        finally:
            self.class_vectors = given


CHECKS = list(estimator_checks_generator(WithAnyLabels(None)))


@pytest.mark.slow
@pytest.mark.parametrize(("model", "check"), CHECKS, ids=[c.func.__name__ for _, c in CHECKS])
def test_scikit_learns_checks(model, check):
    check(clone(model))


@pytest.mark.slow
def test_it_needs_neither_ray_nor_mlflow():
    script = """
import sys
sys.modules.update(dict.fromkeys(["ray", "mlflow", "optuna"]))
from tests.experiment.test_estimator import POOLED, VECTORS, X, ZeroShotClassifier
ZeroShotClassifier(VECTORS).fit(X, POOLED).predict(X)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
