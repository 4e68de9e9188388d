import re
from dataclasses import replace

import pytest

from zslray.reports.result import RunResult
from zslray.reports.results import results_report


def runs(method, *scores, **settings):
    """A run on each of the data sets a, b and mean, unless its score is None."""
    return [
        RunResult(
            f"{method}-{data}-{score}",
            None,
            {"test/zsl": score},
            None,
            method=method,
            data=data,
            fingerprint=data,
            settings={"pool": "none"} | settings,
        )
        for data, score in zip(("a", "b", "mean"), scores, strict=False)
        if score is not None
    ]


def main_table(results):
    text = results_report(results).render().split("## ")[1]
    lines = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    return [" | ".join(cell.strip() for cell in line) for line in lines[:1] + lines[2:]], text


def test_a_row_with_a_gap_has_no_mean_and_takes_no_rank():
    results = runs("x", 10, 50, 30) + runs("y", 20, 50, 5, pool="mixed") + runs("z", 90, None, 1)
    table, text = main_table(results)
    assert table == [
        "method | pool | a | b | mean | mean | mean rank",
        "x | none | 10.0 | **50.0** | **30.0** | **30.0** | **1.50**",
        "y | mixed | 20.0 | **50.0** | 5.0 | 25.0 | **1.50**",
        "z | none | **90.0** |  | 1.0 |  | ",
    ]
    assert "Only rows with a score on every data set" in text
    numbers = results_report(results).table.groupby("method")[["mean_over_data", "mean_rank"]]
    assert numbers.first().fillna(0).to_numpy().tolist() == [[30, 1.5], [25, 1.5], [0, 0]]


@pytest.mark.parametrize(
    ("format", "bold"), [("latex", r"\\textbf{(.*?)}"), ("html", "<strong>(.*?)</strong>")]
)
def test_the_best_is_bold_and_a_told_row_is_not_ranked(format, bold):
    results = runs("x", 10, 50) + runs("y", 20, 70) + runs("y", 90, 90, shots=1)
    found = re.findall(bold, results_report(results).render(format))
    assert found[:4] == ["20.0", "70.0", "45.0", "1.00"]
    assert "90.0" not in found


def test_a_data_set_without_a_metric_is_left_out_of_its_means():
    results = runs("x", 10, 50) + runs("y", 20, 70)
    results[::2] = [replace(r, metrics=r.metrics | {"test/harmonic": 7}) for r in results[::2]]
    text = results_report(results).render().split("## ")[2]
    assert (text.count("**7.0**"), "leave out b, where no row has harmonic" in text) == (4, True)


def test_a_method_tuned_for_each_data_set_is_one_row_and_an_ablation_is_several():
    tuned = runs("x", 10, None, ridge=1) + runs("x", None, 20, ridge=2)
    table, text = main_table(tuned + runs("y", 1, 2, k=1) + runs("y", 3, 4, k=2))
    assert [line.split(" | ")[:3] for line in table[1:]] == [
        ["x", "none", ""],
        ["y", "none", "k=1"],
        ["y", "none", "k=2"],
    ]
    assert "x has other settings on each data set: ridge." in text


def test_of_a_repeated_run_the_better_is_not_picked():
    table, _ = main_table(runs("x", 10, 10) + runs("x", 99, None))
    assert table[1].startswith("x | none | 10.0 | 10.0")
