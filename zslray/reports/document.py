"""A report, and its text as Markdown, LaTeX, CSV or one self-contained HTML page."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import compress
from typing import Any

import pandas as pd

from zslray.errors import unknown
from zslray.reports.canvas import png_of
from zslray.reports.tables import csv_text

FORMATS = ("markdown", "latex", "csv", "html")
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"−": "$-$"}
    # After a line's end, a bare one would be read as that command's argument.
    | {"[": "{[}", "*": "{*}"}
)
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { padding: .3rem .4rem; text-align: left; border-bottom: 1px solid #d5d9de }
td { vertical-align: top; white-space: nowrap }
td.long { white-space: normal; overflow-wrap: anywhere; min-width: 6em }
tbody tr:hover { background: #f2f5f8 }
p { color: #4a5159; margin: .4rem 0 }
summary { cursor: pointer; margin: .4rem 0 }
img { display: block; max-width: 100%; margin: 1.5rem 0 }
"""
LONG = 16
"""The most characters of a cell that a page keeps on one line."""


class Picture(bytes):
    """A PNG file, which a notebook shows."""

    def __repr__(self) -> str:
        return f"<PNG file of {len(self):,} bytes>"

    def _repr_png_(self) -> bytes:
        return bytes(self)


class Bold(str):
    """A cell that holds its column's best score."""


@dataclass(frozen=True)
class Section:
    """One table of text, with what a reader of it should know."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    figures: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    """PNG files, by run and then by name."""
    chart: Callable[[], Any] | None = None
    """Draws the figure that compares the rows."""
    caption: str = ""
    """What a paper says of it, and `label` what it is referred to by. Both default to the title."""
    label: str = ""
    unpublished: Sequence[str] = ()
    """The columns that a paper leaves out."""
    is_working: bool = False
    """Whether it only led to the results, so that a paper leaves all of it out."""

    @classmethod
    def of(cls, title: str, cells: Any, notes: Sequence[str] = (), **more: Any) -> "Section":
        """From rows or columns, as a DataFrame takes them. Empty columns are left out."""
        table = pd.DataFrame(cells, dtype=object).fillna("")
        table = table.loc[:, (table != "").any().to_numpy()]
        rows = [[c if isinstance(c, str) else str(c) for c in row] for row in table.to_numpy()]
        return cls(title, list(table), rows, list(dict.fromkeys(notes)), **more)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Results as numbers in `table`, and as text from `render`."""

    title: str
    table: pd.DataFrame
    runs: tuple[str, ...]
    """The names of the runs behind it."""
    _sections: Sequence[Section]

    def render(self, format: str = "markdown") -> str:
        """The report as `markdown`, `latex`, `csv` or `html`."""
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        if format == "csv":
            return csv_text(self.table)
        write = {"markdown": _markdown, "latex": _latex, "html": _html}[format]
        return "\n".join(write(self.title, self._sections)).rstrip() + "\n"

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        rows = sum(len(section.rows) for section in self._sections)
        return f"{type(self).__name__}({self.title!r}, rows={rows}, runs={len(self.runs)})"

    def _repr_markdown_(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return "\n".join(map(html_table, self._sections))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _markdown(title: str, sections: Sequence[Section]) -> Iterator[str]:
    def text(words: str) -> str:
        # An underscore inside a word is no emphasis, and names are full of them.
        marked = re.sub(r"[\\`*|\[\]$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(words))
        return f"**{marked}**" if isinstance(words, Bold) else escape(marked, quote=False)

    yield f"# {text(title)}\n"
    for section in sections:
        yield f"## {text(section.title)}\n"
        lines = [list(map(text, line)) for line in (section.columns, *section.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        for line in lines:
            yield f"| {' | '.join(map(str.ljust, line, widths))} |"
        yield ""
        yield from (f"- {text(note)}" for note in section.notes)
        yield from [""] if section.notes else []


def _latex(title: str, sections: Sequence[Section]) -> Iterator[str]:
    def text(words: str) -> str:
        plain = _one_line(words).translate(LATEX)
        return rf"\textbf{{{plain}}}" if isinstance(words, Bold) else plain

    yield r"% Needs \usepackage{booktabs}. With graphicx, a table that is too wide is scaled down."
    labels = Counter[str]()
    for section in [section for section in sections if not section.is_working] or sections:
        label = re.sub("[^a-z0-9]+", "-", f"{title} {section.label or section.title}".lower())
        labels[label] += 1
        kept = [column not in section.unpublished for column in section.columns]
        head, *rows = (map(text, compress(row, kept)) for row in (section.columns, *section.rows))
        yield from (f"% {text(note)}" for note in section.notes)
        yield from (r"\begin{table*}", r"\centering\small")
        yield rf"\caption{{{text(section.caption or f'{title}: {section.title}.')}}}"
        yield rf"\label{{tab:{label}{f'-{labels[label]}' * (labels[label] > 1)}}}"
        yield r"\smallskip\providecommand{\resizebox}[3]{#3}"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield rf"\begin{{tabular}}{{{'l' * sum(kept)}}}"
        yield from (r"\toprule", " & ".join(head) + r" \\", r"\midrule")
        yield from (" & ".join(row) + r" \\" for row in rows)
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table*}", "")


def html_table(section: Section) -> str:
    """A section without its figures, as a notebook shows it."""
    return "\n".join([f"<h4>{escape(section.title)}</h4>", *_html_table(section)])


def _html_table(section: Section) -> Iterator[str]:
    def cell(text: str) -> str:
        kind = ' class="long"' * (len(text) > LONG)
        # An interval stays on one line.
        shown = re.sub(r"(\[[\d.]+,) ", r"\1&nbsp;", escape(text))
        return f"<td{kind}>{f'<strong>{shown}</strong>' if isinstance(text, Bold) else shown}</td>"

    head = "".join(f"<th>{escape(column)}</th>" for column in section.columns)
    # The classes keep a notebook from reading a name with dollar signs as mathematics.
    yield '<div class="tex2jax_ignore mathjax_ignore">'
    yield f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>"
    yield from (f"<tr>{''.join(map(cell, row))}</tr>" for row in section.rows)
    yield "</tbody>\n</table>"
    yield from (f"<p>{escape(note)}</p>" for note in section.notes)
    yield "</div>"


def _html(title: str, sections: Sequence[Section]) -> Iterator[str]:
    def image(name: str, png: bytes) -> str:
        return f'<img alt="{escape(name)}" src="data:image/png;base64,{b64encode(png).decode()}">'

    yield '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>"
    for section in sections:
        yield f"<h2>{escape(section.title)}</h2>"
        if section.chart:
            yield image("The rows, compared", png_of(section.chart()))
        yield from _html_table(section)
        for run, pictures in section.figures.items():
            # Beside a chart they start folded, so that the page opens on the comparison.
            state = "" if section.chart else " open"
            yield f"<details{state}><summary>Figures of {escape(run)}</summary>"
            yield from (image(name, png) for name, png in pictures.items())
            yield "</details>"
    yield "</html>"
