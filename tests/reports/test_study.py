import pandas as pd

from zslray.reports.study import history_chart, study_artifacts

TRIALS = pd.DataFrame(
    {
        "number": [0, 1, 2, 3],
        "state": ["finished", "pruned", "failed", "finished"],
        "val/zsl": [40.0, 90.0, None, 50.0],
        "settings.size": [1, "auto", None, 2],
    }
)


def test_trials_are_kept_even_where_a_setting_has_several_types(tmp_path):
    study_artifacts(TRIALS, "val/zsl", {"size": 1.0}, tmp_path)
    stored = pd.read_parquet(tmp_path / "tables/trials.parquet")
    assert stored["settings.size"].dropna().tolist() == ["1", "auto", "2"]
    assert {path.stem for path in tmp_path.glob("figures/*")} == {
        "history",
        "importance",
        "settings",
        "parallel",
    }


def test_a_pruned_trial_is_never_the_best():
    [best] = history_chart(TRIALS, "val/zsl").axes[0].lines
    assert list(best.get_ydata()) == [40, 40, 50]


def test_a_search_without_scores_has_no_figures(tmp_path):
    study_artifacts(TRIALS[2:3], "val/zsl", {}, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tables"]
