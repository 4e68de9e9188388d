import shutil
from dataclasses import replace

import numpy as np
import pytest

import zslray
from tests.processes import Cluster, command
from tests.tiny_backbones import colour_folders, tiny_backbone, tiny_text_encoder
from zslray.data.dataset import Source
from zslray.encoders.images import ImageEncoder
from zslray.encoders.pixels import Features
from zslray.workflows.extract import Extraction


@pytest.fixture
def options(tmp_path):
    colour_folders(tmp_path / "images", 24)
    (tmp_path / "classes.csv").write_text("class,warm,dark\nred,1,0\ngreen,0,1\nblue,1,1\n")
    return {
        "attributes": tmp_path / "classes.csv",
        "unseen": ["blue"],
        "backbone": tiny_backbone(tmp_path / "backbone"),
        "text_encoder": tiny_text_encoder(tmp_path / "text"),
    }


def assert_encoded(data):
    """The rows are the right images' features, to the precision of bfloat16."""
    expected = ImageEncoder(data.source).encode(data.image_paths)
    for found, wanted in zip((data.pooled, data.regions), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=0.08 * np.abs(wanted).max())


@pytest.mark.parametrize("gpus", [None, 0], ids=["here", "on Ray"])
def test_an_interrupted_import_resumes(tmp_path, options, workspace, monkeypatch, gpus, request):
    if gpus is not None:
        request.getfixturevalue("private_ray")
    options["gpus"] = gpus
    added, add = [], Extraction.add

    def interrupt_the_second(self, features):
        added.append(self.done)
        if len(added) == 2:
            raise KeyboardInterrupt
        add(self, features)

    monkeypatch.setattr(Extraction, "add", interrupt_the_second)
    with pytest.raises(KeyboardInterrupt):
        zslray.import_images(tmp_path / "images", name="c", **options)
    assert [info.name for info in zslray.list_data()] == ["digit-sets"]
    info = zslray.import_images(tmp_path / "images", name="c", **options)

    assert (len(added), added.count(added[0])) == (4, 1)
    assert info.samples == {"train": 40, "test_seen": 8, "test_unseen": 24, "unlabelled": 0}
    assert info.shapes["attribute_embeddings"] == (2, 8)
    assert_encoded(zslray.load_data("c"))
    assert list((workspace.home / "extractions").iterdir()) == []


def test_extract_keeps_the_sources_classes_and_splits(tmp_path, cli):
    files = sorted(colour_folders(tmp_path / "images", 2).glob("*/*"))
    labels = [file.parent.name for file in files]
    vectors = {"red": [1, 0], "green": [0, 1], "blue": [1, 1]}
    source = zslray.make_dataset(np.eye(6), labels, vectors, unseen=["blue"])
    recorded = tuple(f"/makers/{file.parent.name}/{file.name}" for file in files)
    zslray.save_data(replace(source, image_paths=recorded), name="old")
    np.save(tmp_path / "words.npy", np.ones((2, 5)))

    backbone = tiny_backbone(tmp_path / "backbone", "vit")
    flags = ["--backbone", backbone, "--attribute-vectors", tmp_path / "words.npy", "--json"]
    printed = cli("data", "extract", "old", "--images", tmp_path, "--name", "new", *flags)
    assert printed.json["samples"] == zslray.show_data("old").samples
    data = zslray.load_data("new")
    assert data.image_paths == tuple(map(str, files))
    assert (data.attribute_embeddings.shape, list(data.source.preprocessing)) == (
        (2, 5),
        ["images"],
    )
    assert_encoded(data)


def test_an_image_is_encoded_once(tmp_path, options, monkeypatch):
    first = zslray.import_images(tmp_path / "images", name="c", **options)
    moved = shutil.move(tmp_path / "images", tmp_path / "moved")
    monkeypatch.delattr(ImageEncoder, "run")
    assert zslray.import_images(moved, name="again", **options).fingerprint == first.fingerprint


def test_unreadable_images_stop_an_import_before_it_starts(tmp_path, options, workspace):
    for name in ("red/03.png", "blue/20.png"):
        (tmp_path / "images" / name).write_text("oops")
    with pytest.raises(zslray.InputError, match=r"(?s)2 of 72.*red/03.png.*blue/20.png"):
        zslray.import_images(tmp_path / "images", name="c", **options)
    assert list(workspace.home.iterdir()) == []


def test_earlier_work_is_dropped_when_an_image_or_the_backbone_changes(tmp_path):
    files = sorted(map(str, colour_folders(tmp_path / "images", 11).glob("*/*")))

    def done(backbone):
        extraction = Extraction(tmp_path / "work", files, Source(backbone=backbone))
        before = extraction.done
        if not before:
            extraction.add(Features(np.ones((32, 1)), np.ones((32, 1, 1))))
        extraction.save()
        return before

    assert [done("a"), done("a"), done("b")] == [0, 32, 0]
    shutil.copy(files[0], files[1])
    assert done("b") == 0


@pytest.mark.slow
def test_a_head_without_cpus_hands_the_work_to_another_node(tmp_path, options):
    """There is no shared storage, and the encoder is sent along with the images."""
    (tmp_path / "unseen.txt").write_text("blue")
    flags = options | {"unseen": tmp_path / "unseen.txt", "name": "c", "gpus": 0}
    words = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
    with Cluster("--num-cpus=0") as cluster:
        cluster.start_head()
        cluster.add_node()
        env = cluster.env | {"RAY_ADDRESS": cluster.address}
        with command("data", "import", "images", tmp_path / "images", *words, env=env) as run:
            assert run.status() == 0, run.err
            assert "core_worker" not in run.err
    assert_encoded(zslray.load_data("c"))
