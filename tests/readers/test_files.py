import errno
import os
from pathlib import Path

import pytest
from pyarrow import fs

from zslray import InputError
from zslray.readers.files import list_files, walk
from zslray.storage import Folder


def test_a_disk_and_a_store_are_walked_alike(tmp_path):
    for name in ("a.csv", "_b/c.png", "._a.csv", "_b/Thumbs.db", ".cache/d", "__MACOSX/a.csv"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(name)
    store = Folder(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "in")
    found = dict(walk(Folder.at(tmp_path / "in")))
    assert (sorted(found), dict(walk(store))) == (["_b/c.png", "a.csv"], found)


def test_links_are_followed_once_and_a_broken_one_has_no_stamp(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "broken").symlink_to("gone")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    (tmp_path / "link").symlink_to("in")
    assert list(walk(Folder.at(tmp_path / "in"))) == [("broken", None)]
    assert list_files(tmp_path / "link") == [tmp_path / "link" / "broken"]


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path) != tmp_path:
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    (tmp_path / "lost+found").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert list_files(tmp_path) == []
        (tmp_path / "locked").mkdir()
        with pytest.raises(InputError, match="locked can't be listed"):
            list_files(tmp_path)
