import numpy as np
import pandas as pd
import pytest

import zslray
from zslray.data.dataset import Source
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_features
from zslray.readers.samples.tables import read_table

CLASSES = pd.DataFrame({"class": ["a", "b", "c", "d"], "x": [1, 0, 1, 2], "y": [0, 1, 1, 1]})
LABELS = ["a"] * 10 + ["b"] * 10 + ["c"] * 3 + [None] * 2
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(25, 3)), columns=["f", "g", "h"])
SAMPLES = FEATURES.assign(label=LABELS)


def read(samples=SAMPLES, classes=CLASSES, unseen=("c",)):
    return read_table(samples, classes, Reading(unseen=unseen))


def test_each_row_finds_its_split(write, tmp_path, cli):
    files = write(SAMPLES.to_csv(), "s.csv"), write(CLASSES.to_csv(index=False), "c.csv")
    options = ["--attributes", files[1], "--unseen", write("\ufeff C \r\n\r\n", "u.txt")]
    printed = cli("data", "import", "table", files[0], *options, "--name", "t", "--json").json
    assert [each["role"] for each in printed.pop("understood")] == ["name", "number", "label"]
    assert printed == {
        "name": "t",
        "fingerprint": read().fingerprint,
        "classes": {"seen": 2, "unseen": 2},
        "samples": {"train": 16, "test_seen": 4, "test_unseen": 3, "unlabelled": 2},
    }
    data = zslray.load_data("t")
    assert data.labels[data.splits["test_seen"]].tolist() == [0, 0, 1, 1]


def test_every_form_of_the_samples_gives_one_data_set(tmp_path, write):
    SAMPLES.set_axis(pd.Index(np.arange(25) ** 2, name="time")).to_parquet(tmp_path / "s.parquet")
    spelt = SAMPLES.assign(label=SAMPLES["label"].str.upper(), id=range(25))
    forms = [
        read(tmp_path / "s.parquet"),
        read(write("Sensors\n\n" + spelt.to_csv(sep=";", decimal=",", index=False))),
        read(pd.concat([SAMPLES, FEATURES.sum().to_frame("Total").T])),
        zslray.make_dataset(FEATURES, LABELS, CLASSES, unseen=["c"]),
        zslray.make_dataset(SAMPLES, SAMPLES["label"], CLASSES.set_index("class"), unseen=["c"]),
    ]
    assert {data.fingerprint for data in forms} == {read().fingerprint}


def test_numeric_labels_match_however_they_were_saved(write):
    numbers = SAMPLES["label"].map({"a": 7, "b": 8, "c": 10})
    classes = CLASSES.assign(**{"class": ["007", "008", "010", "011"]})
    data = read(write(SAMPLES.assign(label=numbers).to_csv(index=False)), classes, [10])
    np.testing.assert_equal(data.labels, read().labels)


def test_a_columns_unit_makes_no_difference():
    scaled = SAMPLES.assign(f=SAMPLES["f"] * 1e-9, g=SAMPLES["g"] + 1e9, h=SAMPLES["h"] * 1e12)
    data = read(scaled)
    np.testing.assert_allclose(data.prepared.rows, read().prepared.rows, atol=1e-5)
    raw = scaled[["f", "g", "h"]].to_numpy()
    np.testing.assert_equal(data.source.prepare(raw), data.prepared.rows)
    assert (np.abs(data.pooled - raw) < 1e-5 * raw.std(0)).all()


def test_only_training_rows_set_the_scale():
    train = read().splits["train"]
    changed = SAMPLES.assign(constant=0.1)
    changed.loc[~changed.index.isin(train), ["f", "constant"]] = 1e6
    data = read(changed)
    np.testing.assert_allclose(data.prepared.rows[train].std(0), [1, 1, 1, 0], atol=1e-5)
    assert not data.prepared.rows[:, 3].any()


def test_attributes_are_rescaled_only_where_their_units_differ():
    np.testing.assert_equal(read().class_vectors, CLASSES[["x", "y"]].to_numpy())
    data = read(classes=CLASSES.assign(x=[3000, 1000, 2000, 5000]))
    np.testing.assert_allclose(data.class_vectors.T, [[0.5, 0, 0.25, 1], [0, 1, 1, 1]])
    np.testing.assert_allclose(data.source.prepare_attributes([[4000, 1]]), [[0.75, 1]])


def test_classes_that_cannot_be_learnt_are_pointed_out(caplog):
    read()
    assert "WARNING" not in caplog.text
    read(classes=CLASSES.assign(x=[1, 0, 0, 1], z=[0, 0, 0, 1]))
    assert "tell them apart: 'b' and 'c'." in caplog.text
    assert "can't be learnt: 'z' (of 'd')." in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": SAMPLES.replace("b", "bb")}, "row 11, column 'label': 'bb' has no row.*'b'"),
        ({"samples": SAMPLES.rename(columns={"label": "labels"})}, "'labels'.*--label-column"),
        ({"samples": SAMPLES.assign(f=[*range(24), None])}, "row 25, column 'f': .* empty"),
        ({"samples": SAMPLES.assign(f=SAMPLES["f"] * 1e200)}, "'f' holds numbers too large"),
        ({"samples": SAMPLES[["label"]]}, "no feature columns"),
        ({"classes": CLASSES[:3], "unseen": None}, "none is unseen"),
        ({"unseen": ["b", "c"]}, "two seen classes"),
        ({"unseen": ["e"]}, "'e' has no row"),
    ],
)
def test_a_fault_is_named(arguments, message):
    with pytest.raises(zslray.InputError, match=message):
        read(**arguments)


def test_arrays_follow_the_rules_of_tables():
    labels, vectors = read().labels, CLASSES[["x", "y"]].to_numpy()
    data = zslray.make_dataset(FEATURES.to_numpy(), labels, vectors, unseen=[2])
    np.testing.assert_equal((data.pooled, data.splits), (read().pooled, read().splits))
    assert data.class_names == ("0", "1", "2", "3")

    regions = np.random.default_rng(0).random((25, 4, 3))
    data = zslray.make_dataset(regions, LABELS, dict(zip("abcd", vectors, strict=True)))
    np.testing.assert_allclose(np.linalg.norm(data.regions, axis=2), 1, atol=2e-3)
    np.testing.assert_allclose(data.pooled, regions.mean(1), rtol=1e-5)

    regions[6, 1, 2] = np.nan
    with pytest.raises(zslray.InputError, match=r"features\[6, 1, 2\] is not a finite"):
        zslray.make_dataset(regions, labels, vectors)
    with pytest.raises(zslray.InputError, match="each of 25 samples"):
        zslray.make_dataset(FEATURES, labels[1:], vectors)


def test_features_for_a_model_are_matched_by_name(write, tmp_path):
    file = write("note,G,id,f\nwet,2,s1,1\ndry,4,s2,3\n")
    names, features = read_features(file, Source(columns=("f", "g")), 2)
    assert (names, features.tolist()) == (["s1", "s2"], [[1, 2], [3, 4]])
    with pytest.raises(zslray.InputError, match="no column 'h'"):
        read_features(file, Source(columns=("f", "h")), 2)

    np.save(tmp_path / "f.npy", features)
    for file in (tmp_path / "f.npy", write("p,q\n1,2\n3,4\n"), write("a,b,label\n1,2,\n3,4,", "l")):
        names, found = read_features(file, Source(), 2)
        assert (names, found.tolist()) == (["1", "2"], features.tolist())
