import numpy as np
import pytest
import torch

from zslray.calibration.class_space import reduced, reduced_rows


@pytest.mark.parametrize("shape", [(6,), (4, 6)])
@pytest.mark.parametrize("components", [0, 3])
@pytest.mark.parametrize("count", [0, 1, 23])
def test_reducing_in_chunks_equals_reducing_at_once(shape, components, count, monkeypatch):
    monkeypatch.setattr("zslray.data.dataset.CHUNK_NUMBERS", 50)
    random = np.random.default_rng(0)
    features = random.normal(size=(30, *shape)).astype(np.float16)
    rows, reduction = random.permutation(30)[:count], torch.eye(6)[:, :components]
    expected = reduced(torch.tensor(features[rows]), reduction)
    torch.testing.assert_close(reduced_rows(features, rows, reduction), expected)
