import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from tests.tiny_backbones import colour_folders, tiny_backbone
from zslray.data.dataset import Source
from zslray.data.encoders.cache import FeatureCache
from zslray.data.encoders.images import ImageEncoder
from zslray.experiment.encoding import cached_batches
from zslray.workflows.extract import image_cache


@pytest.fixture
def files(tmp_path):
    return sorted(colour_folders(tmp_path / "images", 2).glob("*/*"))


def test_only_new_content_or_a_new_backbone_is_encoded(
    tmp_path, files, workspace, monkeypatch, cli
):
    source = ImageEncoder(Source(backbone=tiny_backbone(tmp_path / "model"))).source
    schema, encoded, encode = (
        SimpleNamespace(source=source, feature_shape=(16,)),
        [],
        ImageEncoder.encode,
    )
    monkeypatch.setattr(
        ImageEncoder, "encode", lambda self, new: encoded.extend(new) or encode(self, new)
    )

    def features(files):
        encoded.clear()
        return np.concatenate([*cached_batches(schema, files, workspace.home)])

    first = features(files[:4])
    shutil.copy(files[0], files[3])
    np.testing.assert_equal(features(files)[:4], first[[0, 1, 2, 0]])
    assert encoded == files[4:]
    tiny_backbone(tmp_path / "model")
    assert len(features(files)) == len(encoded)
    assert image_cache().size > cli("data", "cache", "--clear", "--json").json["size"] == 0


def test_a_full_cache_drops_regions_and_then_the_longest_unused(files, workspace, monkeypatch):
    monkeypatch.setenv("ZSLRAY_CACHE_GB", "0.00035")
    cache, rows = (
        FeatureCache(workspace.home, Source(backbone="b")),
        np.ones((2, 25_000), np.float32),
    )
    cache.put(files[:2], "pooled", rows)
    cache.put(files[:2], "regions", rows)
    cache.get(files[:1], "pooled")
    cache.put(files[2:4], "pooled", rows)
    assert cache.missing(files[:4], "pooled") == [files[1]]
    assert cache.missing(files, "regions") == files
    assert image_cache().size <= image_cache().limit == 350_000


def test_a_damaged_cache_is_passed_over(files, workspace, caplog):
    cache = FeatureCache(workspace.home, Source(backbone="b"))
    cache.put(files, "pooled", np.ones((6, 2)))
    image_cache().path.write_text("oops" * 999)
    assert (cache.missing(files, "pooled"), cache.get(files, "pooled")) == (files, {})
    assert caplog.text.count("data cache --clear") == 1
