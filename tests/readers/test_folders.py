import itertools
import shutil
from pathlib import Path

import pytest

from tests.tiny_backbones import colour_folders
from zslray import InputError
from zslray.readers.reading import Reading
from zslray.readers.samples.folders import match_images, read_images

TABLE = "class,r,g\nDark Red,1,0\ngreen,0,1\nyellow,1,1\norange,2,1\n"
COLOURS = dict.fromkeys(["dark_red", "GREEN", "yellow", "pool"], (99, 99, 99))


def test_folders_become_splits(tmp_path, write):
    folder = colour_folders(tmp_path / "images", 5, COLOURS)
    data = read_images(folder, write(TABLE), Reading(unseen=["yellow"]), folder / "pool")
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
        read_images(folder, write(TABLE), Reading())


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


def counts(data):
    return [len(rows) for rows in data.splits.values()]


def test_train_and_val_folders_are_the_split(tmp_path, write):
    colour_folders(tmp_path / "images" / "train", 3, dict.fromkeys(["dark red", "green"], 99))
    colour_folders(tmp_path / "images" / "Val", 2, dict.fromkeys(["Green", "yellow"], 99))
    colour_folders(tmp_path / "images", 4, {"test": 99})
    for name in ("train/green/a.cr2", "train/green/b.CR2", "train/loose.png", "list.txt"):
        (tmp_path / "images" / name).touch()
    data = read_images(tmp_path / "images", write(TABLE), Reading())
    assert (counts(data), data.unseen_classes.tolist()) == ([6, 2, 2, 4], [2, 3])
    said = " ".join(map(str, data.understood))
    assert (
        "1 images in no class's" in said and "3 files that aren't images (2 .cr2, 1 .txt)" in said
    )


def test_a_table_of_path_and_label(tmp_path, write):
    folder = colour_folders(tmp_path / "images", 5, COLOURS)
    clean = read_images(folder, write(TABLE), Reading(unseen=["yellow"]), folder / "pool")
    rows = [(Path(path).parent.name, Path(path).name) for path in clean.image_paths]
    lines = [f"{name.replace('pool', '')};{name}\\{file}" for name, file in rows]
    listed = write("\n".join(["label;photo", *lines]), "list.csv")
    data = read_images(listed, write(TABLE), Reading(unseen=["yellow"]))
    assert (data.fingerprint, data.image_paths) == (clean.fingerprint, clean.image_paths)

    parts = [f"{line};{'train' if n < 8 else 'test'}" for n, line in enumerate(lines)]
    listed = write("\n".join(["label;photo;part", *parts]), "list.csv")
    assert counts(read_images(listed, write(TABLE), Reading())) == [8, 2, 5, 5]
    (folder / "GREEN" / "01.png").unlink()
    with pytest.raises(InputError, match="row 8, column 'photo': there is no file"):
        read_images(listed, write(TABLE), Reading())


def test_boxes_within_one_photograph_are_refused(tmp_path):
    with pytest.raises(InputError, match="boxes within photographs"):
        match_images(["red/00.png", "red/00.png"], colour_folders(tmp_path, 1))


def test_a_table_of_pictures_keeps_its_ids_and_flags_and_copies_stay_together(tmp_path, write):
    folder = colour_folders(tmp_path, 5, dict.fromkeys(["green", "yellow"], 99))
    paths = [f"{name}/{n:02}.png" for name in ("green", "yellow") for n in range(5)]
    lines = [f"p{n},{path},{path[:-7]},{n % 5 == 0}" for n, path in enumerate(paths)]
    listed = write("\n".join(["id,path,label,is_test", *lines]), "list.csv")
    data = read_images(listed, write(TABLE), Reading())
    assert (data.ids[:2], data.splits["test_seen"].tolist()) == (("p0", "p1"), [0, 5])

    for path, copy in itertools.product(paths, "abc"):
        shutil.copy(folder / path, folder / f"{path}.{copy}.png")
    data = read_images(folder, write(TABLE), Reading())
    assert not set(data.splits["train"] // 4) & set(data.splits["test_seen"] // 4)


def test_a_table_of_folder_file_and_label(tmp_path, write):
    colour_folders(tmp_path, 2, dict.fromkeys(["north", "south"], 99))
    rows = [
        f"{site},0{n}.png,{name}"
        for site in ("north", "south")
        for n, name in enumerate(["green", "yellow"])
    ]
    data = read_images(
        write("\n".join(["site,file,label", *rows]), "l.csv"), write(TABLE), Reading()
    )
    assert data.image_paths == tuple(map(str, sorted(tmp_path.glob("*/*.png"))))


def test_a_test_folder_without_classes_can_be_made_the_pool(tmp_path, write):
    colour_folders(tmp_path / "train", 3, dict.fromkeys(["dark red", "green"], 99))
    colour_folders(tmp_path / "test", 2, {"images": 99})
    with pytest.raises(InputError, match=r"test/images.*--pool"):
        read_images(tmp_path, write(TABLE), Reading())
    data = read_images(tmp_path, write(TABLE), Reading(), tmp_path / "test/images")
    assert counts(data) == [6, 0, 0, 2]
