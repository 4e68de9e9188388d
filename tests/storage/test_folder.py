from pathlib import Path
from unittest.mock import DEFAULT, Mock

import pytest
from pyarrow import fs

from zslray import InputError
from zslray.storage import Folder, folder, user_path


def test_a_tilde_is_a_home_folder_or_a_name_that_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert user_path("~/a") == Path.home() / "a"
    with pytest.raises(InputError, match=r"home folder ~draft\.csv, and there is none"):
        user_path("~draft.csv")
    Path("~draft.csv").touch()
    assert user_path("~draft.csv") == Path("~draft.csv")


def test_every_path_of_a_users_is_expanded_in_that_one_place():
    sources = Path(folder.__file__).parents[1].rglob("*.py")
    assert [file.name for file in sources if ".expanduser()" in file.read_text()] == ["folder.py"]


def test_a_store_that_fails_is_asked_again_and_a_missing_file_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "PAUSES", (0, 0), raising=False)
    (tmp_path / "a").write_bytes(b"content")
    store = Folder(flaky := Mock(wraps=fs.LocalFileSystem()), str(tmp_path))
    with pytest.raises(FileNotFoundError):
        store.read("b")
    assert flaky.open_input_stream.call_count == 1

    flaky.open_input_stream.side_effect = [OSError("503"), OSError("503"), DEFAULT]
    flaky.get_file_info.side_effect = [OSError("503"), DEFAULT] * 2
    assert (store.read("a"), store.names(), store.has("a")) == (b"content", ["a"], True)
    flaky.open_input_stream.side_effect = OSError("403")
    with pytest.raises(OSError, match="403"):
        store.read("a")
