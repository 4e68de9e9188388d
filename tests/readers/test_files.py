from pyarrow import fs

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
