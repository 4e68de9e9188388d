import pytest

from zslray.experiment.metrics import METRICS
from zslray.methods.registry import find_method
from zslray.reports.papers import BENCHMARKS, read_table, table_names
from zslray.reports.result import DECIMALS


@pytest.mark.parametrize("name", table_names())
def test_a_table_is_valid_under_every_recipe(name):
    table = read_table(name)
    assert set(table.metrics) <= {*METRICS, *DECIMALS}
    assert len({row.name for row in table.rows}) == len(table.rows)
    recipe_of = {benchmark.name: benchmark.recipe for benchmark in BENCHMARKS}
    for row in table.rows:
        method = find_method(row.method)
        assert set(row.refit) <= method.refit_settings
        for title, recipe in method.recipes.items():
            size = row.full_size if title in recipe_of.values() else {}
            method.config_type.parse({**recipe, **size, **row.settings, **row.refit})
        for metric, figures in row.published.items():
            assert metric in table.metrics
            assert all(recipe_of[benchmark] in method.recipes for benchmark in figures)
            assert all(0 < figure <= 100 for figure in figures.values())


def test_published_figures_agree_with_each_other():
    rows = [row for name in table_names() for row in read_table(name).rows]
    known = {}
    for row in rows:
        config = find_method(row.method).config_type.parse(row.settings | row.refit)
        for metric, figures in row.published.items():
            for benchmark, figure in figures.items():
                assert known.setdefault((config, metric, benchmark), figure) == figure
        for benchmark, seen in row.published.get("seen", {}).items():
            unseen, harmonic = (row.published[key][benchmark] for key in ("unseen", "harmonic"))
            assert 2 * seen * unseen / (seen + unseen) == pytest.approx(harmonic, abs=0.11)


@pytest.mark.parametrize(
    ("data", "values"),
    [
        ("awa2", [1e-4, 5, 1, 10, 1, 10, 300, 3000]),
        ("cub", [2e-4, 1, 0.1, 10, 10, 10, 300, 400]),
        ("sun", [2e-4, 1, 0.01, 1, 10, 1, 600, 400]),
    ],
)
def test_the_authors_scripts_are_recipes(data, values):
    keys = ["learning_rate", "radius", "lambda_", "alpha", "beta", "gamma", "epochs"]
    scripted = dict(zip([*keys, "synthesis_count"], values, strict=True))
    recipes = find_method("bivaegan").recipes
    assert recipes[f"{data}-released"] == recipes[data] | scripted


def test_the_earlier_generators_have_their_published_rows():
    cub = {row.name: row.published["zsl"]["cub"] for row in read_table("baselines").rows}
    assert cub == {
        "f-VAEGAN": 71.1,
        "TF-VAEGAN": 74.7,
        "Bi-VAEGAN": 76.8,
        "TF-VAEGAN, no pool": 64.9,
    }


def test_the_help_names_every_table(cli):
    words = cli("reproduce", "--help").out.replace(",", " ").replace(".", " ").split()
    assert set(table_names()) <= set(words)
