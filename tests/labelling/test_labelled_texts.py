"""What a person's labels do to a run of `label`: as examples, as answers and as the truth."""

from functools import partial

import pandas as pd
import pytest

import zslray
from zslray.experiment.truth import scores
from zslray.labelling.review.session import Session

WORDS = ["ox", "hen", "zzz quiz", "pay me back", "a leak", "no power", "blue sky", "old map"]


@pytest.fixture
def texts(text_encoder, brief_uploads):
    """Labels 8 texts, whose ids count down, as the run `run`."""

    def label(words=WORDS, column="text", classes=("ox", "hen"), **more):
        table = pd.DataFrame({"id": range(len(words), 0, -1), column: words, "shop": "north"})
        more = {"name": "run", "backbone": text_encoder, "text": [column]} | more
        return zslray.label(table, list(classes), **more)

    return label


def labels(by_id):
    return pd.DataFrame({"id": list(by_id), "label": list(by_id.values())})


def test_a_saved_review_is_not_scored_on_its_answers(texts):
    (review := zslray.Review(texts().name)).answer({"8": "hen", "7": "ox"})
    scored = zslray.evaluate(review.save().name, truth=labels({8: "hen", 7: "ox", 6: "ox"}))
    assert scored.tables()["truth-samples"]["sample"].tolist() == ["6"]


def test_a_refit_keeps_its_runs_ids_and_rejection(texts):
    texts(reject=0.3)
    truth = labels({8: "ox", 7: "hen", 2: "ox"})
    own, refit = (zslray.evaluate("run", truth=truth, name=name) for name in (None, "again"))
    pd.testing.assert_frame_equal(refit.tables()["truth-samples"], own.tables()["truth-samples"])
    pd.testing.assert_frame_equal(zslray.count("again"), zslray.count("run"))


def test_ids_that_a_run_never_recorded_are_said_to_be_row_numbers(texts, workspace):
    texts()
    assert "row numbers" not in zslray.evaluate("run", truth=labels({1: "ox"})).notes[-1]
    (workspace.runs / "run" / "samples").remove()
    assert "row numbers" in zslray.evaluate("run", truth=labels({1: "ox"})).notes[-1]


def test_other_texts_under_the_same_ids_are_refused(texts):
    texts(column="body")
    truth = labels({8: "ox", 7: "hen"}).assign(needs_review="yes")
    assert zslray.evaluate("run", truth=truth.assign(message=["ox", "hen"], remark="not sure"))
    with pytest.raises(zslray.InputError, match=r"column 'message'.*Head it 'body'"):
        zslray.evaluate("run", truth=truth.assign(message=["ox", "a dog barks"]))


def test_each_copy_of_a_text_is_scored_and_an_empty_one_is_not(texts):
    texts(words := ["ox", "hen", "ox", "ox"])
    truth = pd.DataFrame({"text": [*words, ""], "label": ["ox", "Cars", "cars", "ox", "ox"]})
    scored = zslray.evaluate("run", truth=truth)
    table = scored.tables()["truth-samples"]
    assert dict(zip(table["sample"], table["class"], strict=True)) == (
        {"4": "ox", "3": "Cars", "2": "Cars", "1": "ox"}
    )
    assert "1 are of samples that are skipped" in scored.notes[-1]


def test_a_rejection_is_no_forecast():
    table = pd.DataFrame({"class": ["(none)", "ox"], "probability": [0, 0.75]})
    assert scores(table.assign(predicted=table["class"])).tolist() == [[100, 100, 25]]


def test_one_example_of_each_class_needs_no_option(texts):
    examples = labels(dict.fromkeys(range(8, 0, -1), "") | {8: "hen", 5: "ox"})
    assert texts(examples=examples).predictions["class"][[0, 3]].tolist() == ["hen", "ox"]


def test_a_repeated_example_is_learnt_once(texts):
    examples = pd.DataFrame({"text": ["a cow", "an egg"], "label": ["ox", "hen"]})
    repeated = examples.iloc[[0] * 40 + [1]].reset_index(drop=True)
    once, often = texts(examples=examples), texts(examples=repeated, name="often")
    assert often.notes == once.notes
    texts(name="plain")
    once, often = (zslray.predict("plain", WORDS, examples=each) for each in (examples, repeated))
    pd.testing.assert_frame_equal(often, once)


def test_labels_that_the_model_cannot_tell_apart_are_kept_or_reported(texts):
    words = ["Turkey", "turkey", *WORDS]
    taught = texts(words, examples=labels({10: "ox", 9: "hen"}), name="taught")
    assert "1 examples did not keep their label, such as 10" in " ".join(taught.notes)

    zslray.Review(texts(words).name).answer({"10": "ox", "9": "hen"})
    table = texts(words, top=2).predictions
    assert table[table["rank"] == 1]["class"].tolist()[:2] == ["ox", "hen"]
    assert not table.duplicated(["sample", "class"]).any()


def test_a_run_has_one_count_whatever_is_asked_later(texts):
    first = texts(words := [*WORDS, ""], reject=0.3, skip_bad=True)
    assert "(none)" in set(first.counts["class"])
    later = texts(words, skip_bad=True)
    assert "(none)" not in {*later.counts["class"], *later.predictions["class"]}
    assert "keeps --reject 0.3" in " ".join(later.notes)
    assert "(none)" in set(zslray.Review("run").counts["class"])
    for inputs in (None, words):
        pd.testing.assert_frame_equal(zslray.count("run", inputs, skip_bad=True), first.counts)
    zslray.remove_data("run")
    new = [f"{word} again" for word in WORDS]
    counts, rejecting, plain = (zslray.count("run", new, reject=r) for r in (None, 0.3, 0))
    pd.testing.assert_frame_equal(counts, rejecting)
    assert set(counts["class"]) - set(plain["class"]) == {"(none)"}


def test_a_folder_of_examples_leaves_the_tables_columns(texts, tmp_path):
    (tmp_path / "right" / "ox").mkdir(parents=True)
    (tmp_path / "right" / "ox" / "1.txt").write_text("a cow")
    texts(examples=tmp_path / "right")
    assert set(zslray.count("run", by="shop")["shop"]) == {"north"}


def said(run):
    return {row: answer.name for row, answer in Session(run).answers.items()}


@pytest.mark.parametrize("shared", [["other"], ["Misc.", "not sure"]])
def test_another_question_neither_changes_nor_loses_answers(texts, shared):
    species, rest = zslray.Review(texts(classes=["heron", *shared]).name), shared[0]
    habitat = zslray.Review(texts(classes=["lake", *shared], name="habitat").name)
    species.answer({"8": "heron", "7": rest, "4": "(none)"})
    assert not said("habitat")
    habitat.answer({"8": "lake", "7": "lake", "6": rest, "5": rest})
    habitat.answer({"8": None, "6": "river"})
    assert said("run") == {0: "heron", 1: rest, 4: "(none)"}
    species.undo()
    with pytest.raises(zslray.InputError, match="no answer to undo"):
        species.undo()
    assert (said("run"), said("habitat")) == ({}, {1: "lake", 2: "river", 3: rest})

    # Nor does a pool undo what was said of another, with which it shares a sample.
    with pytest.raises(zslray.InputError, match="no answer to undo"):
        zslray.Review(texts(["ox", "a yak"], classes=["lake", *shared], name="few").name).undo()


def test_other_holds_for_a_new_list_only_if_that_offers_nothing_new(texts):
    first = zslray.Review(texts(classes=["heron", "duck", "other"]).name)
    first.answer({"8": "heron", "7": "other", "6": "swan", "5": "(none)"})
    texts(classes=["heron", "duck", "swan", "other"], name="same")
    assert said("same") == said("run")
    longer = zslray.Review(texts(classes=["heron", "duck", "egret", "other"], name="longer"))
    assert said("longer") == {0: "heron", 2: "swan"}
    longer.answer({"8": None})
    assert (said("longer"), said("run")[0]) == ({2: "swan"}, "heron")


def test_an_export_gives_no_guess_of_the_model_as_an_example(texts, tmp_path):
    (review := zslray.Review(texts().name)).answer({"8": "hen", "7": "ox"})
    review.export(file := tmp_path / "reviewed.xlsx")
    with pytest.raises(zslray.InputError, match=r"'decided_by': the model decided 6"):
        texts(examples=file, name="again")
    texts(examples=pd.read_excel(file).query("decided_by == 'person'"), name="again")
    assert len(zslray.load_data("again").examples) == 2


def test_labels_by_row_number_are_examples_for_their_own_batch_alone(
    text_encoder, brief_uploads, tmp_path
):
    label = partial(zslray.label, classes=["ox", "hen"], backbone=text_encoder)
    january, february, out = WORDS[:4], WORDS[4:], tmp_path / "january.csv"
    run = label(january, out=out).name
    label(february)
    for command in (label, partial(zslray.predict, run)):
        with pytest.raises(zslray.InputError, match=r"by row number.*other samples"):
            command(february, examples=out)
    assert all(zslray.predict(run, january, examples=out)["probability"] == 1)
    assert all(label(january, examples=out).predictions["probability"] == 1)


def test_an_audit_waits_for_no_copy(texts):
    review = zslray.Review(texts(WORDS * 4).name)
    review.answer(dict.fromkeys(review.audit(1)["sample"], "ox"))
    assert (len(said("run")), Session("run").uncounted) == (4, 0)


def test_another_question_leaves_an_audit_whole(texts):
    species = zslray.Review(texts(classes=["heron", "duck", "swan", "other"]).name)
    species.answer(drawn := dict.fromkeys(species.audit(4)["sample"], "duck"))
    habitat = texts(classes=["lake", "river", "sea", "other"], name="habitat")
    zslray.Review(habitat.name).answer(dict.fromkeys(drawn, "other"))
    assert Session("run").audited == 4


def test_undo_never_passes_over_the_last_answer(texts):
    (few := zslray.Review(texts(WORDS[:2], name="few").name)).answer({"2": "hen"})
    zslray.Review(texts().name).answer({"7": "ox", "1": "ox"})
    with pytest.raises(zslray.InputError, match="no answer to undo"):
        few.undo()


def test_an_example_finds_its_text_however_the_accents_are_saved(texts):
    texts(["caf\u00e9", "hen"])
    scored = zslray.evaluate("run", truth=pd.DataFrame({"text": ["cafe\u0301"], "label": ["ox"]}))
    assert scored.tables()["truth-samples"]["sample"].tolist() == ["2"]


@pytest.mark.slow
@pytest.mark.usefixtures("private_ray")
def test_workers_count_with_the_runs_rejection(texts, tmp_path):
    rejected = texts(reject=0.3).counts.iloc[-1]
    pd.DataFrame({"text": WORDS}).to_parquet(file := tmp_path / "texts.parquet")
    found = zslray.count("run", file, gpus=0).iloc[-1]
    assert (found["class"], found["count"]) == ("(none)", rejected["count"])
