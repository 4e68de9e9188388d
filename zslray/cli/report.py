"""zslray report and zslray reproduce"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json

if TYPE_CHECKING:
    from zslray.reports.document import Report


def report(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[RUN|STUDY]...", help="What to report.", show_default="every run"),
    ] = None,
    format: options.Format = "markdown",
    intervals: Annotated[
        bool, Option("--intervals", help="Add each score's 95% interval, from a bootstrap.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Print the results of runs, searches and sweeps as tables; html adds their figures."""
    from zslray.workflows.report import report

    _print(report(*names or [], figures=format == "html", intervals=intervals), format, as_json)


def reproduce(
    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="bivaegan, pretuning, feature-spaces, prior-estimation, composition, "
            "composition-k or composition-cost.",
        ),
    ],
    data: Annotated[list[str], Option("--data", metavar="NAME...", help="One or more data sets.")],
    # An option takes one value, so the others in `--data a b c` arrive as arguments.
    more_data: Annotated[list[str] | None, Argument(hidden=True, metavar="NAME")] = None,
    recipe: options.Recipe = None,
    seeds: options.Seeds = 3,
    gpus: options.Gpus = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and start none.")] = False,
    format: options.Format = "markdown",
    as_json: options.Json = False,
) -> None:
    """Run one of the papers' tables, and print it beside the published figures."""
    names = data + (more_data or [])
    result = zslray.reproduce(table, names, recipe=recipe, seeds=seeds, gpus=gpus, dry_run=dry_run)
    _print(result, format, as_json)


def _print(result: "Report", format: str, as_json: bool) -> None:
    if as_json:
        rows = result.table.astype(object).where(result.table.notna(), None).to_dict("records")
        print_json({"title": result.title, "runs": result.runs, "rows": rows})
    else:
        print(result.render(format), end="")
