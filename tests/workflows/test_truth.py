"""`evaluate --truth`, and what MLflow, `report` and `compare` make of it."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zslray
from tests.finished_runs import finished_run
from tests.own_data import sensors
from tests.processes import mlflow_runs, steps
from tests.tiny_backbones import COLOURS, colour_folders, tiny_image_text_model, tiny_text_encoder


def test_two_runs_on_one_folder_are_scored_and_compared(cli, mlflow_db, workspace, tmp_path):
    photos = colour_folders(tmp_path / "photos", 8)
    random = np.random.default_rng(0)
    # Pictures that the model can hardly tell from an example would count as copies of it.
    for file in sorted(photos.glob("*/*.png")):
        colour = np.array(COLOURS[file.parent.name]) + random.uniform(-120, 120, (2, 2, 3))
        Image.fromarray(colour.clip(0, 255).astype(np.uint8)).resize((32, 32)).save(file)
    backbone = tiny_image_text_model(tmp_path / "siglip")
    for file in photos.glob("*/0[01].png"):
        (tmp_path / "right" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "right" / file.parent.name)
    plain = zslray.label(photos, list(COLOURS), backbone=backbone, name="plain")
    zslray.label(
        photos, list(COLOURS), backbone=backbone, name="taught", examples=tmp_path / "right"
    )
    assert "zslray evaluate plain --truth" in cli("compare", "plain", "taught").err

    table = plain.predictions
    right = table["class"] == table["sample"].str.split("/").str[-2]
    printed = cli("evaluate", "plain", "--truth", photos, "--precision", "0.7", "--json").json
    assert printed["metrics"]["truth/accuracy"] == pytest.approx(100 * right.mean())
    assert [row["wanted"] for row in printed["thresholds"]] == [70, 80, 90, 95, 99]
    logged = mlflow_runs(mlflow_db)[0]["plain"].data.metrics
    assert logged["truth/per_class"] == printed["metrics"]["truth/per_class"]

    taught = zslray.evaluate("taught", truth=photos)
    assert len(taught.tables()["truth-samples"]) == 6 * len(COLOURS)
    assert f"{2 * len(COLOURS)} more are left out" in taught.notes[-1]
    assert "learnt from all" in cli("evaluate", "taught", "--truth", tmp_path / "right").err
    assert "Commonest confusions" in cli("evaluate", "plain", "--truth", photos).out

    others = right[~table["sample"].str.contains("0[01].png")]
    expected = taught.metrics["truth/accuracy"] - 100 * others.mean()
    for _ in ("in storage", "in MLflow alone"):
        found = zslray.compare("taught", "plain").metrics["truth/accuracy"]
        assert found["difference"] == pytest.approx(expected)
        assert found["low"] <= expected <= found["high"]
        report = zslray.report("plain", "taught", figures=False)
        assert report.table["metric"].value_counts()["truth/calibration_error"] == 2
        assert "Against your labels" in report.render()
        workspace.runs.remove()


def test_a_label_column_is_offered_and_scores_by_id(cli, mlflow_db, tmp_path):
    texts = ["please pay me back", "pay me back please", "zzz quiz fuzz", "fuzz zzz quiz"]
    labels = ["Refund", "refnud", "other", ""]
    pd.DataFrame({"id": list("abcd"), "text": texts, "label": labels}).to_csv(
        file := tmp_path / "tickets.csv", index=False
    )
    classes = {"refund": "please pay me back", "other": "zzz quiz fuzz"}
    result = zslray.label(file, classes, backbone=tiny_text_encoder(tmp_path / "e"), name="run")
    assert "3 samples have a label" in result.notes[-1]
    assert "evaluate run --truth" in result.notes[-1] and "--examples" in result.notes[-1]

    scored = zslray.evaluate("run", truth=file)
    assert scored.tables()["truth-samples"]["class"].tolist() == ["refund", "refnud", "other"]
    assert "Did you mean 'refund'?" in scored.notes[-1]
    again = zslray.evaluate("run", truth=pd.DataFrame({"id": ["d"], "label": ["other"]}))
    assert again.tables()["truth-samples"]["sample"].tolist() == ["d"]
    assert (
        mlflow_runs(mlflow_db)[0]["run"].data.metrics["truth/accuracy"]
        == again.metrics["truth/accuracy"]
    )
    assert cli("evaluate", "run", "--truth", file, "--precision", "95").status == 2


def test_a_trained_run_is_not_scored_on_its_training_samples(workspace, mlflow_db):
    _, samples = sensors(workspace)
    finished_run(workspace, data="sensors")
    scored = zslray.evaluate("eszsl", truth=samples)
    table, trained = scored.tables()["truth-samples"], zslray.load_data("sensors").splits["train"]
    assert len(table) == len(samples) - len(trained)
    expected = zslray.predict("eszsl", samples).set_index("sample")["class"]
    assert table["predicted"].tolist() == expected[table["sample"]].tolist()
    assert "test/zsl" in scored.metrics
    assert {"test", "truth"} == set(zslray.report("eszsl", figures=False).table["scored_on"])
    zslray.train("eszsl", "sensors", name="eszsl", in_process=True)
    runs, client = mlflow_runs(mlflow_db)
    assert steps(client, runs["eszsl"], "truth/accuracy") == [0]


def test_a_tables_pool_is_scored_as_predict_scores_it(workspace, mlflow_db):
    """Its columns have mixed units, so they must be standardised first."""
    sensors(workspace)
    finished_run(workspace, "prototypes", data="sensors")
    data = zslray.load_data("sensors")
    rows = data.splits["test_unseen"]
    truth = pd.DataFrame({"id": rows + 1, "label": np.array(data.class_names)[data.labels[rows]]})
    table = zslray.evaluate("prototypes", truth=truth).tables()["truth-samples"]
    expected = zslray.predict("prototypes", data.pooled[rows])
    assert table["predicted"].tolist() == expected["class"].tolist()
    np.testing.assert_allclose(table["probability"], expected["probability"], atol=1e-4)


def test_a_validation_run_is_scored_on_the_unlabelled_samples(workspace, mlflow_db):
    data = zslray.load_data("digit-sets")
    rows, labels = data.splits["test_unseen"][:5], np.array(data.labels)
    truth = pd.DataFrame({"id": rows + 1, "label": np.array(data.class_names)[labels[rows]]})
    labels[rows] = -1
    splits = {**data.splits, "test_unseen": data.splits["test_unseen"][5:], "unlabelled": rows}
    zslray.save_data(replace(data, labels=labels, splits=splits), name="own")
    finished_run(workspace, "prototypes", data="own", fold=0)
    table = zslray.evaluate("prototypes", truth=truth).tables()["truth-samples"]
    assert table["sample"].tolist() == truth["id"].astype(str).tolist()


def test_an_imported_table_is_scored_by_its_own_ids(workspace, mlflow_db, monkeypatch):
    classes, samples = sensors(workspace)
    samples["id"] = ids = np.arange(len(samples))[::-1]
    pool = samples["label"] == "late"
    zslray.import_table(samples.mask(samples == "late"), attributes=classes, name="own")
    finished_run(workspace, "prototypes", data="own")
    truth = pd.DataFrame({"id": ids[pool], "label": "late"})
    scored = zslray.evaluate("prototypes", truth=truth)
    expected = zslray.predict("prototypes", samples[pool])
    table = scored.tables()["truth-samples"]
    assert table["sample"].tolist() == expected["sample"].tolist()
    np.testing.assert_allclose(table["probability"], expected["probability"], atol=1e-4)
    assert "row numbers" not in scored.notes[-1]
    assert zslray.Review("prototypes").predictions["sample"].tolist() == table["sample"].tolist()
    with pytest.raises(zslray.InputError, match="'19'"):
        zslray.evaluate("prototypes", truth=pd.concat([truth, truth[:1].assign(label="a")]))
