import pandas as pd
import pytest
from markdown_it import MarkdownIt

from zslray.errors import InputError
from zslray.reports.document import Report, Section

ODD = "<b>a|b</b> _c_ d_e *f* [g](h) `i` &amp; 5% \\ #1"


@pytest.fixture
def report():
    rows = [{"run": ODD, "empty": "", "zsl": "1.0 ± 0.5"}]
    section = Section.of(ODD, rows, [ODD], figures={ODD: {'"><b>': b"png"}})
    return Report("Results", pd.DataFrame({"run": ["=cmd"]}), (), [section])


def test_markdown_shows_names_as_they_are(report):
    tokens = MarkdownIt().enable("table").parse(report.render("markdown"))
    pieces = [token.children for token in tokens if token.type == "inline"]
    assert {piece.type for group in pieces for piece in group} == {"text"}
    texts = ["".join(piece.content for piece in group) for group in pieces]
    assert texts == ["Results", ODD, "run", "zsl", ODD, "1.0 ± 0.5", ODD]


def test_html_holds_its_figures_and_no_users_markup(report):
    page = report.render("html")
    assert "<b>" not in page
    assert page.count("&lt;b&gt;a|b") == 4
    assert 'src="data:image/png;base64,cG5n"' in page
    assert "http" not in page


def test_latex_escapes_what_it_would_run(report):
    line = r"\_c\_ d\_e {*}f{*} {[}g](h) `i` \&amp; 5\% \textbackslash{} \#1 & 1.0 $\pm$ 0.5 \\"
    assert line in report.render("latex")


def test_csv_holds_no_formula(report):
    assert report.render("csv") == "run\n'=cmd\n"


def test_an_unknown_format_is_refused(report):
    with pytest.raises(InputError, match="Did you mean 'latex'"):
        report.render("tex")
