from dataclasses import replace

import numpy as np
import pytest

from zslray import InputError
from zslray.data.dataset import Skew, Source


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"splits": {"train": [0, 1, 2], "test_seen": [2]}}, "3 is in both train and test_seen"),
        ({"splits": {"train": [0, 1, 1]}}, "listed twice"),
        ({"splits": {"train": [0, 8]}}, "out of the range"),
        ({"splits": {"train": [0, 1, 4]}}, "'Blue_Jay' is among the unseen"),
        ({"splits": {"train": [0, 1], "test_unseen": [2]}}, "'ant' is seen, yet has samples"),
        ({"splits": {"train": [0]}}, "'bee' is seen, yet has no training"),
        ({"splits": {"train": [0, 1, 6]}}, "without labels"),
        ({"validation_classes": [2]}, "must be seen"),
        ({"class_names": ("a", "a", "b", "c")}, "2 classes are named 'a'"),
        ({"pooled": np.zeros((7, 5))}, r"needs the shape \(8, d\)"),
        ({"pooled": None, "regions": None}, "needs pooled"),
    ],
)
def test_a_broken_invariant_is_refused(small, change, message):
    with pytest.raises(InputError, match=message):
        replace(small, **change)


def test_the_fingerprint_sees_every_part_that_decides_a_result(small, monkeypatch):
    monkeypatch.setattr("zslray.data.dataset.CHUNK_NUMBERS", 7)
    changes = [
        {},
        {"labels": np.array([0, 1, 1, 0, 2, 3, -1, 3])},
        {"splits": small.splits | {"test_unseen": [4, 5, 7]}},
        {"validation_classes": [0]},
        {"class_names": ("ant", "bee", "jay", "NA")},
        {"skew": Skew(2.0, 0)},
        {"source": Source(backbone="other")},
    ]
    for name, array in small.arrays.items():
        changes.append({name: array.copy()})
        changes[-1][name].flat[-1] += 1
    assert len({replace(small, **change).fingerprint for change in changes}) == len(changes)


def test_the_fingerprint_ignores_paths_spelling_and_memory_order(small):
    same = replace(
        small,
        image_paths=None,
        origin={"reader": "other"},
        class_names=("Ant", "bee", "blue jay", "NA"),
        pooled=np.asfortranarray(small.pooled),
    )
    assert same.fingerprint == small.fingerprint
