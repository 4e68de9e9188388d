import pytest

from zslray.errors import InputError
from zslray.runtime import placement
from zslray.runtime.placement import Resources, plan_resources

HEAD, GPU_NODE = (0, 0), (8, 1)


@pytest.mark.parametrize(
    ("nodes", "workers", "gpus", "runs", "expected"),
    [
        ([(2, 0)], 1, None, 1, Resources(2, 0, 1)),
        ([(2, 0)], 2, None, 1, Resources(1, 0, 1)),
        ([(2, 0)], 1, None, 9, Resources(1, 0, 2)),
        ([(16, 0), (4, 0)], 1, None, 1, Resources(4, 0, 5)),
        ([(2, 1)], 1, 0.25, 9, Resources(0.5, 0.25, 4)),
        ([(2, 1)], 1, 0.1, 9, Resources(0.2, 0.1, 10)),
        ([HEAD, GPU_NODE, GPU_NODE], 2, None, 1, Resources(4, 1, 1)),
        ([HEAD, GPU_NODE], 1, 0, 1, Resources(8, 0, 1)),
    ],
)
def test_the_cluster_is_shared_out(monkeypatch, nodes, workers, gpus, runs, expected):
    monkeypatch.setattr(placement, "_nodes", lambda: nodes)
    assert plan_resources(workers, gpus, runs=runs) == expected


@pytest.mark.parametrize(
    ("nodes", "workers", "gpus"), [([(2, 0)], 3, 0), ([(2, 0)], 1, 0.5), ([GPU_NODE], 2, 0.6)]
)
def test_too_much_is_refused(monkeypatch, nodes, workers, gpus):
    monkeypatch.setattr(placement, "_nodes", lambda: nodes)
    with pytest.raises(InputError, match="at most"):
        plan_resources(workers, gpus)
