import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zslray
from tests.finished_runs import finished_run
from tests.own_data import colours, sensors
from zslray.data.store import open_dataset
from zslray.encoders.pixels import Preprocessor
from zslray.methods.registry import METHODS, find_method
from zslray.workflows.predict import check_out


@pytest.fixture
def tables(workspace):
    tables = sensors(workspace)
    finished_run(workspace, data="sensors")
    return tables


def accuracy(predictions, truth):
    return 100 * (predictions["class"] == truth).groupby(truth).mean().mean()


def features_of(dataset, method, rows):
    return getattr(dataset, find_method(method).features)[rows]


@pytest.mark.parametrize("method", METHODS)
def test_predictions_give_the_logged_accuracy_and_take_new_classes(workspace, method):
    metrics = finished_run(workspace, method).outcome().metrics
    dataset = open_dataset(workspace, "digit-sets")
    for metric, split, among in [
        ("seen", "test_seen", "all"),
        ("unseen", "test_unseen", "all"),
        ("zsl", "test_unseen", "unseen"),
    ]:
        features = features_of(dataset, method, rows := dataset.splits[split])
        truth = np.array(dataset.class_names)[dataset.labels[rows]]
        predictions = zslray.predict(method, features, among=among)
        assert accuracy(predictions, truth) == pytest.approx(metrics[f"test/{metric}"])

    added = pd.DataFrame([[1] * 4 + [0] * 6], columns=dataset.attribute_names)
    added.insert(0, "class", "new")
    everything = zslray.predict(method, features[:1], top=999, classes=added)
    assert set(everything["class"]) == {*dataset.class_names, "new"}
    assert everything["probability"].sum() == pytest.approx(1)
    assert everything["probability"].is_monotonic_decreasing


def test_a_benchmarks_test_samples_give_the_logged_accuracy(workspace, shared_data, cli, tmp_path):
    cli("data", "import", "xlsa17", shared_data / "CUB", "--features", "dinov2s", "--name", "cub")
    logged = finished_run(workspace, data="cub").outcome().metrics["test/zsl"]
    dataset = open_dataset(workspace, "cub")
    rows = dataset.splits["test_unseen"]
    pd.DataFrame(dataset.pooled[rows]).add_prefix("f").to_parquet(tmp_path / "test.parquet")
    printed = cli("predict", "eszsl", tmp_path / "test.parquet", "--among", "unseen")
    truth = np.array(dataset.class_names)[dataset.labels[rows]]
    assert accuracy(pd.read_csv(io.StringIO(printed.out)), truth) == pytest.approx(logged)


def test_columns_are_matched_by_name_and_names_stay_text(tables, cli, tmp_path):
    samples = tables[1].query("label in ['=cmd', '<b>']")[::20].assign(id=["@one", "two"])
    samples[samples.columns[::-1]].to_csv(tmp_path / "in.csv", index=False)
    command = "predict", "eszsl", tmp_path / "in.csv", "--among", "unseen"
    lines = [line.rsplit(",", 1)[0] for line in cli(*command).out.splitlines()]
    assert lines == ["sample,rank,class", "'@one,1,'=cmd", "two,1,<b>"]

    printed = cli(*command, "--top", 2, "--out", tmp_path / "out.parquet", "--json")
    stored = pd.read_parquet(tmp_path / "out.parquet")
    assert stored["class"].tolist() == ["=cmd", "<b>", "<b>", "=cmd"]
    assert stored.to_dict("records") == printed.json["predictions"]


def test_a_class_added_from_the_users_own_table_is_recognised(tables, caplog):
    classes, samples = tables
    late = samples[samples["label"] == "late"]
    predictions = zslray.predict("eszsl", late, among="unseen", classes=classes.iloc[:, ::-1])
    assert set(predictions["class"]) == {"late"}
    assert "10 of these classes already" in caplog.text


def test_a_data_sets_own_rows_are_classified_as_the_tables_are(tables):
    model, data, raw = zslray.load_model("eszsl"), zslray.load_data("sensors"), tables[1][:200]
    np.testing.assert_allclose(model.scores(np.array(data.pooled)), model.scores(raw), atol=1e-3)
    fewer = dataclasses.replace(data, origin={})
    np.testing.assert_allclose(fewer.arrays["pooled"], data.arrays["pooled"], atol=1e-5)
    assert zslray.save_data(data, name="again").fingerprint == data.fingerprint


def test_count_counts_a_batch_and_without_a_pool_asks_for_one(tables, cli, tmp_path):
    tables[1].query("label in ['a', 'b']")[5:].to_csv(tmp_path / "in.csv")
    counts = cli("count", "eszsl", tmp_path / "in.csv", "--json").json["counts"]
    assert list(counts[0]) == ["class", "count", "low", "high", "present"]
    assert (len(counts), sum(row["count"] for row in counts)) == (10, 35)
    assert "Give the samples to count" in cli("count", "eszsl").err


def test_a_table_of_examples_adds_a_class(tables, cli, tmp_path, caplog):
    late = tables[1].query("label == 'late'")
    other = tables[1][:1].assign(label="(none)")
    pd.concat([late[:3].assign(label=["Late", "late", None]), other]).to_csv(tmp_path / "few.csv")
    pd.concat([late[4:], other]).to_csv(tmp_path / "in.csv")
    printed = cli("predict", "eszsl", tmp_path / "in.csv", "--examples", tmp_path / "few.csv")
    assert pd.read_csv(io.StringIO(printed.out))["class"].tolist() == ["Late"] * 16 + ["(none)"]
    assert "add the class 'Late'" in printed.err + caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eszl in.csv", "Did you mean 'eszsl'"),
        ("eszsl absent.csv", "absent.csv"),
        ("eszsl short.csv", "sensor 3"),
        ("eszsl narrow.npy", "shape (n, 6)"),
        ("eszsl nan.npy", "Sample 2 has a non-finite"),
        ("eszsl .", "no backbone"),
        ("eszsl in.csv --top 0", "1 or more"),
        ("eszsl in.csv --reject 5", "such as 0.05"),
        ("eszsl in.csv --examples short.csv", "sensor 3"),
        ("eszsl in.csv --out in.csv", "would be overwritten"),
        ("eszsl in.csv --out out.txt", ".parquet"),
        ("eszsl in.csv --out nan.npy/out.csv", "can't be written"),
        ("eszsl in.csv --out ~nouser/out.csv", "home folder ~nouser"),
        ("eszsl in.csv --out ~nouser/out/", "home folder ~nouser"),
        ("eszsl in.csv --explain ~nouser/why", "home folder ~nouser"),
        ("eszsl in.csv --classes in.csv", "'w'"),
        ("eszsl in.csv --explain why", "Only a composition"),
    ],
)
def test_mistakes_are_named_and_write_nothing(
    tables, cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    tables[1].to_csv("in.csv", index=False)
    tables[1].drop(columns="sensor 3").to_csv("short.csv", index=False)
    np.save("narrow.npy", np.zeros((2, 5)))
    np.save("nan.npy", np.array([[0] * 6, [np.nan] * 6]))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    printed = cli("predict", *arguments.split())
    assert (printed.status, printed.out) == (2, "")
    assert message in printed.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_texts_are_not_taken_for_files_that_the_output_might_replace(write):
    old = write("sample", "out.csv")
    assert check_out(old, [["~5 days late", "late " * 100, "a\0b", None]]) == old
    with pytest.raises(zslray.InputError, match="would be overwritten"):
        check_out(old, [None, ["a text", old]])


def test_images_are_classified_as_their_stored_features_are(workspace, tmp_path):
    dataset = colours(workspace, tmp_path)
    finished_run(workspace, data="colours")
    predictions = zslray.predict("eszsl", tmp_path / "images")
    assert tuple(predictions["sample"]) == dataset.image_paths
    expected = zslray.predict("eszsl", dataset.pooled)
    assert predictions["probability"].tolist() == pytest.approx(expected["probability"], abs=0.05)

    corrected = predictions[:2].assign(**{"class": "other"})
    corrected.to_csv(tmp_path / "corrected.csv", index=False)
    for examples, last in ((tmp_path / "corrected.csv", "other"), (tmp_path / "images", "class6")):
        table = zslray.predict("eszsl", dataset.pooled[-1:], top=9, examples=examples)
        assert max(table["class"]) == last

    finished_run(workspace, "composition", data="colours")
    zslray.predict("composition", dataset.image_paths[:2], explain=tmp_path / "why")
    written = sorted(path.name for path in (tmp_path / "why").iterdir())
    assert written == ["01-00.png", "02-01.png", "explanations.csv"]

    (tmp_path / "images" / "broken.jpg").write_text("no image")
    with pytest.raises(zslray.InputError, match=r"broken\.jpg"):
        zslray.predict("eszsl", tmp_path / "images")


def test_explanations_list_the_strongest_reasons_and_their_regions(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr("zslray.workflows.explain.PICTURES", 1)
    monkeypatch.setattr("zslray.workflows.explain.LISTED", 2)
    finished_run(workspace, "composition")
    model, regions = zslray.load_model("composition"), open_dataset(workspace, "digit-sets").regions
    best = zslray.predict(model, regions[:3], top=2, explain=tmp_path)["class"][::2].tolist()
    expected = []
    for sample, (parts, maps) in enumerate(zip(*model.explain(regions[:3], best), strict=True)):
        order = sorted(range(10), key=lambda attribute: -parts[attribute])
        for a in [a for a in order[:2] if parts[a] > 0] + [a for a in order[-2:] if parts[a] < 0]:
            row, column = divmod(maps[a].argmax(), 3)
            expected.append(
                [sample + 1, best[sample], model.schema.attributes[a], row + 1, column + 1]
            )
    table = pd.read_csv(tmp_path / "explanations.csv", dtype={"attribute": str})
    assert table.drop(columns=["class_has", "contribution"]).to_numpy().tolist() == expected
    for name, attribute, has in table[["class", "attribute", "class_has"]].to_numpy():
        assert (has == "more") == (str(model.schema.attributes.index(attribute)) in name)
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_attention_is_drawn_on_the_crop_that_the_backbone_saw(workspace, tmp_path, monkeypatch):
    dataset = colours(workspace, tmp_path)
    finished_run(workspace, "composition", data="colours")
    Image.effect_noise((90, 40), 80).save(file := tmp_path / "wide.png")
    drawn = []
    monkeypatch.setattr("zslray.reports.attention._tile", lambda *given: drawn.append(given[2]))
    zslray.predict("composition", file, explain=tmp_path / "why")
    np.testing.assert_array_equal(drawn[0], Preprocessor.of(dataset.source).load(file))
    assert not np.array_equal(drawn[0], Preprocessor().load(file))
