from collections import Counter
from dataclasses import replace

import pytest

import zslray
from tests.processes import mlflow_runs
from tests.toys import TOY, traced
from zslray.experiment.record import RunRecord


def test_a_sweep_shares_what_it_can_and_is_extended_and_removed(
    private_ray, cli, mlflow_db, workspace, tmp_path
):
    command = ("sweep", TOY, "--data", "digit-sets", "--name", "grid", "--json")
    command += ("--set", f"trace={tmp_path}", "--set", "shared=2", "--vary", "margin=0,1")
    first = cli(*command, "--vary", "noise=0.1, 0.5", "--figure", tmp_path / "grid.pdf").json
    cells = [(row["settings"]["margin"], row["settings"]["noise"]) for row in first["rows"]]
    assert cells == [(0, 0.1), (0, 0.5), (1, 0.1), (1, 0.5)]
    # One first stage, two trainings, and two refits.
    assert Counter(entry["round"] for entry in traced(tmp_path)) == {0: 1, 1: 1, 2: 2, 3: 2}
    assert (tmp_path / "grid.pdf").read_bytes().startswith(b"%PDF")
    alone = zslray.train(
        TOY,
        "digit-sets",
        settings={"shared": 2, "noise": 0.5, "margin": 1},
        validate=True,
        in_process=True,
    )
    scores = {key: value for key, value in first["rows"][3]["metrics"].items() if "val/" in key}
    assert scores == pytest.approx({key: alone.metrics[key] for key in scores}, abs=0.2)
    assert not any("test/zsl" in row["metrics"] for row in first["rows"])

    kept = RunRecord.open(workspace, "grid-cell001-seed0").outcome()
    more = cli(*command, "--vary", "noise=0.5,2", "--seeds", 2).json
    assert (more["run_id"], len(more["rows"])) == (first["run_id"], 4)
    assert all(row["std"]["val/zsl"] > 0 for row in more["rows"])
    assert RunRecord.open(workspace, "grid-cell001-seed0").outcome() == kept
    runs, client = mlflow_runs(mlflow_db)
    parents = Counter(run.data.tags.get("mlflow.parentRunId") for run in runs.values())
    assert parents[first["run_id"]] == 10
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert client.list_artifacts(first["run_id"], "figures")
    assert len(zslray.report("grid", figures=False).runs) == 10
    assert zslray.compare("grid-cell001", "grid-cell004").metrics["val/zsl"]["difference"] > 0

    by_settings = zslray.compare("grid,margin=0,noise=0.5", "grid,margin=0,noise=2")
    assert by_settings.metrics == zslray.compare("grid-cell001", "grid-cell004").metrics

    for change, words in ((("--test",), "fold is 0"), (("--set", "pause=1"), "pause is 0")):
        assert words in cli(*command, "--vary", "noise=2", *change).err
    assert "varies margin, noise" in cli(*command).err
    assert len(zslray.remove_run("grid")) == 11
    assert [run.name for run in zslray.list_runs(trials=True)] == [alone.name]
    assert (list(mlflow_runs(mlflow_db)[0]), workspace.stages.names()) == ([alone.name], [])


def test_a_matrix_leaves_gaps_is_extended_and_is_compared(private_ray, cli, mlflow_db, workspace):
    zslray.save_data(replace(zslray.load_data("digit-sets"), regions=None), name="plain")
    zslray.skew_data("plain", name="skewed", ratio=3)
    command = ("sweep", "eszsl", TOY, "dazle", "--data", "plain", "skewed", "--name", "all")
    printed = cli(*command, "--vary", "fault=none,bug", "--set", "margin=0.5")
    assert printed.status == 0, printed.err
    assert "dazle is empty on plain, skewed. This method needs region features" in printed.out
    assert "fault=bug is empty on plain. The run all-cell004-seed0 failed. KeyError" in printed.out
    assert (printed.out.count("| mean rank |"), "\x1b" in printed.out) == (2, False)

    kept = RunRecord.open(workspace, "all-cell000-seed0").outcome()
    more = zslray.sweep(["eszsl", "prototypes"], ["plain", "skewed"], name="all")
    assert RunRecord.open(workspace, "all-cell000-seed0").outcome() == kept
    assert {row.result.settings["margin"] for row in more.rows} == {0.5}
    scores = more.table.pivot(index="method", columns="data", values="val/zsl")
    standing = more.table.groupby("method")[["mean/val/zsl", "rank/val/zsl"]].first()
    assert standing["mean/val/zsl"].tolist() == pytest.approx(scores.mean(axis=1).tolist())
    assert standing["rank/val/zsl"].tolist() == scores.rank(ascending=False).mean(axis=1).tolist()

    compared = cli("compare", "prototypes", "eszsl", "--json").json
    gains = scores.loc["prototypes"] - scores.loc["eszsl"]
    assert compared["metrics"]["val/zsl"]["difference"] == pytest.approx(gains.mean(), abs=1e-3)
    assert {row["data"] for row in compared["by_data"]} == {"plain", "skewed"}
    assert "several methods" in cli("compare", "all", "eszsl").err
    assert zslray.report("all", figures=False).render().count("| mean rank |") == 2
    [listed] = [run for run in zslray.list_runs() if run.kind == "sweep"]
    assert (listed.method, listed.data) == (f"eszsl, {TOY}, prototypes", "plain, skewed")
    assert listed.state == "failed"
    runs, client = mlflow_runs(mlflow_db)
    assert {"method", "data"}.isdisjoint(runs["all"].data.params)
    assert client.list_artifacts(more.run_id, "figures")

    with pytest.raises(zslray.TrainingError, match="slip"):
        zslray.sweep(TOY, ["plain", "skewed"], vary={"fault": ["bug"]}, name="all")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--vary", "margin"), "KEY=A,B,C"),
        (("--vary", "margin="), "a list of values"),
        (("--vary", "margn=1"), "Did you mean 'margin'?"),
        (("--vary", "feature_ridge=1,-1"), "can't be '-1'"),
        (("--vary", "margin=1", "--vary", "margin=2"), "once for each setting"),
        (("--vary", "margin=1", "--set", "margin=2"), "both set and varied"),
        (("--vary", "margin=1,2", "--seeds", 501), "up to 1,000 runs"),
        (("--set", "prototypes.margin=1"), "no setting 'prototypes.margin'"),
        (("prototypes", "--set", "margn=1"), "Did you mean 'margin'?"),
        (("prototypes", "--recipe", "tiy"), "Did you mean 'tiny'?"),
        (("--data", "digit-set"), "no data set"),
        (("--vary", "margin=1", "--figure", "grid.docx"), "--figure ends in"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(cli, workspace, arguments, words):
    printed = cli("sweep", "eszsl", *arguments, "--data", "digit-sets")
    assert (printed.status, printed.out, words in printed.err) == (2, "", True), printed.err
    assert workspace.sweeps.names() == []
