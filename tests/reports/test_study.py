import pandas as pd
import pytest
from matplotlib import pyplot

from tests.finished_runs import finished_run
from zslray.experiment.journal import open_journal
from zslray.experiment.study import StudyRecord, StudySpec
from zslray.reports.study import study_artifacts


@pytest.fixture
def journal(workspace):
    spec = StudySpec(base=finished_run(workspace).spec, space=None, objective="val/zsl", folds=1)
    with open_journal(StudyRecord.new(workspace.studies / "s", spec=spec)) as opened:
        yield opened


def add_trial(journal, size, state):
    def space(trial):
        trial.suggest_categorical("size", [1, r"$\\auto$", 2])

    number = journal.ask(space, {"size": size}).number
    journal.report(number, 1, {"val/zsl": 40.0 + number})
    journal.tell(number, state)


def test_trials_are_kept_and_drawn_even_where_a_setting_has_several_types(journal, tmp_path):
    sizes, style = [1, r"$\\auto$", 2] * 2, dict(pyplot.rcParams)
    for size in sizes:
        add_trial(journal, size, "finished")
    study_artifacts(journal, tmp_path)
    stored = pd.read_parquet(tmp_path / "tables/trials.parquet")
    assert stored["settings.size"].tolist() == list(map(str, sizes))
    drawn = {path.stem for path in tmp_path.glob("figures/*")}
    assert drawn == {"history", "importance", "settings", "parallel"}
    assert (dict(pyplot.rcParams), pyplot.get_fignums()) == (style, [])


def test_a_search_without_scores_has_no_figures(journal, tmp_path):
    add_trial(journal, 1, "pruned")
    study_artifacts(journal, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tables"]
