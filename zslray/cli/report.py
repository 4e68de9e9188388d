"""zslray report and zslray reproduce"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json, print_report, records
from zslray.errors import InputError

if TYPE_CHECKING:
    from zslray.reports.document import Report

log = logging.getLogger(__name__)

ENDINGS = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".html": "html"}
Metrics = Annotated[
    list[str] | None,
    Option("--metric", metavar="NAME...", help="Show only zsl, unseen, seen, harmonic or ausuc."),
]


def report(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[RUN|STUDY]...", help="What to report.", show_default="every run"),
    ] = None,
    format: Annotated[
        Literal["markdown", "latex", "csv", "html"] | None,
        Option(help="How to print it.", show_default="by --out's ending, or markdown"),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .md, .tex, .csv or .html file to write.")
    ] = None,
    metrics: Metrics = None,
    intervals: Annotated[
        bool, Option("--intervals", help="Add each score's 95% interval, from a bootstrap.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Print the results of runs, searches and sweeps as tables; html adds their figures."""
    if out and not (format or out.suffix.lower() in ENDINGS):
        raise InputError(
            f"--out ends in {', '.join(ENDINGS)}, and {out} does not. Or add --format."
        )
    chosen = format or (ENDINGS[out.suffix.lower()] if out else "markdown")
    result = zslray.report(
        *names or [], metrics=metrics, figures=chosen == "html", intervals=intervals
    )
    if out:
        from zslray.storage import user_path, write_whole

        write_whole(user_path(out), result.render(chosen).encode())
        log.info("Wrote the report to %s.", out)
    if as_json or not out:
        _print(result, chosen, as_json)


def reproduce(
    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="bivaegan, baselines, pretuning, feature-spaces, prior-estimation, composition, "
            "composition-k or composition-cost.",
        ),
    ],
    data: options.DataSets,
    recipe: options.Recipe = None,
    seeds: options.Seeds = 3,
    gpus: options.Gpus = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and start none.")] = False,
    format: options.Format = "markdown",
    as_json: options.Json = False,
) -> None:
    """Run one of the papers' tables, and print it beside the published figures."""
    result = zslray.reproduce(table, data, recipe=recipe, seeds=seeds, gpus=gpus, dry_run=dry_run)
    _print(result, format, as_json)


def _print(result: "Report", format: str, as_json: bool) -> None:
    if as_json:
        print_json({"title": result.title, "runs": result.runs, "rows": records(result.table)})
    else:
        print_report(result, format)
