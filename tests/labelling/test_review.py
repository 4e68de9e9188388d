import errno
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import ExifTags, Image

import zslray
from benchmarks.fields import Job
from benchmarks.review import review_of
from tests.finished_runs import finished_run
from tests.tiny_backbones import COLOURS, colour_folders
from zslray import InputError
from zslray.experiment.given import write_samples
from zslray.labelling.answers import Answer
from zslray.labelling.review.fitting import audited_rows
from zslray.labelling.review.session import Session
from zslray.storage import Folder


def clusters(count=400, swapped=False):
    """Four clusters. With `swapped`, the words of the first surely name the second."""
    random = np.random.default_rng(0)
    truth, centres = np.arange(count) % 4, np.eye(4, 24)
    features = centres[truth] + random.normal(0, 0.1 if swapped else 0.35, (count, 24))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    words = centres[[1, 0, 2, 3]] if swapped else centres
    return Job(features.astype("f4"), words.astype("f4"), 20.0, truth)


@pytest.fixture
def start(workspace):
    return lambda **options: review_of(clusters(**options), str(workspace.home), 0)


def right(review, truth):
    return 100 * np.mean(review.predictions["class"] == truth.to_numpy())


def test_suggestions_find_clusters_that_are_surely_wrong(start):
    review, truth = start(swapped=True)
    asked = review.suggest(4)
    assert list(asked) == ["sample", "rank", "class", "probability"]
    assert (right(review, truth), truth[asked["sample"]].nunique()) == (50, 4)
    review.answer(truth[review.suggest(24)["sample"]])
    assert right(review, truth) > 99
    assert review.accuracy is None


def test_an_audit_is_fixed_beforehand_and_measures_the_table(start):
    review, truth = start()
    order = list(review.audit(60)["sample"])
    suggested = review.suggest(20)["sample"]
    assert not {*suggested} & {*order}
    review.answer(truth[suggested])
    assert (list(review.audit(60)["sample"]), review.accuracy) == (order, None)
    (later := zslray.Review("job")).answer(truth[order])
    assert later.accuracy == review.accuracy
    assert later.accuracy.low <= right(review, truth) <= later.accuracy.high < 100
    counts = review.counts
    assert (counts["count"].sum(), all(counts["low"] < counts["high"])) == (400, True)


def test_no_sample_is_scored_by_a_model_that_learnt_it(start):
    review, _ = start()
    names = np.random.default_rng(0).choice(review.counts["class"], 100)
    review.answer(dict(zip(review.audit(100)["sample"], names, strict=True)))
    # A quarter is answered, and a quarter of the others would be right by chance.
    assert review.accuracy.value == pytest.approx(25 + 75 / 4, abs=10)


def test_only_an_unbroken_run_of_the_order_is_a_random_sample():
    order, drawn, chosen = np.arange(100), Answer("a", True), Answer("a", False)
    answers = dict.fromkeys([*range(20), *range(21, 30), 70, 90], drawn) | {5: chosen, 31: chosen}
    assert list(audited_rows(order, answers)) == [row for row in range(30) if row not in (5, 20)]


@pytest.mark.parametrize("are_right", [True, False])
def test_an_accuracy_holds_whichever_samples_are_answered_after_the_audit(start, are_right):
    review, truth = start(count=1000)
    review.answer(truth[review.audit(200)["sample"]])
    table = review.predictions.query("probability < 1").set_index("sample")
    review.answer(truth[table.index[(table["class"] == truth[table.index]) == are_right][:450]])
    assert review.accuracy.low <= right(review, truth) <= review.accuracy.high
    assert review.accuracy.value == pytest.approx(right(review, truth), abs=2.5)


def test_an_audit_takes_the_answers_that_were_given_since_it_began():
    answers = dict.fromkeys([0, 1, 3, 5], Answer("a", True))
    answers |= dict.fromkeys([2, 6], Answer("a", False, late=True)) | {4: Answer("a", False)}
    assert list(audited_rows(np.arange(9), answers)) == [0, 1, 2, 3, 5]


def test_answers_that_wait_for_skipped_ones_are_mentioned(start, caplog):
    review, truth = start()
    review.answer(truth[review.audit(30)["sample"][8:]])
    assert review.accuracy is None
    assert "22 of the audit's answers don't count" in caplog.text


def test_a_class_without_words_has_no_narrow_range_before_an_audit(start):
    review, truth = start(count=40)
    review.answer(dict.fromkeys(truth.index[::4][:8], "None of these"))
    none = review.counts.set_index("class").loc["(none)"]
    assert (none["low"], none["high"]) == (8, 40)


def test_an_audit_checks_the_rejected_samples_too(start, workspace):
    _, truth = start()
    samples = Session("job").pool.given
    write_samples(workspace.runs / "job", samples, 0.3)
    (review := zslray.Review("job")).answer(truth[review.audit(100)["sample"]])
    assert (review.predictions["class"] == "(none)").sum() > 30
    counts = review.counts.set_index("class")
    assert counts.loc["(none)", "low"] < counts.loc["(none)", "high"] < 30
    assert all(counts["high"][:4] >= 100)


def test_a_save_that_met_a_full_disk_is_finished_by_the_next(start, mlflow_db, monkeypatch):
    review, truth = start(count=40)
    review.answer(truth[:3])
    write = Folder.write

    for last in ("samples.parquet", "model.safetensors", "outcome.json"):

        def filling(folder, name, content, last=last):
            if name == last:
                raise OSError(errno.ENOSPC, "The disk is full.")
            write(folder, name, content)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
            patch.setattr(Folder, "write", filling)
            review.save("checked")
    saved = review.save("checked")
    assert (saved.metrics["review/answered"], review.save("checked").run_id) == (3, saved.run_id)
    review.answer(truth[:4])
    for taken in ("checked", "job"):
        with pytest.raises(InputError, match="exists"):
            review.save(taken)


def test_an_imported_table_is_reviewed_by_its_ids_and_counted_by_its_rows(mlflow_db):
    random, labels = np.random.default_rng(0), np.arange(100) % 5
    classes = pd.DataFrame(random.normal(size=(5, 4)), list("abcde"), list("wxyz"))
    table = classes.iloc[labels].reset_index(names="label").assign(id=np.arange(100))
    table[list("wxyz")] = (table[list("wxyz")] + random.normal(10, 0.7, (100, 4))).round(3)
    given = table.assign(label=table["label"].where((table["id"] < 50) & (labels < 3)))
    zslray.import_table(given, attributes=classes.reset_index(names="class"), name="own")
    review = zslray.Review(zslray.train("prototypes", "own", in_process=True))
    pool = table[given["label"].isna()]
    assert list(review.predictions["sample"]) == list(pool["id"].astype(str))
    review.answer({at: table["label"][int(at)] for at in review.audit(30)["sample"]})
    saved = review.save().name
    pd.testing.assert_frame_equal(zslray.count(saved, pool[list("wxyz")]), zslray.count(saved))


def test_with_everything_answered_the_counts_are_exact(start, mlflow_db, caplog):
    review, truth = start(count=60)
    review.answer(truth[review.audit(30)["sample"]])
    truth[truth == truth.iloc[0]] = "(none)"
    truth.iloc[:3] = "newt"
    review.answer(truth)
    assert caplog.text.count("answers add") == caplog.text.count("add the class 'newt'") == 1
    saved = review.save()
    for counts in (review.counts, zslray.count(saved.name), saved.tables()["counts"]):
        counts = counts.set_index("class")
        expected = truth.value_counts().reindex(counts.index, fill_value=0)
        assert all((counts[column] == expected).all() for column in ("count", "low", "high"))
        assert (counts["present"] == (expected > 0)).all()
    assert (review.accuracy, saved.metrics["review/accuracy"]) == ((100, 100, 100), 100)
    assert review.save().run_id == saved.run_id
    assert saved.name in zslray.report().render("html")
    with pytest.raises(InputError, match="would lose the answers"):
        zslray.evaluate(saved.name)
    assert zslray.load_model(saved.name).predict(zslray.load_data("job").pooled) == list(truth)


def test_answers_can_be_changed_taken_back_and_undone(start):
    review, truth = start(count=40)
    before, other = review.predictions, zslray.Review("job")
    review.answer({1: truth["2"]})
    other.answer({"1": truth["3"].upper(), "2": "(none)"})
    assert list(review.predictions["class"][:2]) == [truth["3"], "(none)"]
    review.answer({"1": None})
    assert review.predictions["probability"][0] < 1
    review.undo()
    review.undo()
    assert other.predictions.loc[0, ["class", "probability"]].tolist() == [truth["2"], 1]
    other.undo()
    pd.testing.assert_frame_equal(review.predictions, before)
    for mistake, message in [({"1": "a", "41": "a"}, "no sample '41'"), ({"1": " "}, "can't name")]:
        with pytest.raises(InputError, match=message):
            review.answer(mistake)
    with pytest.raises(InputError, match="no answer to undo"):
        review.undo()


@pytest.mark.parametrize("method", ["prototypes", "joint"])
def test_any_run_with_a_pool_can_be_reviewed(workspace, method):
    finished_run(workspace, method)
    review, data = zslray.Review(method), zslray.load_data("digit-sets")
    truth = pd.Series(np.array(data.class_names)[data.labels], np.arange(len(data.labels)) + 1)
    pd.testing.assert_frame_equal(review.counts, zslray.count(method), atol=1e-3)
    review.answer(truth[review.suggest(5)["sample"].astype(int)])
    review.answer(truth[review.audit(40)["sample"].astype(int)])
    found = right(review, truth[review.predictions["sample"].astype(int)])
    assert review.accuracy.value == pytest.approx(found, abs=15)


def test_a_run_without_a_pool_is_refused(workspace):
    finished_run(workspace)
    with pytest.raises(InputError, match="has no pool"):
        zslray.Review("eszsl")


@pytest.fixture
def labelled(tmp_path, monkeypatch, siglip, brief_uploads):
    monkeypatch.chdir(tmp_path)
    for at, file in enumerate(sorted(colour_folders(tmp_path / "photos", 8).rglob("*.png"))[1:]):
        exif, taken = Image.Exif(), f"2024:0{5 + at % 2}:1{at % 4} 10:00:00"
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
        Image.open(file).copy().save(file, exif=exif)
    return lambda names, **more: zslray.label("photos", names, backbone=siglip, **more)


def test_answers_follow_a_picture_to_another_name_and_another_list(labelled, tmp_path, cli):
    first, names = labelled(list(COLOURS), reject=0.2), list(COLOURS)
    review = zslray.Review(first)
    for counts in (review.counts, zslray.count(first.name)):
        pd.testing.assert_frame_equal(counts, first.counts)
    stored = zslray.train("names", first.name, name=first.name, in_process=True).tables()["counts"]
    pd.testing.assert_frame_equal(stored, first.counts.assign(checked=False))
    assert first.counts["class"].iloc[-1] == "(none)"

    review.answer(
        {f"photos/{names[0]}/03.png": names[1], tmp_path / f"photos/{names[1]}/00.png": "=x"}
    )
    assert "has answered 2 samples" in cli("count", first.name).err
    shutil.move(f"photos/{names[0]}/03.png", "photos/moved.png")
    again = labelled([*names, "pink", "grey"])
    answered = again.predictions.query("probability == 1").set_index("sample")["class"]
    assert answered.to_dict() == {"photos/moved.png": names[1], f"photos/{names[1]}/00.png": "=x"}
    for counts in (zslray.count(again.name), zslray.count(again.name, "photos")):
        pd.testing.assert_frame_equal(counts, again.counts)
    zslray.Review(again).export("labels.csv")
    exported = pd.read_csv("labels.csv").query("decided_by == 'person'")
    assert sorted(exported["class"]) == ["'=x", names[1]]
    changed = labelled([names[1], "pink"]).predictions.query("probability == 1")
    assert changed[["sample", "class"]].to_numpy().tolist() == [["photos/moved.png", names[1]]]
    assert (labelled(["sunny", "cloudy"]).predictions["probability"] < 1).all()


def test_pictures_are_counted_by_folder_and_date(labelled, cli):
    run = labelled(list(COLOURS)).name
    for inputs in ((), ("photos",)):
        found = pd.DataFrame(cli("count", run, *inputs, "--by", "month", "--json").json["counts"])
        months = found.groupby("month")["count"].sum().to_dict()
        assert months == {"(unknown)": 1, "2024-05": 12, "2024-06": 11}
    both = zslray.count(run, by=["folder", "day"])
    assert list(both)[:3] == ["folder", "day", "class"]
    assert both.groupby("folder")["count"].sum().to_dict() == {f"photos/{c}": 8 for c in COLOURS}
    assert "Did you mean 'month'" in cli("count", run, "--by", "moth").err


def test_texts_are_counted_by_a_column(text_encoder, brief_uploads):
    texts = ["a bill", "", "no power", "a leak", "a bill"]
    table = pd.DataFrame({"text": texts, "Site": ["east", "east", "west", None, "west"]})
    options = {"backbone": text_encoder, "skip_bad": True, "text": ["text"]}
    run = zslray.label(table, ["ox", "hen"], **options).name
    for inputs in (None, table):
        counts = zslray.count(run, inputs, by="site", skip_bad=True).groupby("site")["count"]
        assert counts.sum().to_dict() == {"(unknown)": 1, "east": 1, "west": 2}
    (review := zslray.Review(run)).answer({0: "hen"})
    found = review.predictions
    assert (list(found["class"][[0, 1, 4]]), found["probability"][4]) == (
        ["hen", "(skipped)", "hen"],
        1,
    )


def test_a_batch_unlike_the_pool_gets_a_warning(start, caplog):
    start(swapped=True)
    usual = np.array(zslray.load_data("job").pooled[:120])
    zslray.count("job", usual)
    assert "unlike" not in caplog.text
    strangers = torch.nn.functional.normalize(torch.eye(24)[10] + 0.01 * torch.tensor(usual[:80]))
    batch = np.vstack([usual, strangers])
    zslray.count("job", batch)
    assert "% of these samples are unlike" in caplog.text
    none = zslray.count("job", batch, reject=0.05).set_index("class").loc["(none)"]
    assert 80 <= none["count"] == none["low"] == none["high"] < 95
