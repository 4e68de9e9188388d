"""From images to a stored backbone, and to models that carry it."""

import shutil
from dataclasses import replace
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import zslray
from tests.finished_runs import finished_run
from tests.tiny_backbones import colour_folders, tiny_backbone, tiny_image_text_model
from zslray.data import tuned
from zslray.experiment.record import RunRecord
from zslray.tracking.connection import connect

SHADES = {f"shade{n}": tuple(np.random.default_rng(n).integers(30, 220, 3)) for n in range(8)}
TINY = {"recipe": "tiny", "in_process": True}


@pytest.fixture
def images(tmp_path, mlflow_db):
    """The data set `shades`, of six seen classes and two unseen ones."""
    folder = colour_folders(tmp_path / "images", 6, SHADES)
    table = pd.DataFrame(SHADES.values(), columns=list("rgb")).assign(name=list(SHADES))
    base = tiny_backbone(tmp_path / "base")
    unseen = ["shade6", "shade7"]
    zslray.import_images(folder, attributes=table, name="shades", unseen=unseen, backbone=base)
    return folder


def finetune(images, name="tuned", **more):
    more = TINY | {"backbone": str(images.parent / "base")} | more
    return zslray.finetune("shades", images=images, name=name, **more)


def test_a_backbone_is_tuned_on_the_training_split_alone_and_managed_by_name(
    images, cli, workspace, tmp_path, monkeypatch
):
    data = zslray.load_data("shades")
    for row in np.setdiff1d(np.arange(len(data.labels)), data.splits["train"]):
        Path(data.image_paths[row]).unlink()
    command = ["finetune", "--data", "shades", "--images", images, "--name", "tuned", "--json"]
    command += ["--in-process"]
    run = cli(*command, "--backbone", tmp_path / "base", "--recipe", "tiny").json
    assert len(connect(workspace).get_metric_history(run["run_id"], "loss/class")) == 4
    assert cli(*command).json == run
    assert "its epochs is 2, not 3" in cli(*command, "--set", "epochs=3").err
    assert [info.name for info in zslray.list_data()] == ["digit-sets", "shades"]

    (listed,) = cli("backbones", "list", "--json").json["backbones"]
    assert listed["classes"] == list(SHADES)[:6]
    monkeypatch.setenv("ZSLRAY_STORAGE", str(tmp_path / "shared"))
    assert cli("backbones", "push", "tuned").status == 0
    monkeypatch.setenv("ZSLRAY_HOME", str(tmp_path / "elsewhere"))
    assert cli("backbones", "list", "--json").json["backbones"] == [listed]
    assert cli("backbones", "remove", "tuned").status == 0
    assert zslray.list_backbones() == []


def test_a_model_carries_its_backbone_to_another_machine(images, workspace, tmp_path, monkeypatch):
    finetune(images)
    # A folder of the same name is no model.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tuned").mkdir()
    zslray.extract_features("shades", images=images, name="new", backbone="tuned")
    data = zslray.load_data("new")
    assert np.abs(data.pooled - zslray.load_data("shades").pooled).max() > 1e-3
    run = zslray.train("composition", "new", name="run", **TINY)
    assert list(zslray.report().table["marks"].unique()) == ["fine-tuned"]
    files = [Path(path) for path in data.image_paths[::5]]
    expected = zslray.load_model("run").predict(data.regions[::5])

    client = connect(workspace)
    (logged,) = client.get_run(run.run_id).outputs.model_outputs
    copy = shutil.copytree(client.get_logged_model(logged.model_id).artifact_location[7:], "copy")
    zslray.remove_backbone("tuned")
    shutil.rmtree(tmp_path / "base")
    monkeypatch.setenv("ZSLRAY_CACHE_GB", "0")
    assert list(zslray.predict(f"runs:/{run.run_id}/model", files)["class"]) == expected

    monkeypatch.setenv("ZSLRAY_HOME", str(tmp_path / "elsewhere"))
    tuned.CARRIED.clear()
    served = mlflow.pyfunc.load_model(copy)
    answers = served.predict(pd.DataFrame({"image": [file.read_bytes() for file in files]}))
    assert list(answers["class"]) == expected
    assert list(zslray.predict(Path(copy), files, explain="why")["class"]) == expected


def test_a_refit_has_the_backbone_of_its_run_and_never_another(images, workspace):
    def carried(run):
        return tuned.BACKBONES.fingerprint(workspace.runs / run / "model" / "backbone")

    for seed, name in enumerate("ab"):
        finetune(images, name, seed=seed)
        zslray.extract_features("shades", images=images, name=name, backbone=name)
    finished_run(workspace, data="a", name="reused")
    zslray.load_model("reused")
    zslray.remove_run("reused")
    finished_run(workspace, data="b", name="reused")
    finished_run(workspace, data="a", name="later")
    assert carried("later") == carried("a") != carried("b")

    zslray.remove_backbone("b")
    tuned.CARRIED.clear()
    refit = zslray.evaluate("reused")
    assert carried(refit.name) == carried("b")


def test_a_diverged_tuning_says_so_and_is_removed_with_its_pixels(images):
    settings = {"epochs": 1, "batch_size": 64, "learning_rate": 1e30}
    with pytest.raises(zslray.TrainingError, match="diverged"):
        finetune(images, settings=settings)
    with pytest.raises(zslray.TrainingError, match="diverged"):
        zslray.finetune("shades", images=images, name="tuned", in_process=True)
    zslray.remove_run("tuned")
    assert [info.name for info in zslray.list_data()] == ["digit-sets", "shades"]


@pytest.mark.usefixtures("private_ray")
def test_features_that_saw_the_validation_classes_say_so(images, workspace, caplog):
    finetune(images)
    assert "val/zsl" in finetune(images, "careful", validate=True).metrics
    assert [len(info.classes) for info in zslray.list_backbones()] == [4, 6]
    for name in ("tuned", "careful"):
        zslray.extract_features("shades", images=images, name=name, backbone=name)
    assert "tuned on" not in str(
        zslray.train("eszsl", "careful", validate=True, in_process=True).notes
    )

    warning = "The backbone tuned was tuned on 2 of the 2 validation classes"
    for group in (
        lambda: zslray.tune("eszsl", "tuned", trials=1),
        lambda: zslray.sweep("eszsl", "tuned", vary={"margin": [0]}),
    ):
        caplog.clear()
        marks = connect(workspace).get_run(group().run_id).data.tags
        assert warning in caplog.text
        assert warning in marks["mlflow.note.content"]


def test_a_final_run_says_if_the_backbone_saw_its_unseen_classes(images):
    finetune(images)
    zslray.extract_features("shades", images=images, name="new", backbone="tuned")
    data = zslray.load_data("new")
    swapped = replace(data, class_names=data.class_names[::-1])
    (note, *_) = zslray.train("eszsl", swapped, in_process=True).notes
    assert "tuned on 2 of the 2 unseen classes" in note


@pytest.mark.slow
@pytest.mark.usefixtures("private_ray")
def test_rays_workers_predict_with_the_backbone_that_a_model_carries(images, tmp_path):
    finetune(images)
    zslray.remove_backbone("tuned")
    shutil.rmtree(tmp_path / "base")
    zslray.predict("tuned", images, out=f"{tmp_path}/out/")
    found, expected = (
        table.sort_values("sample", ignore_index=True)
        for table in (pd.read_parquet(tmp_path / "out"), zslray.predict("tuned", images))
    )
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=0.02)


def test_the_margin_applies_to_the_runs_own_model(images):
    finetune(images, settings={"margin": 1e4})
    assert set(zslray.predict("tuned", images)["class"]) <= {"shade6", "shade7"}


def test_a_tuned_image_text_model_still_reads_names(images, tmp_path):
    finetune(images, backbone=tiny_image_text_model(tmp_path / "siglip"))
    result = zslray.label(
        images / "shade7", ["red", "blue"], backbone="tuned", sheet=tmp_path / "s.html"
    )
    assert len(result.predictions) == 6


def test_mistakes_are_refused_before_a_run_exists(images, workspace):
    with pytest.raises(zslray.InputError, match="blocks is 9"):
        finetune(images, settings={"blocks": 9})
    with pytest.raises(zslray.InputError, match="zslray finetune"):
        zslray.train("finetune", "shades")
    Path(zslray.load_data("shades").image_paths[0]).write_text("cut off")
    for path in (images / "shade1").iterdir():
        path.write_text("cut off")
    with pytest.raises(zslray.InputError, match=r"\.png: not an image"):
        finetune(images)
    assert zslray.list_runs() == []


@pytest.mark.slow
@pytest.mark.usefixtures("private_ray")
def test_two_workers_under_ray_train_follow_one(images, workspace, tmp_path):
    vit = tiny_backbone(tmp_path / "vit", "vit")
    for workers in (1, 2):
        settings = {"batch_size": 4 // workers, "precision": "float32"}
        finetune(
            images,
            f"w{workers}",
            backbone=vit,
            settings=settings,
            workers=workers,
            in_process=False,
        )
    one, two = (
        [entry.metrics["loss/class"] for entry in RunRecord.open(workspace, name).rounds()]
        for name in ("w1", "w2")
    )
    assert two == pytest.approx(one, rel=1e-3)
