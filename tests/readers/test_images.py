import struct

import numpy as np
import pytest
from PIL import Image

from zslray import InputError
from zslray.encoders.pixels import Preprocessor, image_faults
from zslray.readers.files import list_images


@pytest.mark.parametrize(
    ("mode", "colour", "name", "expected"),
    [
        ("L", 90, "i.jpg", (90, 90, 90)),
        ("I;16", 90 * 257, "i.png", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "i.jpg", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "i.png", (255, 255, 255)),
        ("LA", (0, 128), "i.png", (127, 127, 127)),
        ("P", (10, 20, 30), "i.gif", (10, 20, 30)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, colour, name, expected):
    Image.new(mode, (30, 20), colour).save(tmp_path / name)
    pixels = Preprocessor().load(tmp_path / name)
    assert (pixels.shape, pixels.dtype) == ((224, 224, 3), np.uint8)
    np.testing.assert_allclose(pixels[100, 100], expected, atol=2)


def test_the_whole_centre_square_is_kept_upright(tmp_path):
    upright = np.random.default_rng(0).integers(0, 255, (8, 14, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise.
    Image.fromarray(np.rot90(upright)).save(tmp_path / "i.png", exif=exif)
    np.testing.assert_equal(Preprocessor(8).load(tmp_path / "i.png"), upright[:, 3:11])
    np.testing.assert_equal(
        Preprocessor(8, 8).load((tmp_path / "i.png").read_bytes()), upright[:, 3:11]
    )


def test_every_unreadable_image_is_named(tmp_path, write):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "good.jpg")
    write((tmp_path / "good.jpg").read_bytes()[:1500], "cut.jpg")
    write("", "empty.png")
    write("<html>", "page.JPG")
    (tmp_path / "link.jpg").symlink_to("gone.jpg")
    faults = image_faults(list_images(tmp_path))
    assert [file.name for file in faults] == ["cut.jpg", "empty.png", "link.jpg", "page.JPG"]
    assert all(file.name in fault for file, fault in faults.items())


def test_listing_skips_what_is_not_the_users_images(tmp_path, caplog):
    for name in (
        "b/2.PNG",
        "a.jpg",
        "._a.jpg",
        "Thumbs.db",
        "c.pdf",
        ".cache/c.jpg",
        "__MACOSX/a.jpg",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / "a.jpg", tmp_path / "b/2.PNG"]
    assert "1 files that aren't images (1 .pdf) are skipped" in caplog.text


RAMP = np.linspace(0, 1, 64).reshape(8, 8)


@pytest.mark.parametrize(
    "values",
    [
        *((RAMP * white).astype(np.float32) for white in (1, 255, 4095, 65535, 1e-4)),
        (RAMP * 2 - 1).astype(np.float32),
        np.where(RAMP > 0, np.where(RAMP < 1, RAMP, 1.02), np.nan).astype(np.float32),
        *((RAMP * white).astype(np.uint16) for white in (255, 4095, 65535)),
        (RAMP * 4095).astype(">u2"),
        *((RAMP * white).astype(np.int32) for white in (255, 65535, 10**6, 2**31 - 1)),
        (RAMP * 4000 - 1000).astype(np.int32),
    ],
)
def test_deep_greyscale_keeps_its_shades(tmp_path, values):
    Image.fromarray(values).save(tmp_path / "i.tif")
    np.testing.assert_allclose(
        Preprocessor(8, 8).load(tmp_path / "i.tif")[..., 0], RAMP * 255, atol=1.5
    )


def tiff(pixels, bits, samples=1):
    """An 8×8 TIFF of unsigned integers, in depths that Pillow reads and can't write."""
    tags = {256: 8, 257: 8, 258: bits, 262: 1 + (samples > 1), 273: 110, 277: samples, 278: 8}
    entries = [struct.pack("<HHII", tag, 4, 1, n) for tag, n in (tags | {279: len(pixels)}).items()]
    return b"II*\0\x08\0\0\0\x08\0" + b"".join(entries) + bytes(4) + pixels


def test_packed_and_unsigned_tiffs():
    packed = bytes.fromhex("".join(f"{round(value * 200):03x}" for value in RAMP.flat))
    found = Preprocessor(8, 8)(
        [tiff(packed, 12), tiff((RAMP * (2**32 - 1)).astype("<u4").tobytes(), 32)]
    )
    np.testing.assert_allclose(found[..., 0], [RAMP * 200 / 4095 * 255, RAMP * 255], atol=1)
    with pytest.raises(InputError, match="12 bits of 16"):
        Preprocessor(8, 8).load(tiff((RAMP * 4095).astype("<u2").repeat(3).tobytes(), 16, 3))


def test_a_released_model_reads_deep_images_as_it_did():
    file = tiff((RAMP * 4095).astype("<u2").tobytes(), 16)
    assert Preprocessor(8).load(file).max() == 16


def test_a_phones_heic_opens_upright_and_a_cut_one_is_named(tmp_path):
    picture, exif = Image.new("RGB", (64, 64), "blue"), Image.Exif()
    picture.paste("red", (0, 0, 32, 64))
    exif[0x0112] = 6  # Turned clockwise, the left half is on top.
    picture.save(file := tmp_path / "IMG_1.HEIC", exif=exif.tobytes())
    assert list_images(tmp_path) == [file]
    pixels = Preprocessor(8, 8).load(file)
    assert (pixels[0].argmax(1).tolist(), pixels[-1].argmax(1).tolist()) == ([0] * 8, [2] * 8)
    file.write_bytes(file.read_bytes()[:-120])
    assert "IMG_1" in image_faults([file])[file]


def test_a_heic_without_its_extra_gets_the_install_line_and_is_never_skipped(write, monkeypatch):
    file = write(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "IMG_1.HEIC")
    monkeypatch.setattr("zslray.encoders.pixels.pillow_heif", None)
    with pytest.raises(InputError, match=r"IMG_1.HEIC.*pip install '.\[heic\]'"):
        image_faults([file])


def test_a_white_that_had_to_be_guessed_is_mentioned(tmp_path, caplog):
    for white in (65535, 4095):
        assert not caplog.text
        Image.fromarray((RAMP * white).astype(np.uint16)).save(tmp_path / "i.png")
        assert not image_faults([tmp_path / "i.png"])
    assert "i.png" in caplog.text and "over 8 bits" in caplog.text


def test_a_geotiffs_infrared_is_no_transparency_and_its_mask_is(tmp_path, caplog):
    tile, place = Image.new("RGB", (8, 8), (200, 40, 10)), {33550: (1.0, 1.0, 0.0)}
    for band, corner in ((255 * (RAMP > 0), (255, 255, 255)), (20 + 100 * RAMP, (200, 40, 10))):
        assert not caplog.text
        tile.putalpha(Image.fromarray(band.astype(np.uint8)))
        tile.save(file := tmp_path / "tile.tif", tiffinfo=place)
        assert tuple(Preprocessor(8, 8).load(file)[0, 0]) == corner
        assert not image_faults([file])
    assert "infrared" in caplog.text
    tile.save(file := tmp_path / "tile.png")
    assert not image_faults([file]) and "tile.png" in caplog.text


def test_a_photo_with_a_mistyped_tag_is_turned_upright(tmp_path):
    turned = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + turned + resolution_as_text + bytes(4)
    Image.new("RGB", (32, 16)).save(tmp_path / "i.jpg", exif=exif, dpi=(72, 72))
    assert Preprocessor().whole(tmp_path / "i.jpg").size == (16, 32)
