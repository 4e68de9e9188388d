from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import zslray
from tests.finished_runs import finished_run
from tests.processes import mlflow_runs
from zslray.data.dataset import Dataset, Source
from zslray.data.store import open_dataset, save_dataset
from zslray.experiment.metrics import best_on_test
from zslray.experiment.record import Round, RunRecord
from zslray.reports.papers import find_benchmark, read_table, table_names
from zslray.reports.reproduction import reproduced_report
from zslray.reports.result import RunResult, mean_result, result_of
from zslray.storage.documents import read_yaml
from zslray.workflows.reproduce import _plan

TINY = ("--data", "digit-sets", "--recipe", "tiny")


def planned(table, **options):
    return zslray.reproduce(table, "digit-sets", recipe="tiny", dry_run=True, **options).table


def made_up(grid, **metrics):
    """For one data set, each row's mean over seeds whose zsl is 70, 71 and so on."""

    def result(spec):
        scores = {"test/zsl": 70 + spec.seed} | metrics
        return RunResult(spec.name, None, scores, None, settings=spec.settings)

    return [[mean_result("", list(map(result, specs))) for specs in grid.scored]]


@pytest.mark.parametrize("table", table_names())
def test_a_dry_run_lists_the_runs_and_starts_none(workspace, table):
    runs = planned(table, seeds=2)
    assert len(set(runs["run"])) == len(runs) == 2 * len(read_table(table).rows)
    assert set(runs["state"]) == {"to run"}
    assert not workspace.runs.names()


def test_tables_share_their_trainings():
    spaces = planned("feature-spaces", seeds=1)
    [training] = spaces["run"][spaces["refit_of"] == ""]
    assert set(spaces["refit_of"]) == {"", training}
    assert training in set(planned("bivaegan")["run"]) & set(planned("pretuning")["run"])


def test_a_run_is_found_under_the_digest_that_a_release_gave_it(workspace):
    [spec], *_ = _plan(workspace, "pretuning", "digit-sets", "tiny", 1)[1].scored
    name = "bivaegan-digit-sets-0123abcd-seed0"
    RunRecord.start(workspace, spec.model_copy(update={"name": name}))
    runs = planned("pretuning", seeds=1)["run"].tolist()
    assert (runs[0], runs.count(name)) == (name, 1)


@pytest.mark.parametrize("table", table_names())
def test_no_recipe_changes_the_papers_pool_or_margin(workspace, tmp_path, table):
    (recipe := tmp_path / "recipe.yaml").write_text("{pool: none, margin: 7}")
    _, grid = _plan(workspace, table, "digit-sets", recipe, 1)
    for row, [spec] in zip(read_table(table).rows, grid.scored, strict=True):
        pool = row.settings.get("pool", "unseen") if "vaegan" in row.method else "none"
        margin = 1 if row.method in ("composition", "dazle") and "attention" not in row.name else 0
        assert (spec.settings["pool"], spec.settings["margin"]) == (pool, margin)


def test_several_data_sets_follow_one_option(workspace, cli):
    save_dataset(workspace, "twin", open_dataset(workspace, "digit-sets"))
    rows = cli("reproduce", "composition", "--data", "twin", "digit-sets", "--dry-run", "--json")
    assert {row["data"] for row in rows.json["rows"]} == {"twin", "digit-sets"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("feature-space", *TINY), "Did you mean 'feature-spaces'"),
        (("bivaegan", *TINY, "--seeds", 0), "1 or more"),
        (("bivaegan", "--data", "digits"), "no data set"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    printed = cli("reproduce", *arguments)
    assert printed.status == 2
    assert message in printed.err


def test_a_table_runs_once_and_reports_its_runs(workspace, mlflow_db, private_ray, cli):
    command = "reproduce", "feature-spaces", *TINY, "--seeds", 1
    result = cli(*command, "--json").json
    outcomes = [RunRecord.open(workspace, name).outcome() for name in result["runs"]]
    *refits, whole = result["rows"]
    assert [row["last_round"] for row in (whole, *refits)] == [
        outcome.metrics["test/zsl"] for outcome in outcomes
    ]
    assert whole["best_on_test"] == outcomes[0].metrics["oracle/zsl"] >= whole["last_round"]
    assert {(row["best_on_test"], row["published"], row["marks"]) for row in refits} == {
        (None, None, "oracle prior, pool=unseen, refit")
    }
    assert set(planned("feature-spaces", seeds=1)["state"]) == {"finished"}
    assert "the features differ" in cli(*command).out
    (stored,) = workspace.sweeps.names()
    runs, client = mlflow_runs(mlflow_db)
    assert client.list_artifacts(runs[stored].info.run_id, "figures")
    assert set(zslray.report(stored, figures=False).runs) == set(result["runs"])
    assert [RunRecord.open(workspace, name).outcome() for name in result["runs"]] == outcomes


@pytest.fixture
def cub_sized():
    labels = np.concatenate([np.arange(7057 + 1764) % 150, 150 + np.arange(2967) % 50])
    rows = np.split(np.arange(11788), [7057, 7057 + 1764])
    return Dataset(
        class_names=tuple(map(str, range(200))),
        class_vectors=np.random.default_rng(0).random((200, 312), np.float32),
        attribute_names=tuple(map(str, range(312))),
        unseen_classes=np.arange(150, 200),
        labels=labels,
        splits=dict(zip(("train", "test_seen", "test_unseen"), rows, strict=True)),
        pooled=np.ones((11788, 2048), np.float32),
        origin={"reader": "xlsa17", "features": "res101.mat", "semantics": "att_splits.mat"},
    )


def test_only_the_benchmarks_own_files_and_sizes_compare(cub_sized):
    cub = find_benchmark(cub_sized)
    assert cub.name == "cub"
    assert cub.has_features(cub_sized, "pooled")
    assert not cub.has_features(cub_sized, "regions")
    for change in (
        {"origin": cub_sized.origin | {"features": "res50.mat"}},
        {"origin": cub_sized.origin | {"semantics": "binaryAtt_splits.mat"}},
        {"source": Source(backbone="microsoft/resnet-50")},
        {"pooled": cub_sized.pooled[:, :384]},
    ):
        assert not cub.has_features(replace(cub_sized, **change), "pooled")
    fewer = cub_sized.splits | {"test_unseen": cub_sized.splits["test_unseen"][:-1]}
    assert find_benchmark(replace(cub_sized, splits=fewer)) is None


def test_a_benchmark_gets_the_papers_recipe_and_figures(workspace, cub_sized):
    save_dataset(workspace, "birds", cub_sized)
    table = read_table("pretuning")
    _, grid = _plan(workspace, "pretuning", "birds", None, 2)
    assert {(spec.settings["epochs"], spec.settings["hidden"]) for spec in grid.specs} == {
        (600, 4096)
    }
    outcomes = made_up(grid, **{"oracle/zsl": 75})
    report = reproduced_report(table, [grid], outcomes, None)
    assert report.table["published"].tolist() == [68.1, 76.8, 76.9, 78.0]
    assert "| 70.5 ± 0.7 | 75.0         | 68.1 " in report.render()
    assert "every epoch of its classifier" in report.render()
    assert (
        "68.1"
        not in reproduced_report(table, [replace(grid, comparable=False)], outcomes, None).render()
    )


def test_the_best_harmonics_round_is_not_each_metrics_best():
    logged = {}
    for seen, harmonic in [(90, 10), (50, 40), (70, 40), (60, 30)]:
        logged = best_on_test({"seen": seen, "harmonic": harmonic}, logged)
    assert (logged["oracle/seen"], logged["oracle/seen_at_best_harmonic"]) == (90, 50)


def test_composition_is_scored_at_the_round_with_the_best_harmonic(workspace):
    record = finished_run(workspace, "composition", oracle=True)
    logged = record.outcome().metrics
    seen, unseen = (logged[f"oracle/{name}_at_best_harmonic"] for name in ("seen", "unseen"))
    assert 2 * seen * unseen / (seen + unseen) == pytest.approx(logged["oracle/harmonic"])

    _, grid = _plan(workspace, "composition", "digit-sets", "tiny", 1)
    results = [[result_of([record])] * len(grid.scored)]
    report = reproduced_report(read_table("composition"), [grid], results, None)
    assert report.table.groupby("metric")["at_best_harmonic"].first()["seen"] == seen
    assert "| at best harmonic |" in report.render()


def test_the_priors_table_shows_each_seed(workspace):
    table = read_table("prior-estimation")
    _, grid = _plan(workspace, "prior-estimation", "digit-sets", "tiny", 2)
    outcomes = made_up(grid, **{"prior/tv": 0.1})
    rounds = [Round(number=n, metrics={"oracle/zsl": n, "prior/tv": 1 / n}) for n in (1, 2)]
    page = reproduced_report(table, [grid], outcomes, lambda _: rounds).render("html")
    assert page.count("<td>70.0, 71.0</td>") == 2
    assert page.count("data:image/png") == 1


@pytest.mark.parametrize("table", table_names())
def test_every_table_has_a_job(table):
    job = read_yaml(Path(__file__).parents[2] / "jobs" / f"reproduce-{table}.yaml")
    assert job["command"].startswith(f"zslray reproduce {table} --data ")
