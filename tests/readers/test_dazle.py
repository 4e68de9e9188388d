import h5py
import numpy as np
import pytest

import zslray
from tests.benchmark_files import benchmark

MAPS = np.random.default_rng(0).random((24, 6, 2, 2), np.float32) * 1e5


def write_dazle(path, **changes):
    samples, splits = benchmark()
    content = {key: value.ravel() - 1 for key, value in splits.items() if key.endswith("_loc")}
    content["val_unseen_loc"] = content.pop("val_loc")
    content |= {"labels": samples["labels"].ravel() - 1, "att": splits["att"].T}
    with h5py.File(path, "w") as file:
        for key, value in (content | {"w2v_att": np.eye(3), "feature_map": MAPS} | changes).items():
            if value is not None:
                chunks = (5, 3, 1, 1) if key == "feature_map" else None
                file.create_dataset(key, data=value, compression="gzip", chunks=chunks)
    return path


def test_maps_become_unit_regions_row_by_row(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("zslray.data.dataset.CHUNK_NUMBERS", 50)
    assert (
        cli("data", "import", "dazle", write_dazle(tmp_path / "f.hdf5"), "--name", "d").status == 0
    )
    data = zslray.load_data("d")
    for sample, row, column in np.ndindex(24, 2, 2):
        region = MAPS[sample, :, row, column]
        stored = data.regions[sample, 2 * row + column]
        np.testing.assert_allclose(stored, region / np.linalg.norm(region), atol=1e-3)
    np.testing.assert_allclose(data.pooled, MAPS.mean((2, 3)), rtol=1e-5)
    assert (data.unseen_classes.tolist(), data.validation_classes.tolist()) == ([4, 5], [2, 3])
    np.testing.assert_equal(data.attribute_embeddings, np.eye(3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trainval_loc": None}, "lacks the key 'trainval_loc'"),
        ({"feature_map": MAPS[:20]}, "must be 24 samples"),
        (
            {"feature_map": np.where(MAPS[17, 0, 0, 0] == MAPS, np.nan, MAPS)},
            r"\[17\] is not finite",
        ),
        ({"test_seen_loc": [24]}, "out of range"),
        ({"w2v_att": np.eye(4)}, "attribute_embeddings needs the shape"),
    ],
)
def test_a_fault_is_named_and_leaves_nothing(tmp_path, workspace, changes, message):
    with pytest.raises(zslray.InputError, match=message):
        zslray.import_dazle(write_dazle(tmp_path / "f.hdf5", **changes), name="d")
    assert list(workspace.home.iterdir()) == []


def test_another_kind_of_file_is_refused(write):
    with pytest.raises(zslray.InputError, match="isn't an HDF5 file"):
        zslray.import_dazle(write("a,b"), name="d")
