import io
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import zslray
from tests.finished_runs import finished_run
from tests.methods.tasks import few_episodes
from tests.processes import mlflow_runs, steps
from zslray.methods.registry import find_method


def test_runs_and_seeds_come_back_from_mlflow(mlflow_db, cli):
    assert "no finished runs" in cli("report").err
    options = {"recipe": "tiny", "in_process": True, "data": "digit-sets"}
    told = zslray.train(
        "prototypes", name="told", settings={"prior": "oracle"}, oracle=True, **options
    )
    two = zslray.train("eszsl", name="two", seeds=2, validate=True, **options)

    table = pd.read_csv(io.StringIO(cli("report", "--format", "csv").out)).set_index("metric")
    assert table.loc["test/zsl", "mean"] == pytest.approx(told.metrics["test/zsl"], abs=1e-3)
    assert table.loc["oracle/zsl", "marks"] == "oracle prior, pool=mixed"
    assert table.loc["val/zsl", "mean"] == pytest.approx(two.metrics["val/zsl"], abs=1e-3)
    assert table.loc["val/zsl", "seeds"] == 2

    assert cli("report", "two", "--json").json["runs"] == ["two-seed0", "two-seed1"]
    assert zslray.report(told.run_id).render("html").count("data:image/png") == 1 + len(
        told.figures()
    )
    assert zslray.report(two, told, "two").runs == zslray.report("two", "told").runs
    chosen = cli("report", "two", "--metric", "zsl", "seen", "--json").json
    assert [row["metric"] for row in chosen["rows"]] == ["val/zsl", "val/seen"]
    mistake = cli("report", "tolt")
    assert (mistake.status, "Did you mean 'told'" in mistake.err) == (2, True)


@pytest.mark.figures
def test_no_run_is_dropped_and_other_machines_runs_are_whole(mlflow_db, tmp_path, monkeypatch, cli):
    digits = zslray.load_data("digit-sets")
    odd = [f"<b>{name}</b> & $x_{place}$" for place, name in enumerate(digits.class_names)]
    digits = replace(digits, class_names=tuple(odd))
    unseen, trained = [odd[index] for index in digits.unseen_classes], []
    for name, first in (("even", 1), ("lopsided", 500)):
        shares = pd.DataFrame({"class": unseen, "share": [first] + [1] * (len(unseen) - 1)})
        shares.to_csv(path := tmp_path / f"{name}.csv", index=False)
        settings = {"prior": str(path), "pool": "unseen"}
        trained.append(
            zslray.train("prototypes", digits, name=name, settings=settings, in_process=True)
        )
    even, lopsided = trained
    here = zslray.report(figures=False, intervals=True).table.set_index(["run", "metric"])
    assert set(here.index.get_level_values("run")) == {"even", "lopsided"}
    assert ((here["low"] <= here["mean"]) & (here["mean"] <= here["high"]))["even", "test/zsl"]
    compared = zslray.compare(even, lopsided)
    gain = even.metrics["test/zsl"] - lopsided.metrics["test/zsl"]
    assert compared.metrics["test/zsl"]["difference"] == pytest.approx(gain, abs=1e-3)
    assert gain > 0
    for page in (compared.render("html"), compared._repr_html_()):
        assert ("<b>" in page, "&lt;b&gt;" in page) == (False, True)
    assert r"\textless{}/b\textgreater{} \& \$x\_" in compared.render("latex")
    assert max(len(repr(thing)) for thing in (even, compared, zslray.report("even"))) < 120

    runs, client = mlflow_runs(mlflow_db)
    followed = [key for key in runs["even"].data.metrics if key.startswith("share/")]
    assert len(followed) == len(unseen)
    assert steps(client, runs["even"], followed[0])

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{mlflow_db}")
    monkeypatch.setenv("ZSLRAY_HOME", str(tmp_path / "another-machine"))
    there = zslray.report(figures=False, intervals=True).table.set_index(["run", "metric"])
    pd.testing.assert_frame_equal(there, here)
    assert cli("compare", "even", "lopsided", "--json").json["metrics"] == compared.metrics


def test_results_need_no_mlflow_and_only_like_is_compared(workspace, cli):
    (workspace.home / "mlflow.db").write_text("no database" * 100)
    options = {"method": "eszsl", "in_process": True}
    tested = zslray.train(data="digit-sets", name="tested", **options)
    assert tested.run_id is None
    assert len(tested.tables()["accuracy"]) == len(zslray.load_data("digit-sets").class_names)
    assert tested.figures()["accuracy"].startswith(b"\x89PNG")
    zslray.train(data="digit-sets", name="validated", validate=True, **options)
    zslray.skew_data("digit-sets", name="skewed", ratio=3)
    zslray.train(data="skewed", name="other", **options)
    for name, words in (("validated", "different splits"), ("other", "different data")):
        printed = cli("compare", "tested", name)
        assert (printed.status, words in printed.err) == (2, True)


@pytest.mark.slow
def test_a_search_is_its_final_runs_and_its_best_trials(mlflow_db, private_ray):
    study = zslray.tune("eszsl", "digit-sets", trials=3, name="search", folds=2, parallel=1)
    report = zslray.report("search")
    means = report.table.groupby("metric")["mean"].max()
    assert means["test/zsl"] == pytest.approx(study.metrics["test/zsl"])
    assert means["val/zsl"] == pytest.approx(study.trials["val/zsl"].max())
    assert f"search: {study.verdict}" in report.render()
    assert 'alt="history"' in report.render("html")
    assert zslray.report(study).runs == report.runs
    trials = report.table[report.table["metric"] == "val/zsl"]
    assert trials["marks"].tolist() == ["winner", "", ""]
    assert trials["mean"].iloc[0] == pytest.approx(study.metrics["val/zsl"])
    assert report.render("latex").count(r"\begin{tabular}") == 1


def test_out_writes_the_format_that_its_ending_names(cli, workspace, mlflow_db, tmp_path):
    finished_run(workspace)
    assert cli("report", "--out", tmp_path / "new" / "table.tex").out == ""
    assert (tmp_path / "new/table.tex").read_text() == cli("report", "--format", "latex").out
    assert cli("report", "--out", tmp_path / "table.doc").status == 2


def test_out_writes_into_a_pipe(cli, workspace, mlflow_db, tmp_path):
    finished_run(workspace)
    os.mkfifo(pipe := tmp_path / "pipe.md")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert cli("report", "--out", pipe).status == 0
        assert "eszsl" in reader.read()


def test_seeds_with_other_shots_get_intervals_around_their_means(mlflow_db):
    digits = zslray.load_data("digit-sets")
    order = np.random.default_rng(0).permutation(len(digits.labels))
    splits = {name: np.sort(order.argsort()[rows]) for name, rows in digits.splits.items()}
    mixed = replace(
        digits,
        labels=digits.labels[order],
        pooled=digits.pooled[order],
        regions=None,
        splits=splits,
    )
    with few_episodes():
        zslray.train("eszsl", mixed, shots=5, seeds=2, name="shots", in_process=True)
    row = zslray.report("shots", intervals=True).table.set_index("metric").loc["test/zsl"]
    assert row["mean"] - 15 < row["low"] < row["mean"] < row["high"] < row["mean"] + 15
    same = zslray.compare("shots", "shots").metrics
    assert {bound for each in same.values() for bound in each.values()} == {0}


def test_a_method_with_several_results_is_compared_once_one_is_chosen(workspace, mlflow_db, cli):
    finished_run(workspace, name="ridge")
    for pool in ("none", "mixed"):
        finished_run(workspace, "prototypes", {"pool": pool}, name=pool)
    assert "as in prototypes,pool=" in cli("compare", "prototypes", "eszsl").err
    chosen = zslray.compare("prototypes,pool=none", find_method("eszsl"))
    assert chosen.metrics == zslray.compare("none", "ridge").metrics
    assert "no scored run of dazle" in cli("compare", "dazle", "eszsl").err
    assert "Did you mean 'pool'?" in cli("compare", "prototypes,pol=none", "eszsl").err


def test_a_comparison_says_on_which_data_sets_a_side_had_help(workspace, mlflow_db):
    zslray.skew_data("digit-sets", name="skewed", ratio=3)
    for data, settings in {"digit-sets": {"pool": "none"}, "skewed": {"shots": 2}}.items():
        finished_run(workspace, "eszsl", settings, data=data, name=f"a-{data}")
        finished_run(workspace, "prototypes", settings, data=data, name=f"b-{data}")
    text = zslray.compare("prototypes", "eszsl").render()
    assert "A is prototypes: one seed, pool=mixed (skewed), shots=2 (skewed)." in text
