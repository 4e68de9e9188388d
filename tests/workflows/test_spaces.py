import optuna
import pytest

from zslray.experiment.search.draws import Replay, draw
from zslray.methods.registry import METHODS, find_method
from zslray.workflows.spaces import open_space, parse_duration, read_space


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_space_whose_extremes_it_accepts(method):
    space = open_space(file := read_space(method, None), {})
    assert file.method == method
    assert space.extremes()
    for name, value in space.extremes():
        find_method(method).config_type.parse({**(file.settings or {}), name: value})


def test_values_take_their_settings_types(tmp_path):
    (path := tmp_path / "space.yaml").write_text(
        "method: eszsl\nspace:\n  eval_every: {low: 010, high: 30, step: 10}\n"
        "  feature_ridge: [1e-3, 1]\n  margin: {low: 0, high: 1}\n  pool: [none]\n"
    )
    space = open_space(read_space(path, None), {})
    trial = optuna.create_study().ask()
    drawn = draw(space, trial)
    assert [type(value) for value in drawn.values()] == [int, float, float, str]
    assert trial.distributions["feature_ridge"].choices == (0.001, 1.0)
    assert trial.distributions["eval_every"].low == 10
    start = {"eval_every": 15, "feature_ridge": 1.0, "margin": 2.0, "pool": "auto"}
    assert Replay(space, start).held == {"feature_ridge": 1.0}


def test_durations():
    assert [parse_duration(text) for text in ("90s", "1h30m", "0.5d", 7)] == [90, 5400, 43200, 7]
