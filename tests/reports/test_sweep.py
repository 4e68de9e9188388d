import re

from tests.reports.results import swept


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
    tested = swept(None, k=[1, 5])
    assert list(tested.table["marks"]) == ["test"] * 2
    assert all("Do not choose settings" in tested.render(f) for f in ("markdown", "latex", "html"))


def test_a_cell_that_was_given_labels_is_bold_only_among_its_like():
    def bold(**vary):
        return re.findall(r"textbf{([\d.]+)", swept(**vary).render("latex"))

    assert (bold(shots=[0, 5], k=[1, 2]), bold(shots=[1, 5])) == (["2.0"], ["2.0"])
