import numpy as np
import pytest

from tests.tiny_backbones import tiny_text_encoder
from zslray.data.dataset import Dataset


@pytest.fixture
def small():
    """Two seen classes and two unseen, with one unlabelled sample and one in no split."""
    random = np.random.default_rng(0)
    return Dataset(
        class_names=("ant", "bee", "Blue_Jay", "NA"),
        class_vectors=random.random((4, 3), np.float32),
        attribute_names=("a", "b", "c"),
        attribute_embeddings=random.random((3, 2), np.float32),
        unseen_classes=np.array([2, 3]),
        validation_classes=np.array([1]),
        labels=np.array([0, 1, 0, 1, 2, 3, -1, 3]),
        splits={"train": [0, 1], "test_seen": [2, 3], "test_unseen": [4, 5], "unlabelled": [6]},
        pooled=random.random((8, 5), np.float32),
        regions=random.random((8, 4, 5)).astype(np.float16),
        image_paths=tuple(f"{number}.jpg" for number in range(8)),
    )


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return tiny_text_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write
