import os
import shutil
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
)
from zslray.storage import Workspace
from zslray.storage.shelf import scratch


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
@pytest.mark.parametrize("kept", [0, 20, -8])
def test_a_cut_off_file_is_named_and_its_data_set_can_be_removed(workspace, small, cli, file, kept):
    save_dataset(workspace, "d", small)
    cli("data", "list")
    for name in ("d", "digit-sets"):
        path = workspace.home / "datasets" / name / file
        path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{file} is damaged.*zslray data remove d"):
        open_dataset(workspace, "d")
    assert cli("data", "list", "--json").json["data"][-1]["name"] == "digit-sets"
    assert len(open_dataset(workspace, "digit-sets").class_names) == 60
    remove_dataset(workspace, "d")
    assert not (workspace.home / "datasets" / "d").exists()


def test_strays_in_the_store_are_passed_over(workspace, small, caplog):
    save_dataset(workspace, "d", small)
    store = workspace.home / "datasets"
    (store / "notes").write_text("mine")
    shutil.copytree(store / "d", store / "d (copy)")
    (store / "bare").mkdir()
    (store / "bare" / "manifest.json").write_text('{"format": "data set", "version": 1}')
    assert dataset_names(workspace) == ["d", "digit-sets"]
    assert "'d (copy)' is left out" in caplog.text and "remove bare" in caplog.text
    with pytest.raises(InputError, match="notes is a file"):
        save_dataset(workspace, "notes", small)
    with pytest.raises(InputError, match="no data set 'notes'"):
        remove_dataset(workspace, "notes")
    assert (store / "notes").read_text() == "mine"


def test_files_reach_the_disk_before_their_manifest(driver, small, monkeypatch, tmp_path):
    flushed = set()

    def fsync(descriptor):
        for file in tmp_path.rglob("*"):
            same = os.path.samestat(file.stat(), os.fstat(descriptor))
            if same and not file.with_name("manifest.json").exists():
                flushed.add((file.name, file.is_relative_to(driver.home)))

    monkeypatch.setattr(os, "fsync", fsync)
    save_dataset(driver, "d", small)
    push_dataset(driver, "d")
    files = {file.name for file in driver.home.glob("datasets/d/*")} - {"manifest.json"}
    assert flushed >= {(name, at_home) for name in files for at_home in (True, False)}
