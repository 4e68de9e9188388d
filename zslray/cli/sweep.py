"""zslray sweep and zslray compare"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json, print_report, records
from zslray.cli.report import Metrics
from zslray.errors import InputError

FIGURES = (".png", ".pdf", ".svg")
ROW_KEYS = ("method", "data", "settings", "metrics", "std", "over_data", "reason")


def sweep(
    method: Annotated[
        list[str], Argument(metavar="METHOD...", help="See zslray methods; or module:Class.")
    ],
    data: options.DataSets,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="A setting's values. Repeatable.")
    ] = None,
    recipe: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE|RUN",
            help="What to start from, as in train. Each method takes the first that fits it.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="[METHOD.]KEY=VALUE",
            help="Change a setting of every method that has it, or of one. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[int | None, options.SEEDS] = None,
    name: Annotated[
        str | None, Option(metavar="SWEEP", help="Give it again to resume or extend the sweep.")
    ] = None,
    test: Annotated[
        bool, Option("--test", help="Score on the test set, for a paper's table.")
    ] = False,
    gpus: options.Gpus = None,
    metrics: Metrics = None,
    figure: Annotated[
        Path | None, Option(metavar="FILE", help="Save the curve or heat map: .png, .pdf or .svg.")
    ] = None,
    format: options.Format = "markdown",
    as_json: options.Json = False,
) -> None:
    """Train each method on each data set, over a grid of settings, and print one table."""
    arguments = options.passed(locals(), "vary", "figure")
    if figure and figure.suffix.lower() not in FIGURES:
        raise InputError(f"--figure ends in {', '.join(FIGURES)}, and {figure} does not.")
    grid: dict[str, list[str]] = {}
    for pair in vary or []:
        key, equals, values = (part.strip() for part in pair.partition("="))
        if not equals or key in grid:
            raise InputError(f"--vary takes KEY=A,B,C, once for each setting, not {pair!r}.")
        grid[key] = [value.strip() for value in values.split(",") if value.strip()]

    result = zslray.sweep(vary=grid, **arguments)
    if as_json:
        rows = [{key: getattr(row, key) for key in ROW_KEYS} for row in result.rows]
        print_json({"name": result.name, "run_id": result.run_id, "rows": rows})
    else:
        print_report(result, format)
    if figure:
        figure.parent.mkdir(parents=True, exist_ok=True)
        result.figure().savefig(figure)


def compare(
    a: Annotated[
        str,
        Argument(
            metavar="A",
            help="A run, seeds, a sweep's cell or a search. Or a method, over all the data sets "
            "that both share, with any settings as in prototypes,pool=none.",
        ),
    ],
    b: Annotated[str, Argument(metavar="B", help="What it is compared with.")],
    sweep: Annotated[
        str | None, Option(metavar="NAME", help="Take the methods' runs from this sweep alone.")
    ] = None,
    format: options.Format = "markdown",
    as_json: options.Json = False,
) -> None:
    """Print A minus B in each metric, with a 95% interval, and the classes that moved most."""
    result = zslray.compare(a, b, sweep=sweep)
    if as_json:
        by_data = {} if result.by_data is None else {"by_data": records(result.by_data)}
        print_json({"metrics": result.metrics, "classes": records(result.classes)} | by_data)
    else:
        print_report(result, format)
