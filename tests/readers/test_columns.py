"""The columns that are no data: a sample's id, its part of the split, and its true label."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import zslray
from zslray import InputError
from zslray.data.dataset import Source
from zslray.experiment.protocol import build_problem
from zslray.methods.config import Config
from zslray.readers.classes.reader import read_classes
from zslray.readers.reading import Reading
from zslray.readers.samples.examples import read_examples
from zslray.readers.samples.reader import read_samples
from zslray.readers.samples.tables import read_table

TREES = ["oak", "yew", "ash", "elm", "fir"]
CLASSES = pd.DataFrame({"class": TREES, "x": [1, 0, 1, 2, 0], "y": [0, 1, 1, 1, 2]})
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)).round(3), columns=[*"fgh"])
SAMPLES = FEATURES.assign(label=TREES[:4] * 10)
HELD = np.arange(40) % 3 == 0
CLEAN = read_table(SAMPLES, CLASSES, Reading())
CODES = [f"T-{n}" for n in range(70, 110)]
NOTES = pd.DataFrame({"text": [f"the lamp in room {n} is out" for n in "abc"]})


@pytest.fixture
def read(write):
    def read(samples, classes=CLASSES, **options):
        return read_table(write(samples.to_csv(index=False)), classes, Reading(**options))

    return read


@pytest.mark.parametrize(
    ("heading", "ids"),
    [
        ("id", range(40)),
        ("Plot ID", CODES),
        ("treeID", range(139, 99, -1)),
        ("tag", CODES),
        ("Tree No.", range(40)),
    ],
)
def test_an_import_keeps_its_ids(read, heading, ids):
    zslray.save_data(CLEAN, name="trees")
    zslray.save_data(read(SAMPLES.assign(**{heading: ids})), name="trees")
    stored = zslray.load_data("trees")
    assert (stored.ids, stored.fingerprint) == (tuple(map(str, ids)), CLEAN.fingerprint)


def test_a_frames_index_is_ids_unless_it_only_counts_or_repeats():
    def ids(frame):
        return zslray.make_dataset(frame, SAMPLES["label"], CLASSES).ids

    assert ids(FEATURES.set_axis(CODES)) == tuple(CODES)
    assert ids(FEATURES) is ids(FEATURES.set_axis([*range(20)] * 2)) is None


@pytest.mark.parametrize("heading", ["Ticket ID", "ticketId", "ticket-id", "Ticket No.", "Ref"])
def test_labels_find_their_samples_by_a_column_that_both_tables_have(heading):
    at_hand = read_samples(NOTES.assign(user_id=[5, 5, 6], **{heading: [2, 0, 1]}), Reading())
    truth = pd.DataFrame({"user_id": [6, 5], heading: [1, 2], "label": ["a", "b"]})
    assert list(read_examples(truth, at_hand).matches) == [2, 0]


def test_codes_are_never_taken_for_texts_or_row_numbers(write):
    named = read_samples(NOTES.assign(id=CODES[:3]), Reading())
    truth = pd.DataFrame({"Case": CODES[2:0:-1], "label": ["a", "b"]})
    assert list(read_examples(truth, named).matches) == [2, 1]
    for table in (truth, pd.DataFrame({"case_id": [1, 2], "label": ["a", "b"]})):
        with pytest.raises(InputError, match="no column of text"):
            read_examples(table, read_samples(write(NOTES.to_csv(index=False)), Reading()))


@pytest.mark.parametrize(
    ("own", "other"), [("class", "true_label"), ("class", "Ana"), ("label", "groundTruth")]
)
def test_two_columns_of_classes_are_refused(own, other):
    at_hand = read_samples(NOTES.set_axis([1, 2, 3]), Reading())
    table = pd.DataFrame({"sample": [1, 2, 3], own: [*"aab"], other: [None, "b", None]})
    with pytest.raises(InputError, match=f"'{own}' or '{other}'"):
        read_examples(table, at_hand, ["a", "b"])
    table = table.drop(columns=own).rename(columns={other: "label"}).assign(predicted="a")
    assert list(read_examples(table, at_hand, ["a", "b"]).labels) == ["b"]


@pytest.mark.parametrize(
    "columns",
    [
        {"split": np.where(HELD, "test", "train")},
        {"Usage": np.where(HELD, "PublicTest", "Training")},
        {"subset": np.where(HELD, "Validation", "TRAIN")},
        {"split": np.where(HELD, "test", ["val", "train"] * 4 + ["train"] * 32)},
        {"set": np.where(HELD, "hold-out", "")},
        {"isTest": HELD},
        {"is_training_image": 1 - HELD, "held_out": np.where(HELD, "x", "")},
    ],
    ids=lambda columns: " ".join(columns),
)
def test_a_table_keeps_its_own_split(read, columns):
    table = SAMPLES.assign(**columns)
    for data in (read(table), zslray.make_dataset(table, table["label"], CLASSES)):
        assert data.splits["test_seen"].tolist() == np.flatnonzero(HELD).tolist()
        assert (len(data.splits["train"]), data.source.columns) == (26, ("f", "g", "h"))


@pytest.mark.parametrize(
    "columns",
    [
        {"is_valid": HELD},
        {"train": HELD},
        {"is_test": [None, *HELD[1:]]},
        {"split": 1 * HELD},
        {"partition": np.where(HELD, "B", "A")},
        {"phase": ["train", "test", "extra", "train"] * 10},
        {"split": ["train", "test", "", "train"] * 10},
        {"is_test": HELD, "split": ["train", "test"] * 20},
    ],
    ids=lambda columns: " ".join(columns),
)
def test_a_split_that_is_unclear_is_refused(read, columns):
    with pytest.raises(InputError, match=f"'{next(iter(columns))}'.*--ignore"):
        read(SAMPLES.assign(**columns))
    assert read(SAMPLES.assign(**columns), ignore=[*columns]).fingerprint == CLEAN.fingerprint


def test_what_only_sounds_like_a_split_is_a_feature(read):
    words = ["train", "bus", "bus", "car", "car"] * 8
    table = SAMPLES.assign(came_by=words, training=["some", "some", "none"] * 13 + ["none"])
    columns = read(table.assign(test=FEATURES["f"] ** 2)).source.columns
    assert {"came_by=train", "training=some", "test"} < set(columns)


def test_a_split_whose_test_rows_have_no_labels_is_no_feature(read):
    table = SAMPLES.assign(
        origin=np.where(HELD, "test", "train"), label=SAMPLES["label"].mask(HELD)
    )
    assert read(table).source.columns == ("f", "g", "h")


@pytest.mark.parametrize("dates", [["2024/03/14", "2024/04/02"], [45365, 45384]])
def test_dates_are_no_feature(read, dates):
    assert read(SAMPLES.assign(date=np.repeat(dates, 20))).fingerprint == CLEAN.fingerprint


@pytest.mark.parametrize("marks", [{"split": ["seen"] * 3 + ["unseen"] * 2}, {"unseen": [0] * 3}])
def test_classes_that_their_table_calls_unseen_are_not_trained_on(read, marks):
    classes = CLASSES.assign(**{name: [*own, 1, 1][:5] for name, own in marks.items()})
    assert read(SAMPLES, classes).fingerprint == read(SAMPLES, unseen=["elm"]).fingerprint


@pytest.mark.parametrize("heading", ["fold", "kfold", "cvFold", "fold_id"])
def test_folds_are_no_feature(read, heading):
    table = SAMPLES.assign(**{heading: np.random.default_rng(0).permutation(40) % 5})
    assert read(table).fingerprint == CLEAN.fingerprint
    assert heading in read(table, keep=[heading]).source.columns


def test_copies_stay_on_one_side_of_every_split(read):
    table = pd.concat([SAMPLES] * 3, ignore_index=True)
    arrays = zslray.make_dataset(table[[*"fgh"]].to_numpy(), table["label"], CLASSES)
    for data in (read(table.assign(id=range(120))), arrays):
        problem = build_problem(data, "pooled", Config(), seed=0, fold=0)
        sides = (data.splits["train"], data.splits["test_seen"])
        assert list(map(len, sides)) == [96, 24]
        for trained, held in (sides, (problem.train_rows, problem.held_out_rows)):
            assert not set(trained % 40) & set(held % 40)


def test_copies_across_an_own_split_are_counted(read, caplog):
    data = read(pd.concat([SAMPLES.assign(split="train"), SAMPLES[:3].assign(split="test")]))
    assert len(data.splits["test_seen"]) == 3 and "3 test samples are copies" in caplog.text


def test_a_class_of_other_classes_copies_is_still_trained_on(read):
    twins = SAMPLES[SAMPLES["label"] == "oak"]
    for at in range(10):
        data = read(pd.concat([SAMPLES, twins[at : at + 1].assign(label="fir")]), unseen=["elm"])
        assert 40 in data.splits["train"] and 4 * at in data.splits["train"]


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        (FEATURES, "file of their own, add them.*make_dataset"),
        (FEATURES.join(pd.get_dummies(SAMPLES["label"], prefix="is")), "'is_ash'.*for each class"),
    ],
)
def test_labels_that_are_in_no_column(read, table, remedy):
    with pytest.raises(InputError, match=remedy):
        read(table)


def test_a_model_without_column_names_passes_over_words_and_advises_no_option(caplog):
    table = FEATURES.assign(site=["north", None, "south", "south"] * 10, fold=[0, 1, 2, 1] * 10)
    np.testing.assert_equal(read_samples(table, Reading(), Source(), 3).numbers, FEATURES)
    with pytest.raises(InputError, match=r"'f', 'g', 'h'.*takes 2") as refusal:
        read_samples(table, Reading(), Source(), 2)
    assert "--" not in " ".join([str(refusal.value), *caplog.messages])


def test_further_classes_for_a_model_get_no_advice_of_an_import():
    for cells in ([1, None, 0, 1, 1], [3, 1, 2, 5, 4]):
        with pytest.raises(InputError, match="'y'") as refusal:
            names = ("attribute_1", "attribute_2")
            read_classes(CLASSES.assign(y=cells), attributes=names, source=Source())
        assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    "second", [['{"ImportId":"_id"}', '{"ImportId":"QID1"}'], ["Response ID", "Any comments?"]]
)
def test_a_surveys_further_header_rows_are_refused(write, second):
    rows = [second, *zip(CODES, NOTES["text"], strict=False)]
    file = write(pd.DataFrame(rows, columns=["ResponseId", "Q1"]).to_csv(index=False))
    with pytest.raises(InputError, match="row 2 holds headings"):
        read_samples(file, Reading(text=["Q1"]))


def test_a_data_set_needs_an_id_for_each_sample():
    with pytest.raises(InputError, match="3 ids for 40"):
        replace(CLEAN, ids=("a", "b", "c"))
