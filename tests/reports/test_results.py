import re
from dataclasses import replace

import pytest

from zslray.experiment.sweep import Cell
from zslray.reports.result import RunResult
from zslray.reports.results import results_report
from zslray.reports.sweep import sweep_result


def result(name, zsl, *, seed=0, fingerprint="aaa", fold=None, more=None, refit=False, **settings):
    metrics = {"test/zsl" if fold is None else "val/zsl": zsl, **(more or {})}
    settings = {"pool": "none", "prior": "cpe", "hidden": "8"} | settings
    scored_on = "test" if fold is None else f"validation fold {fold}"
    about = {"method": "method", "data": "data", "fingerprint": fingerprint, "seed": seed}
    return RunResult(
        name, None, metrics, None, scored_on=scored_on, settings=settings, refitted=refit, **about
    )


def test_seeds_of_the_same_settings_are_one_row_and_a_repeated_seed_is_another():
    runs = [result("a", 50), result("b", 60, seed=1, eval_every="2"), result("again", 50)]
    row, again = results_report(runs).table.to_dict("records")
    assert (again["run"], again["seeds"]) == ("again", 1)
    assert (row["run"], row["seeds"], row["mean"]) == ("a, b", 2, 55)
    assert row["std"] == pytest.approx(50**0.5)


def test_other_data_and_other_splits_never_share_a_table():
    runs = [result("a", 1), result("b", 2, fingerprint="bbb"), result("c", 3, fold=0)]
    titles = [line for line in results_report(runs).render().splitlines() if line[:3] == "## "]
    assert titles == [
        "## data (aaa), test",
        "## data (aaa), validation fold 0",
        "## data (bbb), test",
    ]


def test_oracle_results_are_marked_and_never_top_a_table():
    report = results_report(
        [
            result("told", 90, pool="unseen", prior="oracle"),
            result("peeked", 40, more={"oracle/zsl": 99}),
            result("refitted", 60, pool="mixed", refit=True),
        ]
    )
    assert report.table[["run", "settings", "marks", "metric", "mean"]].to_numpy().tolist() == [
        ["refitted", "prior=cpe", "pool=mixed, refit", "test/zsl", 60],
        ["peeked", "prior=cpe", "", "test/zsl", 40],
        ["peeked", "prior=cpe", "", "oracle/zsl", 99],
        ["told", "prior=oracle", "oracle prior, pool=unseen", "test/zsl", 90],
    ]
    for format in ("markdown", "latex", "html"):
        assert "is an oracle figure" in report.render(format)
        assert "true class shares" in report.render(format)


def test_shots_are_marked_and_a_run_from_before_them_is_one_without():
    runs = [result("old", 50), result("new", 60, seed=1, shots=0), result("told", 90, shots="1")]
    assert results_report(runs).table[["run", "marks"]].to_numpy().tolist() == [
        ["new, old", ""],
        ["told", "shots"],
    ]


def test_a_page_explains_its_metrics_and_draws_no_chart_of_nothing():
    scored = results_report([result("a", 50)]).render("html")
    assert ("<img" in scored, "zsl: Accuracy on unseen" in scored) == (True, True)
    assert "harmonic:" not in scored
    unscored = results_report([replace(result("label", 0), metrics={})]).render("html")
    assert ("<img" in unscored, "--truth" in unscored) == (False, True)


def test_latex_names_a_group_of_seeds_and_sets_the_best_fair_score_in_bold():
    runs = [
        replace(result(f"orig-seed{seed}", 50 + seed, seed=seed), group="orig") for seed in (0, 1)
    ]
    runs += [result("mine", 60, hidden="9"), result("told", 90, shots="1")]
    lines = results_report(runs).render("latex").splitlines()
    assert [line.split()[0] for line in lines if r"\textbf{60.0}" in line] == ["mine"]
    assert sum(r"\textbf" in line for line in lines) == 1
    assert any(line.startswith("orig &") for line in lines)


def test_a_groups_seeds_stay_in_one_row():
    runs = [
        replace(result(f"{name}-seed{seed}", 50, seed=seed), group=name)
        for name, seeds in (("a", 2), ("b", 3))
        for seed in range(seeds)
    ]
    assert results_report(runs).table[["run", "seeds"]].to_numpy().tolist() == [["a", 2], ["b", 3]]


def test_a_sweep_sets_a_cell_that_was_given_labels_in_bold_only_among_its_like():
    def bold(*cells):
        cells = [
            (
                Cell(method="m", data="d", settings={"shots": shots}),
                result("cell", zsl, shots=shots),
            )
            for shots, zsl in cells
        ]
        return re.findall(r"textbf{(.*?)}", sweep_result("s", None, cells).render("latex"))

    assert (bold((0, 50), (0, 60), (5, 90)), bold((1, 70), (5, 90))) == (["60.0"], ["90.0"])
