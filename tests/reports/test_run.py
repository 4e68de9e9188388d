import pandas as pd
import pytest

from tests.finished_runs import finished_run
from zslray.reports.run import run_artifacts

SCORES = {"accuracy", "confusion-all", "confusion-unseen"}
POOL = {"prior", "prior-by-round", "counts"}


def names(folder):
    return {path.stem for path in folder.glob("*")}


def test_the_tables_give_the_logged_metrics(workspace, tmp_path):
    record = finished_run(workspace)
    run_artifacts(record, tmp_path)
    assert names(tmp_path / "tables") == names(tmp_path / "figures") == SCORES
    metrics = record.outcome().metrics
    accuracy = pd.read_csv(tmp_path / "tables/accuracy.csv")
    means = accuracy.groupby("group")["generalised"].mean()
    assert [accuracy["zsl"].mean(), means["seen"], means["unseen"]] == pytest.approx(
        [metrics["test/zsl"], metrics["test/seen"], metrics["test/unseen"]], abs=1e-3
    )


def test_a_trial_gets_tables_only(workspace, tmp_path):
    run_artifacts(finished_run(workspace, study="search", fold=0), tmp_path)
    assert names(tmp_path) == {"tables"}


@pytest.mark.parametrize(
    ("method", "settings", "figures"),
    [
        ("bivaegan", {"pretune": True}, POOL | {"generated", "pretuning"}),
        ("composition", {}, {"attention", "composed"}),
    ],
)
def test_a_method_gets_its_own_figures(workspace, tmp_path, method, settings, figures):
    record = finished_run(workspace, method, settings)
    run_artifacts(record, tmp_path)
    assert names(tmp_path / "figures") == SCORES | figures
    if "pretuning" in figures:
        seen_count = record.outcome().model_schema.seen_count
        assert record.arrays()["pretuning.labels"].min() >= seen_count
        history = pd.read_csv(tmp_path / "tables/prior-by-round.csv", index_col="class")
        assert list(history) == [f"round {entry.number}" for entry in record.rounds()]
        assert history.iloc[:, -1].to_dict() == pytest.approx(record.outcome().prior, abs=1e-5)
        counts = pd.read_csv(tmp_path / "tables/counts.csv")
        assert list(counts) == ["class", "count", "low", "high", "present", "true_count"]
        assert counts["count"].sum() == counts["true_count"].sum()
        shares = pd.read_csv(tmp_path / "tables/prior.csv", index_col="class").loc[counts["class"]]
        found = (shares[["share", "low", "high"]] * counts["count"].sum()).round()
        assert found.to_numpy().tolist() == counts[["count", "low", "high"]].to_numpy().tolist()
        assert shares["assumed"].to_dict() == pytest.approx(record.outcome().prior, abs=1e-5)
