import pytest

from tests.tiny_backbones import colour_folders
from zslray import InputError
from zslray.data.classes import read_classes
from zslray.data.folders import match_images, read_folders

TABLE = "class,r,g\nDark Red,1,0\ngreen,0,1\nyellow,1,1\norange,2,1\n"
COLOURS = dict.fromkeys(["dark_red", "GREEN", "yellow", "pool"], (99, 99, 99))


def test_folders_become_splits(tmp_path, write):
    folder = colour_folders(tmp_path / "images", 5, COLOURS)
    data = read_folders(folder, read_classes(write(TABLE)), ["yellow"], folder / "pool")
    assert [len(rows) for rows in data.splits.values()] == [8, 2, 5, 5]
    assert data.unseen_classes.tolist() == [2, 3]
    assert [path.split("/")[-2] for path in data.image_paths[::5]] == list(COLOURS)
    assert data.labels[::5].tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize(
    ("name", "message"),
    [("yelow", "'yelow' has no row.*Did you mean 'yellow'"), ("dark red", "the same class")],
)
def test_a_folder_must_be_one_class(tmp_path, write, name, message):
    folder = colour_folders(tmp_path / "images", 1, COLOURS)
    (folder / "pool").rename(folder / name)
    with pytest.raises(InputError, match=message):
        read_folders(folder, read_classes(write(TABLE)), None, None)


def test_recorded_paths_are_matched_by_their_ends(tmp_path):
    folder = colour_folders(tmp_path / "deep" / "images", 2)
    recorded = ["/makers/CUB/red/01.png", r"C:\data\blue\01.png", "images//green/00.png"]
    expected = [folder / "red/01.png", folder / "blue/01.png", folder / "green/00.png"]
    assert match_images(recorded, folder) == match_images(recorded, tmp_path) == expected
    (folder / "red/01.png").unlink()
    with pytest.raises(InputError, match=r"1 of the data set's 3 images, such as /makers/CUB/red"):
        match_images(recorded, folder)
    with pytest.raises(InputError, match="needs their folders"):
        match_images(recorded, folder / "blue")
