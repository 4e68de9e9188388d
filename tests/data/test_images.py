import numpy as np
import pytest
from PIL import Image

from zslray import InputError
from zslray.data.images import check_images, list_images, load_square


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
    pixels = load_square(tmp_path / name)
    assert (pixels.shape, pixels.dtype) == ((224, 224, 3), np.uint8)
    np.testing.assert_allclose(pixels[100, 100], expected, atol=2)


def test_the_whole_centre_square_is_kept_upright(tmp_path):
    upright = np.random.default_rng(0).integers(0, 255, (8, 14, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise.
    Image.fromarray(np.rot90(upright)).save(tmp_path / "i.png", exif=exif)
    np.testing.assert_equal(load_square(tmp_path / "i.png", 8), upright[:, 3:11])
    np.testing.assert_equal(load_square((tmp_path / "i.png").read_bytes(), 8), upright[:, 3:11])


def test_every_unreadable_image_is_named(tmp_path, write):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "good.jpg")
    write((tmp_path / "good.jpg").read_bytes()[:1500], "cut.jpg")
    write("", "empty.png")
    write("<html>", "page.JPG")
    (tmp_path / "link.jpg").symlink_to("gone.jpg")
    with pytest.raises(InputError, match=r"(?s)4 of 5 .*cut.jpg.*empty.png.*link.jpg.*page.JPG"):
        check_images(list_images(tmp_path))


def test_listing_skips_what_is_not_the_users_images(tmp_path):
    for name in ("b/2.PNG", "a.jpg", "._a.jpg", "Thumbs.db", ".cache/c.jpg", "__MACOSX/a.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / "a.jpg", tmp_path / "b/2.PNG"]
