import pytest
import torch

from zslray.methods import products
from zslray.methods.products import LARGE, linear


@pytest.mark.parametrize("operator", [products.ONEDNN, None], ids=["oneDNN", "public"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(0, 512), (7, 512), (3, 5, 512)])
def test_a_large_product_equals_pytorchs(shape, transposed, operator, monkeypatch):
    monkeypatch.setattr(products, "ONEDNN", operator)
    random = torch.Generator().manual_seed(0)
    weight = torch.randn(LARGE // 512, 512, generator=random)
    weight = weight.T.contiguous().T if transposed else weight
    inputs, bias = torch.randn(shape, generator=random), torch.randn(len(weight), generator=random)
    expected = inputs @ weight.T + bias
    torch.testing.assert_close(linear(inputs, weight, bias), expected, atol=1e-3, rtol=1e-4)


def test_a_large_product_has_a_gradient():
    inputs, weight = torch.ones(2, 512, requires_grad=True), torch.ones(LARGE // 512, 512)
    linear(inputs, weight).sum().backward()
    assert (inputs.grad == len(weight)).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_axis_of_a_single_faint_sample_is_found(seed):
    torch.manual_seed(seed)
    sample = 1e-4 * torch.randn(1, 384)
    sample[:, torch.rand(384) < seed % 2 / 2] = 0
    axis = products.eigen(sample.T @ sample)[1][:, -1]
    assert torch.cosine_similarity(axis, 1e4 * sample).abs().item() == pytest.approx(1)
