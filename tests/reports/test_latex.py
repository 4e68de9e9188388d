"""A table goes into a paper as it is."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.reports.results import result, seeds, swept
from zslray.errors import InputError
from zslray.reports.results import results_report

METHODS = {"eszsl": 0, "prototypes": 1, "my_code:A&B": 2}
"""With the distance between two of their seeds' scores."""
RUNS = [
    replace(run, method=method, data=data, fingerprint=f"f00d{place}")
    for method, step in METHODS.items()
    for place, data in enumerate(["awa2", "cub_res50", "sun"])
    for run in seeds(f"secret-{step}-{place}", *(50 + place + step * n for n in range(3)))
]
PAPER = r"""\documentclass{article}
\usepackage{%s}
\begin{document}
See Table~\ref{tab:results-zsl-test}.
\input{tables}
\end{document}
"""


def test_a_table_has_a_short_caption_and_a_label_and_names_no_run():
    text = results_report(RUNS).render("latex")
    assert not re.search("secret|f00d", text)
    captions, labels = (re.findall(rf"\\{word}{{(.*)}}", text) for word in ("caption", "label"))
    assert len(set(labels)) == len(captions) == text.count(r"\begin{tabular}") == 5
    assert all("over 3 seeds" in caption and len(caption.split()) < 30 for caption in captions)
    assert "cell" not in swept(k=[1, 5]).render("latex")


def test_data_sets_of_one_name_get_labels_of_their_own():
    text = results_report([result("a", 1), result("b", 2, fingerprint="bbb")]).render("latex")
    assert re.findall(r"\\label{(.*)}", text) == [
        "tab:results-data-test",
        "tab:results-data-test-2",
    ]


@pytest.mark.parametrize("format", ["latex", "markdown", "html"])
def test_a_method_without_randomness_has_no_spread(format):
    text = results_report(RUNS).render(format).replace(r"$\pm$", "±")
    assert ("50.0" in text, "51.0 ± 1.0" in text, "± 0.0" in text) == (True, True, False)


def test_the_metrics_can_be_chosen():
    report = results_report(RUNS, metrics=["harmonic"])
    assert set(report.table["metric"]) == {"test/harmonic"}
    assert not re.search(r"\bzsl", report.render("latex"))
    with pytest.raises(InputError, match="Did you mean 'harmonic'"):
        results_report(RUNS, metrics=["harmonik"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="make test-all installs LaTeX")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_three_methods_on_three_data_sets_compile(tmp_path, packages):
    (tmp_path / "tables.tex").write_text(results_report(RUNS).render("latex"))
    (tmp_path / "paper.tex").write_text(PAPER % packages)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    for _ in range(2):
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "Output written on paper.pdf" in log, log
    assert "Warning" not in log
    assert "Overfull" not in log or "graphicx" not in packages
