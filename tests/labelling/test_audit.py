import numpy as np
import pytest
import torch

from zslray.labelling import asking, audit
from zslray.methods.assignments import Assignments


def test_the_questions_are_those_of_a_plain_greedy_search():
    random = torch.Generator().manual_seed(0)
    white = torch.nn.functional.normalize(torch.randn(60, 4, generator=random))
    leads, answered = torch.rand(60, generator=random), torch.arange(60) < 5
    likeness = (asking.SHARPNESS * (white @ white.T - 1)).exp()[5:]
    doubts, chosen = 1 + asking.LEAST_DOUBT - leads[5:], list(range(5))
    for _ in range(12):
        rest = [row for row in range(60) if row not in chosen]
        chosen.append(max(rest, key=lambda row: doubts @ likeness[:, [*chosen, row]].amax(1)))
    assert asking.most_useful(white, leads, answered, 12) == chosen[5:]
    assert sorted(asking.most_useful(white, leads, answered, 100)) == list(range(5, 60))


def test_intervals_hold_where_a_model_is_too_sure_and_errs_in_clumps():
    random, held = np.random.default_rng(0), []
    for _ in range(40):
        given = random.integers(6, size=600)
        confusion = np.array([random.dirichlet(0.3 + 5 * row) for row in np.eye(6)])
        true = (random.random((600, 1)) > confusion[given].cumsum(1)).sum(1)
        logits = 5 * torch.eye(6)[given]
        checked = audit.Audit.of(Assignments.of([logits[:100]]), true[:100])
        counts = checked.counts(Assignments.of([logits[100:]]))
        sizes = np.bincount(true[100:], minlength=6)
        assert counts.count.sum() == 500
        held += list((counts.low <= sizes) & (sizes <= counts.high))
    assert np.mean(held) == pytest.approx(0.9, abs=0.06)
