import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from zslray.experiment.bench.plain import plain_pursuit
from zslray.methods.composition.pursuit import matching_pursuit


@st.composite
def problems(draw, awkward):
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    count, width = draw(st.integers(1, 9)), draw(st.integers(2, 8))
    shift = draw(st.sampled_from([0, 1]))
    targets, vectors = (random.normal(shift, size=(rows, width)) for rows in (4, count))
    if awkward:
        vectors = vectors[random.integers(count, size=count)] * (random.random((count, 1)) > 0.2)
        targets[0], targets[1] = 0, vectors[0]
    return targets, vectors, draw(st.integers(1, 12))


quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@quick
@given(problems(awkward=False))
def test_it_equals_the_plain_loop(problem):
    targets, vectors, k = problem
    chosen, weights = matching_pursuit(targets, vectors, k)
    for row, target in enumerate(targets):
        picked, expected = plain_pursuit(torch.tensor(target), torch.tensor(vectors), k)
        assert chosen[row].nonzero()[:, 0].tolist() == sorted(picked)
        torch.testing.assert_close(weights[row, picked], expected, rtol=1e-4, atol=1e-5)


@quick
@given(problems(awkward=True))
def test_duplicates_zeros_and_a_large_k_are_safe(problem):
    targets, vectors, k = problem
    chosen, weights = matching_pursuit(targets, vectors, k)
    assert weights.isfinite().all()
    assert (weights >= 0).all()
    assert (weights[~chosen] == 0).all()
    for row in chosen.numpy():
        assert 1 <= row.sum() <= k
        assert len(np.unique(vectors[row], axis=0)) == row.sum()


def test_an_opposite_is_not_picked_for_its_large_correlation():
    chosen, weights = matching_pursuit([[1.0, 0]], [[-1.0, 0], [1, 1]], 1)
    assert chosen.tolist() == [[False, True]]
    assert weights.tolist() == [[0, pytest.approx(0.5)]]


def test_it_stops_when_nothing_is_left_to_explain():
    chosen, weights = matching_pursuit([[2.0, 3, 0]], np.eye(3), 3)
    assert chosen.tolist() == [[True, True, False]]
    assert weights.tolist() == [[2, 3, 0]]


def test_one_vector_is_picked_even_if_none_correlates():
    chosen, weights = matching_pursuit([[1.0, 0]], [[-1.0, 0], [-1, 1]], 2)
    assert chosen.tolist() == [[False, True]]
    assert weights.tolist() == [[0, 0]]
