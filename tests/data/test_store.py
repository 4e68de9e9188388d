import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np
import pytest

from zslray import InputError
from zslray.data.dataset import Skew
from zslray.data.store import (
    dataset_names,
    open_dataset,
    push_dataset,
    remove_dataset,
    save_dataset,
    scratch,
)
from zslray.storage import Workspace


@pytest.fixture
def driver(tmp_path):
    return Workspace(tmp_path / "driver", str(tmp_path / "shared"))


@pytest.fixture
def node(tmp_path):
    return Workspace(tmp_path / "node", str(tmp_path / "shared"))


def other(dataset):
    return replace(dataset, pooled=dataset.pooled + 1)


def test_every_field_survives_storage(workspace, small):
    small = replace(small, skew=Skew(3.0, 1), origin={"reader": "test"})
    save_dataset(workspace, "d", small)
    stored = open_dataset(workspace, "d")
    for field in fields(small):
        np.testing.assert_equal(getattr(stored, field.name), getattr(small, field.name))
    assert isinstance(stored.regions, np.memmap)
    assert stored.fingerprint == replace(stored).fingerprint == small.fingerprint


def test_writing_to_an_opened_array_leaves_the_file_alone(workspace, small):
    save_dataset(workspace, "d", small).pooled[:] = 0
    np.testing.assert_equal(open_dataset(workspace, "d").pooled, small.pooled)


def test_a_name_is_never_overwritten(workspace, small):
    for _ in range(2):
        save_dataset(workspace, "d", small)
    with pytest.raises(InputError, match="zslray data remove d"):
        save_dataset(workspace, "d", other(small))
    with pytest.raises(InputError, match="embedded"):
        save_dataset(workspace, "digit-sets", small)
    assert open_dataset(workspace, "d").fingerprint == small.fingerprint


def test_a_failed_save_leaves_nothing(workspace, small, monkeypatch):
    small.regions[5, 0, 0] = np.inf
    with pytest.raises(InputError, match="number 6 of 8"):
        save_dataset(workspace, "d", small)
    monkeypatch.setattr("pyarrow.parquet.write_table", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_dataset(workspace, "d", replace(small, regions=None))
    assert list(workspace.home.iterdir()) == []


def test_a_killed_imports_draft_is_swept_up_and_a_running_ones_is_not(workspace, small):
    with scratch(workspace) as running:
        (killed := workspace.home / ".draft-killed").mkdir()
        for draft in (killed, running.parent):
            os.utime(draft, (0, 0))
        save_dataset(workspace, "d", small)
        assert (killed.exists(), running.exists()) == (False, True)


def test_a_node_fetches_a_pushed_data_set_once(driver, node, small):
    save_dataset(driver, "d", small)
    with pytest.raises(InputError, match="no data set 'd'"):
        open_dataset(node, "d")
    push_dataset(driver, "d")
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(lambda _: open_dataset(node, "d", small.fingerprint), range(4)))
    assert len({dataset.pooled.filename for dataset in opened}) == 1
    assert opened[0].pooled.filename.is_relative_to(node.home)
    np.testing.assert_equal(opened[0].regions, small.regions)
    assert dataset_names(node) == ["d", "digit-sets"]


def test_a_fingerprint_is_never_answered_with_other_content(driver, node, small):
    for dataset in (small, other(small)):
        save_dataset(driver, "d", dataset)
        push_dataset(driver, "d")
        np.testing.assert_equal(open_dataset(node, "d", dataset.fingerprint).pooled, dataset.pooled)
        remove_dataset(driver, "d")
    save_dataset(driver, "d", other(small))
    with pytest.raises(InputError, match="has changed"):
        open_dataset(driver, "d", small.fingerprint)


def test_a_colleagues_data_set_is_neither_replaced_nor_removed(driver, node, small):
    save_dataset(driver, "d", small)
    save_dataset(node, "d", other(small))
    push_dataset(node, "d")
    with pytest.raises(InputError, match="already holds another"):
        push_dataset(driver, "d")
    remove_dataset(driver, "d")
    assert open_dataset(driver, "d").fingerprint == other(small).fingerprint


@pytest.mark.parametrize("file", ["pooled.npy", "samples.parquet", "manifest.json"])
def test_a_damaged_data_set_is_named_and_can_be_removed(workspace, small, file):
    save_dataset(workspace, "d", small)
    (workspace.home / "datasets" / "d" / file).write_bytes(b"oops")
    with pytest.raises(InputError, match="damaged"):
        open_dataset(workspace, "d")
    remove_dataset(workspace, "d")
    assert dataset_names(workspace) == ["digit-sets"]
