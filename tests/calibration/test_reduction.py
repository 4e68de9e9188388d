import numpy as np
import pytest
import torch

from zslray.calibration.class_space import reduced
from zslray.methods.task import Samples


@pytest.mark.parametrize("shape", [(6,), (4, 6)])
@pytest.mark.parametrize("components", [0, 3])
@pytest.mark.parametrize("count", [0, 1, 23])
def test_reducing_in_chunks_equals_reducing_at_once(shape, components, count, monkeypatch):
    random = np.random.default_rng(0)
    features = random.normal(size=(30, *shape)).astype(np.float16)
    rows, reduction = random.permutation(30)[:count], torch.eye(6)[:, :components]
    expected = reduced(features[rows], reduction)
    assert expected.shape == (count, components + 1 if components else 6)
    torch.testing.assert_close(expected.norm(dim=1), torch.ones(count))
    monkeypatch.setattr("zslray.data.dataset.CHUNK_NUMBERS", 50)
    torch.testing.assert_close(reduced(Samples(features, rows), reduction), expected)
