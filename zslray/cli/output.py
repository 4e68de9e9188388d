"""What commands print on standard output. Users' text is never read as markup."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


def records(table: Any) -> Any:
    """A data frame's rows for JSON, which has no NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def print_csv(table: Any) -> None:
    from zslray.reports.tables import csv_text

    print(csv_text(table), end="")


def print_report(report: Any, format: str) -> None:
    """A terminal shows Markdown's bold cells in bold. Typer drops that style in a pipe."""
    text = report.render(format)
    if format == "markdown":
        text = re.sub(r"\*\*\d[^*]*\*\*", lambda cell: typer.style(cell[0], bold=True), text)
    typer.echo(text, nl=False)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None
) -> None:
    """Numbers are aligned to the right, floats have two decimals, and None is blank."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(columns):
        numeric = any(isinstance(row[place], int | float) for row in rows)
        table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console()
    if not console.is_terminal:
        # A pipe or a log gets each row on one line.
        console.width = 10_000
    if title:
        console.print(Text(title, style="bold"))
    console.print(table)


def _cell(value: object) -> Text:
    return Text("" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value))
