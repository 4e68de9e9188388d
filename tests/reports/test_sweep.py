from itertools import product

from zslray.experiment.sweep import Cell
from zslray.reports.result import RunResult, mean_result
from zslray.reports.sweep import sweep_result


def swept(scored_on="validation, fold 0", **vary):
    """Each cell scores its place, and its second seed two more."""
    metric, cells = "test/zsl" if scored_on == "test" else "val/zsl", []
    about = {"settings": {"pool": "none"}, "scored_on": scored_on}
    for place, values in enumerate(product(*vary.values())):
        runs = [RunResult("run", None, {metric: place + more}, None, **about) for more in (0, 2)]
        cell = Cell(method="m", data="d", settings=dict(zip(vary, values, strict=True)))
        cells.append((cell, mean_result("cell", runs)))
    return sweep_result("grid", None, cells)


def test_one_setting_is_a_curve_in_order_with_a_band():
    [axes] = swept(radius=[100, 1, 10]).figure().axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 2], [10, 3], [100, 1]]
    assert (axes.get_xscale(), len(axes.collections)) == ("log", 1)


def test_more_settings_are_heat_maps():
    figure = swept(radius=[4, 1], space=["visual", "$all"], whiten=[True, False]).figure()
    maps = [axes.images[0].get_array().tolist() for axes in figure.axes]
    assert maps == [[[5, 7], [1, 3]], [[6, 8], [2, 4]]]


def test_test_scores_are_marked():
    assert "Do not choose settings" not in swept(k=[1]).render()
    tested = swept("test", k=[1, 5])
    assert list(tested.table["marks"]) == ["test"] * 2
    assert all("Do not choose settings" in tested.render(f) for f in ("markdown", "latex", "html"))
