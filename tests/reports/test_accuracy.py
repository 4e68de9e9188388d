import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from zslray.reports.accuracy import accuracy_table, confusion_chart, confusion_table


def test_accuracy_is_by_class_and_zsl_is_for_unseen_classes_alone():
    labels, zsl, chosen = np.array([[0, 0, 2, 2, 2, 2], [2, 3, 2, 2, 2, 3], [0, 2, 2, 0, 0, 3]])
    table = accuracy_table(["a", "b", "c", "d"], 2, labels, zsl, chosen)
    assert table.fillna(-1).to_numpy().tolist() == [
        ["a", "seen", 2, -1, 50],
        ["c", "unseen", 4, 75, 25],
    ]


def test_confusions_are_the_matrix_without_its_zeros():
    labels, predicted = np.random.default_rng(0).integers(0, 9, (2, 100))
    table = confusion_table(range(9), labels, predicted)
    matrix = np.zeros((9, 9))
    matrix[table["class"], table["predicted"]] = table["share"]
    assert matrix == pytest.approx(confusion_matrix(labels, predicted, normalize="true"))
    assert table["samples"].sum() == 100
    assert table["samples"].min() > 0


def test_the_chart_leaves_out_classes_without_samples():
    names, labels, predicted = list("abcde"), np.array([1, 1, 3]), np.array([1, 0, 3])
    cells = confusion_chart(confusion_table(names, labels, predicted), names, "").axes[0]
    assert cells.images[0].get_array().tolist() == [[50, 50, 0], [0, 0, 100]]
    assert [text.get_text() for text in cells.get_xticklabels()] == list("abd")
