from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import torch

from tests.methods.tasks import ThreadWorkers


def test_a_parameter_gets_the_mean_gradient_if_any_workers_batch_reached_it():
    shared = [None, None], Barrier(2)

    def gradients(rank):
        both, first, neither = (torch.zeros(2, 3).T.requires_grad_() for _ in range(3))
        (both if rank else 3 * both + first).mul(torch.arange(2.0)).sum().backward()
        ThreadWorkers(rank, *shared).average_gradients([both, first, neither])
        assert both.grad.stride() == both.stride()
        return both.grad.tolist(), first.grad.tolist(), neither.grad

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(gradients, range(2))) == [([[0, 2]] * 3, [[0, 0.5]] * 3, None)] * 2
