"""zslray sweep and zslray compare"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json
from zslray.errors import InputError

FIGURES = (".png", ".pdf", ".svg")


def sweep(
    method: options.Method,
    data: options.Data,
    vary: Annotated[
        list[str], Option("--vary", metavar="KEY=A,B,C", help="A setting's values. Repeatable.")
    ],
    recipe: options.Recipe = None,
    settings: options.Settings = None,
    seeds: options.Seeds = 1,
    name: Annotated[
        str | None, Option(metavar="SWEEP", help="Give it again to resume or extend the sweep.")
    ] = None,
    test: Annotated[
        bool, Option("--test", help="Score on the test set, for an ablation table.")
    ] = False,
    gpus: options.Gpus = None,
    figure: Annotated[
        Path | None, Option(metavar="FILE", help="Save the curve or heat map: .png, .pdf or .svg.")
    ] = None,
    format: options.Format = "markdown",
    as_json: options.Json = False,
) -> None:
    """Train every cell of a grid of settings, and score each on validation classes."""
    arguments = options.passed(locals(), "vary", "figure")
    if figure and figure.suffix.lower() not in FIGURES:
        raise InputError(f"--figure ends in {', '.join(FIGURES)}, and {figure} does not.")
    grid: dict[str, list[str]] = {}
    for pair in vary:
        key, equals, values = (part.strip() for part in pair.partition("="))
        if not equals or key in grid:
            raise InputError(f"--vary takes KEY=A,B,C, once for each setting, not {pair!r}.")
        grid[key] = [value.strip() for value in values.split(",") if value.strip()]

    result = zslray.sweep(vary=grid, **arguments)
    if as_json:
        rows = [{k: getattr(row, k) for k in ("settings", "metrics", "std")} for row in result.rows]
        print_json({"name": result.name, "run_id": result.run_id, "rows": rows})
    else:
        print(result.render(format), end="")
    if figure:
        figure.parent.mkdir(parents=True, exist_ok=True)
        result.figure().savefig(figure)


def compare(
    a: Annotated[str, Argument(metavar="A", help="A run, seeds, a sweep's cell or a search.")],
    b: Annotated[str, Argument(metavar="B", help="What it is compared with.")],
    format: options.Format = "markdown",
    as_json: options.Json = False,
) -> None:
    """Print A minus B in each metric, with a 95% interval, and the classes that moved most."""
    result = zslray.compare(a, b)
    if as_json:
        print_json({"metrics": result.metrics, "classes": result.classes.to_dict("records")})
    else:
        print(result.render(format), end="")
