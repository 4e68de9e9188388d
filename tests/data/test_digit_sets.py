import numpy as np

from zslray.data.digit_sets import BLANK, digit_cells, digit_sets
from zslray.data.store import open_dataset


def test_the_content_never_changes(workspace):
    """Stored runs refer to it by this fingerprint, and every node builds its own."""
    assert open_dataset(workspace, "digit-sets").fingerprint == "8171ec03aa2a6253532c49a079fac41a"


def test_a_class_is_the_set_of_digits_in_the_cells():
    data, cells = digit_sets(), digit_cells()
    present = (cells[:, :, None] == np.arange(10)).sum(1)
    np.testing.assert_equal(present, data.class_vectors[data.labels])
    sizes = np.bincount(data.labels[data.splits["test_unseen"]])[data.unseen_classes]
    assert (len(data.seen_classes), len(sizes), sizes.max() / sizes.min()) == (40, 20, 10)


def test_test_images_are_new_and_cosine_tells_their_digits():
    data, cells = digit_sets(), digit_cells()
    parts = []
    for rows in (data.splits["train"], data.splits["test_unseen"]):
        filled = cells[rows] != BLANK
        parts.append((data.regions[rows][filled].astype(np.float32), cells[rows][filled]))
    (train, train_digits), (test, test_digits) = parts
    assert not set(map(bytes, train)) & set(map(bytes, test))
    np.testing.assert_allclose(np.linalg.norm(test, axis=1), 1, atol=1e-3)
    means = np.array([train[train_digits == digit].mean(0) for digit in range(10)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    assert ((test @ means.T).argmax(1) == test_digits).mean() > 0.8
