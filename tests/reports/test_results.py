from dataclasses import replace

import pytest

from tests.browser import browser
from tests.reports.results import result, seeds
from zslray.experiment.metrics import METRICS
from zslray.reports.results import results_report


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


def test_a_groups_seeds_stay_in_one_row_under_its_name():
    runs = seeds("a", 50, 50) + seeds("b", 50, 50, 50)
    table = results_report(runs).table.drop_duplicates("run")
    assert table[["run", "seeds"]].to_numpy().tolist() == [["a", 2], ["b", 3]]


def test_the_best_fair_score_is_in_bold():
    runs = [*seeds("orig", 50, 51), result("mine", 60, hidden="9"), result("told", 90, shots="1")]
    lines = results_report(runs).render().splitlines()
    assert [line.split()[1] for line in lines if "**" in line] == ["mine"]


@pytest.mark.slow
def test_a_wide_table_is_whole_in_a_browser():
    keys = [*(f"test/{name}" for name in METRICS), "oracle/zsl", "oracle/harmonic", "prior/tv"]
    runs = [
        replace(
            result("", 0, seed=seed, pool="unseen", prior="oracle", guide_weight=weight),
            name=f"bivaegan_cub_dinov2s_guided_{weight}-seed{seed}",
            group=f"bivaegan_cub_dinov2s_guided_{weight}",
            method="my_experiments.losses:CosineBiVAEGAN",
            metrics=dict.fromkeys(keys, 50 + seed),
        )
        for seed in (0, 1)
        for weight in (0.25, 0.5)
    ]
    with browser() as context:
        page = context.new_page()
        page.set_content(results_report(runs).render("html"))
        table, body = (page.locator(part).bounding_box() for part in ("table", "body"))
    assert table["x"] + table["width"] <= body["x"] + body["width"]
