import pytest
import torch

from zslray.errors import InputError
from zslray.experiment import checkpoints
from zslray.experiment.checkpoints import Checkpoints
from zslray.storage import Folder, Format
from zslray.storage.formats import MANIFEST


def count_from_zero(manifest, tensors):
    manifest["rounds"] -= 1


def rename(manifest, tensors):
    if "old" in tensors:
        tensors["new"] = tensors.pop("old")


THIRD = Format("checkpoint", 3, {"rounds": int}, {1: count_from_zero, 2: rename})


def test_migrations_run_from_the_stored_version_on_and_rewrite_nothing(tmp_path, monkeypatch):
    stored = Checkpoints(Folder.at(tmp_path))
    stored.save(4, {"old": torch.ones(1)})
    before = (tmp_path / "000004" / MANIFEST).read_bytes()
    monkeypatch.setattr(checkpoints, "CHECKPOINT", THIRD)
    assert stored.latest() == (3, {"new": torch.ones(1)})
    assert (tmp_path / "000004" / MANIFEST).read_bytes() == before
    stored.save(5, {"old": torch.ones(1)})
    assert stored.latest() == (5, {"old": torch.ones(1)})


def test_a_version_cannot_be_raised_without_its_migration():
    with pytest.raises(ValueError, match="needs a migration"):
        Format("model", 3, migrations={2: rename})


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"\xff\x00",
        b"null",
        b'"text"',
        b'[["format", "checkpoint"], ["version", 3]]',
        b'{"format": "checkpoint"}',
        b'{"format": 1, "version": 3, "rounds": 1}',
        *(
            b'{"format": "checkpoint", "version": %s}' % rest
            for rest in (b'"3"', b"null", b"true", b"0", b"1", b"3", b'3, "rounds": "1"')
        ),
    ],
)
def test_a_damaged_manifest_is_named_with_the_remedy(tmp_path, text):
    (tmp_path / MANIFEST).write_bytes(text)
    with pytest.raises(InputError, match=r"manifest\.json is damaged.*make the checkpoint again"):
        THIRD.read(Folder.at(tmp_path))


def test_a_newer_checkpoint_is_refused_not_skipped(tmp_path):
    THIRD.write(Folder.at(tmp_path / "000001"), {"rounds": 1})
    with pytest.raises(InputError, match="Upgrade zslray"):
        Checkpoints(Folder.at(tmp_path)).latest()


def test_checkpoints_leave_strays_alone(tmp_path):
    stored = Checkpoints(Folder.at(tmp_path))
    stored.save(1, {"x": torch.ones(1)})
    (tmp_path / "000001").rename(tmp_path / "000001 copy")
    for name in ("Thumbs.db", "20260101", "7"):
        (tmp_path / name).touch()
    for done in (2, 3, 4):
        stored.save(done, {"x": torch.ones(1)})
    assert stored.latest()[0] == 4
    assert stored.folder.names() == [
        "000001 copy",
        "000003",
        "000004",
        "20260101",
        "7",
        "Thumbs.db",
    ]
