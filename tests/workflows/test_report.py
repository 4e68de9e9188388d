import io

import pandas as pd
import pytest

import zslray


def test_runs_and_seeds_come_back_from_mlflow(mlflow_db, cli):
    assert "no finished runs" in cli("report").err
    options = {"recipe": "tiny", "in_process": True, "data": "digit-sets"}
    told = zslray.train(
        "prototypes", name="told", settings={"prior": "oracle"}, oracle=True, **options
    )
    two = zslray.train("eszsl", name="two", seeds=2, validate=True, **options)

    table = pd.read_csv(io.StringIO(cli("report", "--format", "csv").out)).set_index("metric")
    assert table.loc["test/zsl", "mean"] == pytest.approx(told.metrics["test/zsl"], abs=1e-3)
    assert table.loc["oracle/zsl", "marks"] == "oracle prior, pool=unseen"
    assert table.loc["val/zsl", "mean"] == pytest.approx(two.metrics["val/zsl"], abs=1e-3)
    assert table.loc["val/zsl", "seeds"] == 2

    assert cli("report", "two", "--json").json["runs"] == ["two-seed0", "two-seed1"]
    assert zslray.report(told.run_id).render("html").count("data:image/png") == 4
    mistake = cli("report", "tolt")
    assert (mistake.status, "Did you mean 'told'" in mistake.err) == (2, True)


@pytest.mark.slow
def test_a_search_is_its_final_runs_and_its_best_trials(mlflow_db, private_ray):
    study = zslray.tune("eszsl", "digit-sets", trials=3, name="search", folds=2)
    report = zslray.report("search")
    means = report.table.groupby("metric")["mean"].max()
    assert means["test/zsl"] == pytest.approx(study.metrics["test/zsl"])
    assert means["val/zsl"] == pytest.approx(study.metrics["val/zsl"])
    assert 'alt="history"' in report.render("html")
