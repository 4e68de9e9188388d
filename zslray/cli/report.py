"""zslray report and zslray reproduce"""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from zslray.cli.options import Gpus, Json, Recipe, Seeds
from zslray.cli.output import print_json

if TYPE_CHECKING:
    from zslray.reports.document import Report

Format = Annotated[
    Literal["markdown", "latex", "csv", "html"], Option("--format", help="How to print it.")
]


def report(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[RUN|STUDY]...", help="What to report.", show_default="every run"),
    ] = None,
    format: Format = "markdown",
    intervals: Annotated[
        bool, Option("--intervals", help="Add each score's 95% interval, from a bootstrap.")
    ] = False,
    as_json: Json = False,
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
    recipe: Recipe = None,
    seeds: Seeds = 3,
    gpus: Gpus = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and start none.")] = False,
    format: Format = "markdown",
    as_json: Json = False,
) -> None:
    """Run one of the papers' tables, and print it beside the published figures."""
    from zslray.workflows.reproduce import reproduce

    names = data + (more_data or [])
    result = reproduce(table, names, recipe=recipe, seeds=seeds, gpus=gpus, dry_run=dry_run)
    _print(result, format, as_json)


def _print(result: "Report", format: str, as_json: bool) -> None:
    if as_json:
        rows = result.table.astype(object).where(result.table.notna(), None).to_dict("records")
        print_json({"title": result.title, "runs": result.runs, "rows": rows})
    else:
        print(result.render(format), end="")
