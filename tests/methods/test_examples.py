import torch
from torch.nn.functional import normalize

from zslray.methods.examples import _basis, _fit, _fitted


def test_the_steps_on_logits_are_those_on_weights():
    random = torch.Generator().manual_seed(0)
    centres, labels = normalize(torch.randn(40, 5, generator=random)), torch.arange(40) % 6
    basis = 16 * _basis(centres, centres, torch.tensor(2.5))[0]
    counted = (torch.rand(3, 40, 1, generator=random) < 0.8).float()
    problem = torch.randn(2, 3, 40, 6, generator=random), basis, labels, counted
    torch.testing.assert_close(_fitted(*problem), basis @ _fit(*problem), atol=1e-2, rtol=0)
