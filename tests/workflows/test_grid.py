from dataclasses import replace

import pytest

import zslray
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.experiment.sweep import SweepRecord
from zslray.workflows.grid import plan_grid


@pytest.fixture
def plan(workspace):
    """Plans and stores the sweep `s`, and gives each cell's first run by method and data set."""
    digits = zslray.load_data("digit-sets")

    def planned(methods, data=None, **options):
        given = {"vary": {}, "recipes": [], "settings": {}, "seeds": None, "fold": None} | options
        grid = plan_grid(workspace, "s", methods.split(), data or {"a": digits}, **given)
        SweepRecord.store(workspace, grid.request)
        return [runs if isinstance(runs, str) else runs[0] for _, runs in grid.cells]

    return planned


def test_a_method_varies_only_what_it_has_and_uses(plan):
    runs = plan("eszsl prototypes", vary={"pool": ["mixed", "none"], "feature_ridge": ["1", 2]})
    assert [(r.method, r.settings["pool"], r.settings.get("feature_ridge")) for r in runs] == [
        ("eszsl", "none", 1),
        ("eszsl", "none", 2),
        ("prototypes", "mixed", None),
        ("prototypes", "none", None),
    ]


def test_a_refit_is_of_its_own_method_and_data_set(plan):
    digits = zslray.load_data("digit-sets")
    runs = plan("eszsl prototypes", {"a": digits, "b": digits}, vary={"margin": [0, 1]})
    trained = {run.name: run for run in runs if run.refit_of is None}
    refits = [(run, trained[run.refit_of]) for run in runs if run.refit_of]
    assert len(trained) == len(refits) == 4
    assert all((run.method, run.data) == (source.method, source.data) for run, source in refits)


def test_settings_and_recipes_go_to_the_methods_that_they_fit(plan):
    settings = {"eszsl.margin": 2, "margin": 1, "epochs": 2}
    eszsl, gan, dazle = plan("eszsl bivaegan dazle", recipes=["robust", "sun"], settings=settings)
    assert [run.settings["margin"] for run in (eszsl, gan, dazle)] == [2, 1, 1]
    assert (gan.settings["guided"], gan.settings["epochs"]) == (True, 2)
    assert (dazle.settings["gate"], dazle.settings["epochs"]) == (False, 2)


def test_an_extension_starts_from_the_stored_request(plan):
    digits = zslray.load_data("digit-sets")
    first = plan("f-vaegan", recipes=["tiny"], settings={"epochs": 2}, vary={"margin": [0, 1]})
    runs = plan("bivaegan f-vaegan", {"b": digits, "a": digits})
    assert [run for run in runs if (run.method, run.data) == ("f-vaegan", "a")] == first
    assert len({run.name for run in runs}) == 8
    assert {(run.settings["epochs"], run.settings["hidden"]) for run in runs} == {(2, 32)}


@pytest.mark.parametrize(
    ("methods", "options", "words"),
    [
        ("eszsl", {"settings": {"feature_ridge": 77}}, "feature_ridge is .*, not 77"),
        ("prototypes", {"settings": {"margin": 2}}, "margin is 1.0, not 2"),
        ("prototypes", {"fold": 0}, "--test"),
        ("eszsl", {"vary": {"shots": [0, 1]}}, "varies nothing for eszsl"),
    ],
)
def test_an_extension_that_differs_is_refused(plan, methods, options, words):
    plan("eszsl", settings={"margin": 1})
    with pytest.raises(zslray.InputError, match=words):
        plan(methods, {"b": zslray.load_data("digit-sets")}, **options)


def test_other_data_under_the_same_name_is_refused_for_any_method(plan):
    plan("eszsl")
    digits = zslray.load_data("digit-sets")
    for method in ("eszsl", "prototypes"):
        with pytest.raises(zslray.InputError, match="fingerprint"):
            plan(method, {"a": replace(digits, pooled=digits.pooled + 1)})


def test_the_method_may_follow_the_data_set(cli):
    printed = cli("sweep", "--data", "digit-sets", "eszsl", "--vary", "margn=1")
    assert "Did you mean 'margin'?" in printed.err


@pytest.mark.parametrize("key", ["feature_ridge", "eszsl.feature_ridge", "pool"])
def test_what_a_stored_sweep_varies_cannot_be_set(plan, key):
    plan("eszsl", vary={"feature_ridge": [0.1, 1], "pool": ["mixed", "none"]})
    with pytest.raises(zslray.InputError, match="both set and varied"):
        plan("eszsl", settings={key: "unseen" if key == "pool" else 99})


def test_each_stored_method_keeps_what_it_varies(plan):
    ridges = plan("eszsl", vary={"feature_ridge": [1, 2]})
    margins = plan("prototypes", vary={"margin": [0, 1]})
    assert plan("eszsl prototypes") == ridges + margins


def test_another_recipe_is_refused_though_what_it_names_agrees(plan):
    first = plan("dazle", recipes=["sun"], settings={"calibration": 0, "margin": 2})
    assert plan("dazle", recipes=["sun"]) == first
    with pytest.raises(zslray.InputError, match="its epochs is 100, not 20; gate is False, not Tr"):
        plan("dazle", recipes=["cub"])


def test_a_named_pool_is_not_taken_for_auto(plan):
    plan("prototypes", recipes=["tiny"], vary={"margin": [0]}, settings={"pool": "unseen"})
    with pytest.raises(zslray.InputError, match="pool is 'unseen', not 'auto'"):
        plan("prototypes", settings={"pool": "auto"})


@pytest.mark.parametrize("source", ["recipe", "settings"])
def test_shares_that_no_file_holds_reach_every_cell_and_an_extension(plan, workspace, source):
    digits = zslray.load_data("digit-sets")
    shares = {digits.class_names[label]: 1 + label / 7 for label in digits.unseen_classes}
    settings = {"prior": shares, "pool": "unseen"}
    spec = plan_run("prototypes", digits, settings, name="given", data="digit-sets")
    RunRecord.start(workspace, spec)
    options = {"recipes": ["given"]} if source == "recipe" else {"settings": settings}
    first = plan("prototypes", vary={"margin": [0, 1]}, **options)
    assert plan("prototypes", **options) == first
    runs = plan("prototypes", {"a": digits, "b": digits})
    assert runs[::2] == first
    assert [run.shares for run in runs] == [pytest.approx(spec.shares)] * 4
