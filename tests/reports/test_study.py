import pandas as pd
import pytest
from matplotlib import pyplot

from tests.searches import add_trial, proposer_of
from zslray.reports.study import study_artifacts


@pytest.fixture
def proposer(workspace):
    def space(trial):
        trial.suggest_categorical("size", [1, r"$\\auto$", 2])

    return proposer_of(workspace, {"eszsl": space})


def test_trials_are_kept_and_drawn_even_where_a_setting_has_several_types(proposer, tmp_path):
    sizes, style = [1, r"$\\auto$", 2] * 2, dict(pyplot.rcParams)
    for score, size in enumerate(sizes):
        add_trial(proposer, score, (0, {"size": size}))
    study_artifacts(proposer.journal, tmp_path)
    stored = pd.read_parquet(tmp_path / "tables/trials.parquet")
    assert stored["settings.size"].tolist() == list(map(str, sizes))
    drawn = {path.stem for path in tmp_path.glob("figures/*")}
    assert drawn == {"history", "importance", "settings", "parallel"}
    assert (dict(pyplot.rcParams), pyplot.get_fignums()) == (style, [])


def test_a_search_without_scores_has_no_figures(proposer, tmp_path):
    add_trial(proposer, 1, state="pruned")
    study_artifacts(proposer.journal, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tables"]
