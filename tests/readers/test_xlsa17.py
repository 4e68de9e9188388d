import numpy as np
import pytest
from scipy.io import loadmat, savemat

from tests.benchmark_files import benchmark, save_version_7_3, write_benchmark
from zslray import InputError
from zslray.experiment.protocol import validation_classes
from zslray.readers.benchmarks.xlsa17 import read_xlsa17

SAMPLES, SPLITS = benchmark()


@pytest.mark.parametrize("save", [savemat, save_version_7_3])
def test_either_matlab_version_is_read(tmp_path, save):
    (tmp_path / "names.txt").write_text("\ufeff1 has wings\r\n2 swims\r\n3 4 legs\r\n\r\n")
    data = read_xlsa17(write_benchmark(tmp_path, save), attribute_names="names.txt")
    np.testing.assert_allclose(data.pooled, SAMPLES["features"].T, rtol=1e-6)
    np.testing.assert_allclose(data.class_vectors, SPLITS["att"].T, rtol=1e-6)
    assert data.class_names == ("ant", "bee", "cat", "dog", "émeu", "fox")
    assert data.attribute_names == ("has wings", "swims", "4 legs")
    assert data.image_paths[23] == "/makers/images/23.jpg"
    assert data.splits["test_seen"].tolist() == [3, 7, 11, 15]
    assert (data.unseen_classes.tolist(), data.validation_classes.tolist()) == ([4, 5], [2, 3])


def test_overlapping_validation_indices_are_mended(tmp_path, caplog):
    clean = read_xlsa17(write_benchmark(tmp_path))
    assert not caplog.text
    write_benchmark(tmp_path, train_loc=np.arange(1, 9), val_loc=np.arange(9, 17))
    assert read_xlsa17(tmp_path).fingerprint == clean.fingerprint
    assert "overlap the test set in 4 samples" in caplog.text


def test_missing_validation_classes_are_drawn(tmp_path, caplog):
    data = read_xlsa17(write_benchmark(tmp_path, train_loc=None, val_loc=None))
    assert "drawn by seed" in caplog.text
    assert len(np.intersect1d(validation_classes(data, 0), data.seen_classes)) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test_seen_loc": None}, r"att_splits.mat lacks the key 'test_seen_loc'"),
        ({"labels": None}, r"res101.mat lacks the key 'labels'"),
        ({"test_seen_loc": [4, 25]}, "'test_seen_loc' holds 25, which is out of range"),
        ({"trainval_loc": SPLITS["trainval_loc"] - 1}, "holds 0, which is out of range"),
        ({"val_loc": [9.5]}, "holds 9.5"),
        ({"labels": SAMPLES["labels"] + 1}, "'labels' holds 7"),
        ({"features": SAMPLES["features"] * [*[1] * 23, np.nan]}, "not finite: number 24"),
        ({"features": SAMPLES["features"] * 1e300}, "not finite"),
        ({"features": SAMPLES["features"].T}, "dimensions × samples"),
        ({"features": "text"}, "must be a matrix of numbers"),
        ({"att": SPLITS["att"].T}, "attributes × classes"),
        ({"test_seen_loc": [8], "test_unseen_loc": [4, 17, 21]}, "'ant' is among the unseen"),
        ({"test_seen_loc": [1, 4]}, "Sample 1 is in both train and test_seen"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_xlsa17(write_benchmark(tmp_path, **changes))


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 20, None])
def test_a_file_that_is_no_mat_is_refused(tmp_path, content):
    file = write_benchmark(tmp_path) / "res101.mat"
    file.write_bytes(file.read_bytes()[:300] if content is None else content)
    with pytest.raises(InputError, match=r"res101.mat isn't a MATLAB .mat file"):
        read_xlsa17(tmp_path)


def test_a_missing_file_brings_up_the_ones_there_are(tmp_path):
    with pytest.raises(InputError, match=r"no res10.mat.*--features.*'res101'"):
        read_xlsa17(write_benchmark(tmp_path), "res10")


@pytest.mark.parametrize(("semantics", "width"), [("att", 312), ("sent", 1024)])
def test_cub(shared_data, semantics, width):
    data = read_xlsa17(shared_data / "CUB", "dinov2s", semantics)
    assert [len(rows) for rows in data.splits.values()] == [7057, 1764, 2967, 0]
    assert (data.class_vectors.shape, len(data.validation_classes)) == ((200, width), 50)
    unseen = (shared_data / "CUB" / "testclasses.txt").read_text().split()
    assert {data.class_names[label] for label in data.unseen_classes} == set(unseen)


@pytest.mark.parametrize(
    ("semantics", "validation"),
    [
        ("att", 13),
        ("binaryAtt", 13),
        ("att_splits_overlapping", 13),
        ("att_splits_no_validation", 0),
    ],
)
def test_awa2_in_each_form_that_circulates(shared_data, tmp_path, semantics, validation):
    for file in (shared_data / "xlsa17" / "AWA2").glob("*.mat"):
        (tmp_path / file.name).symlink_to(file)
    labels = loadmat(tmp_path / "labels.mat")["labels"]
    savemat(tmp_path / "res101.mat", {"labels": labels, "features": np.ones((2, len(labels)))})
    data = read_xlsa17(tmp_path, semantics=semantics)
    assert [len(rows) for rows in data.splits.values()] == [23527, 5882, 7913, 0]
    assert (len(data.unseen_classes), len(data.validation_classes)) == (10, validation)
