import numpy as np
import pytest

from zslray import InputError
from zslray.readers.benchmarks.deepfashion import read_deepfashion

# Of 12 categories, number 5 has no image, and 2 and 12 are unseen.
CATEGORIES = np.repeat([1, 2, 3, 4, 6, 12], 3)
LABELS = np.random.default_rng(0).choice([-1, 0, 1], (18, 320), p=[0.8, 0.02, 0.18])


@pytest.fixture
def folder(tmp_path):
    images = [f"img/Style_{row // 2}/img_{row % 2}.jpg" for row in range(18)]
    lists = {
        "Anno/list_category_cloth.txt": [f"Kind{number}  1" for number in range(1, 13)],
        "Anno/list_attr_cloth.txt": [f"floral print {number}    3" for number in range(320)],
        "Anno/list_category_img.txt": map("{}   {}".format, images, CATEGORIES),
        "Anno/list_attr_img.txt": [
            f"{images[row]}  {' '.join(map(str, LABELS[row]))}" for row in reversed(range(18))
        ],
        "Eval/list_eval_partition.txt": map("{} {}".format, images, ["train", "val", "test"] * 6),
    }
    for name, rows in (lists | {image: [] for image in images}).items():
        rows = list(rows)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("\n".join([str(len(rows)), "name  value", *rows]))
    return tmp_path


def test_the_papers_split_and_attributes(folder):
    data = read_deepfashion(folder)
    assert [data.class_names[label] for label in data.unseen_classes] == ["Kind2", "Kind12"]
    assert [len(rows) for rows in data.splits.values()] == [8, 4, 6, 0]
    assert data.image_paths[3] == str(folder / "img/Style_1/img_1.jpg")

    means = (LABELS.reshape(6, 3, 320).mean(1) + 1) / 2
    unit, entropies = means / np.linalg.norm(means, axis=1, keepdims=True), {}
    for column in np.flatnonzero(unit.any(0)):
        shares = unit[:, column] / unit[:, column].sum()
        entropies[column] = -sum(share * np.log(share) for share in shares if share)
    kept = [int(name.removeprefix("floral print ")) for name in data.attribute_names]
    np.testing.assert_allclose(sorted(map(entropies.get, kept)), sorted(entropies.values())[:300])
    expected = means[:, kept] / np.linalg.norm(means[:, kept], axis=1, keepdims=True)
    np.testing.assert_allclose(data.class_vectors, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("Anno/list_category_img.txt", "   12", "   13", "row 18: '13' is out of range"),
        ("Anno/list_attr_img.txt", " 0 ", " 2 ", "'2' is neither"),
        ("Eval/list_eval_partition.txt", "18\n", "19\n", "has 18 rows"),
        ("Eval/list_eval_partition.txt", "Style_4", "Style_9", "lacks the image img/Style_4"),
    ],
)
def test_a_fault_is_named(folder, file, old, new, message):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_deepfashion(folder)


def test_the_real_lists_name_the_unseen_categories(folder, shared_data):
    real = shared_data / "DeepFashion"
    for file in real.iterdir():
        (folder / "Anno" / file.name).write_bytes(file.read_bytes())
    file = folder / "Anno/list_attr_img.txt"
    count, header, *rows = file.read_text().splitlines()
    file.write_text("\n".join([count, header, *(row + " -1" * 680 for row in rows)]))
    data = read_deepfashion(folder)
    assert [data.class_names[label] for label in data.unseen_classes] == ["Blazer", "Jersey"]
    assert "abstract print" in data.attribute_names
