import shutil

import numpy as np
import pytest

from tests.tiny_backbones import colour_folders, tiny_backbone
from zslray.data.dataset import Source
from zslray.data.samples import SampleTable
from zslray.encoders.cache import FeatureCache, image_cache
from zslray.encoders.encode import encode
from zslray.encoders.images import ImageEncoder


@pytest.fixture
def files(tmp_path):
    return sorted(colour_folders(tmp_path / "images", 2).glob("*/*"))


def parts(source, files, **options):
    return encode(SampleTable("", files, pictures=files), source, **options).parts


def test_only_new_content_or_a_new_backbone_is_encoded(
    tmp_path, files, workspace, monkeypatch, cli
):
    source = ImageEncoder(Source(backbone=tiny_backbone(tmp_path / "model"))).source
    encoded, real = [], ImageEncoder.encode
    monkeypatch.setattr(
        ImageEncoder, "encode", lambda self, new, *a: encoded.extend(new) or real(self, new, *a)
    )

    def features(files):
        encoded.clear()
        return np.concatenate([batch.pooled for batch in parts(source, files)])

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
        FeatureCache(Source(backbone="b")),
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
    cache = FeatureCache(Source(backbone="b"))
    cache.put(files, "pooled", np.ones((6, 2)))
    image_cache().path.write_text("oops" * 999)
    assert (cache.missing(files, "pooled"), cache.get(files, "pooled")) == (files, {})
    assert caplog.text.count("data cache --clear") == 1


def test_regions_come_only_when_asked_for_and_bytes_are_as_their_file(tmp_path, files):
    source = ImageEncoder(Source(backbone=tiny_backbone(tmp_path / "model"))).source
    (plain,), (whole,) = parts(source, files), parts(source, files, regions=True)
    assert (plain.regions, whole.regions.shape) == (None, (6, 49, 16))
    (sent,) = parts(source, [file.read_bytes() for file in files])
    np.testing.assert_equal(sent.pooled, plain.pooled)


def test_what_is_damaged_is_left_out_and_what_the_cache_lost_is_encoded(tmp_path, files):
    source = ImageEncoder(Source(backbone=tiny_backbone(tmp_path / "model"))).source
    (first,) = parts(source, files[:5])
    batches = parts(source, [*files[:5], b"oops"], skip_bad=True)
    image_cache(clear=True)
    np.testing.assert_equal(next(batches).pooled, first.pooled)


def test_a_file_that_went_before_it_was_kept_lends_its_features_to_no_other(tmp_path, workspace):
    cache = FeatureCache(Source(backbone="b"))
    cache.put([tmp_path / "gone.png"], "pooled", np.ones((1, 2)))
    others = [tmp_path / "absent.png"]
    assert (cache.missing(others, "pooled"), cache.get(others, "pooled")) == (others, {})
