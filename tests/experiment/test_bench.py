import torch

from zslray.experiment.bench.probes import Floor, PeakMemory
from zslray.experiment.bench.timing import Size, run_bench


def test_both_methods_are_timed_three_ways():
    size = Size(features=16, regions=4, attributes=6, seen=5, unseen=3, hidden=16)
    result = run_bench(torch.device("cpu"), "float32", 1, size)
    assert result.precision == "float32"
    for timing in (result.bivaegan, result.composition):
        assert min(timing.step, timing.plain, timing.floor, timing.step_gb, timing.plain_gb) > 0
        assert timing.speedup == timing.plain / timing.step


def test_the_floor_repeats_products_and_updates_of_the_state_alone():
    state, other, product = torch.zeros(2), torch.zeros(2), torch.empty(2, 2)
    with Floor([state]) as floor:
        state[:1].add_(1)
        other.add_(1)
        torch.mm(torch.ones(2, 3), torch.ones(3, 2), out=product)
    product.zero_()
    floor.replay()
    assert (state.tolist(), other.tolist(), product.sum()) == ([2, 0], [1, 1], 12)


def test_peak_memory_counts_only_tensors_alive_together():
    with PeakMemory() as memory:
        kept = torch.zeros(100)
        for _ in range(3):
            torch.zeros(1000).view(10, 100)
        kept.add_(1)
    assert memory.peak == 4 * 1100
