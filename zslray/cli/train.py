"""zslray train, evaluate and demo."""

import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json, print_table

if TYPE_CHECKING:
    from zslray.workflows.results import RunResult

Name = Annotated[
    str | None, Option(metavar="RUN", help="Give it again to resume the run, or print its result.")
]


def train(
    method: options.Method,
    data: options.Data,
    recipe: options.Recipe = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    seeds: Annotated[int | None, options.SEEDS] = None,
    name: Name = None,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    in_process: options.InProcess = False,
    validate: Annotated[
        bool, Option("--validate", help="Score on validation classes, not on the test set.")
    ] = False,
    oracle: Annotated[
        bool, Option("--oracle", help="Also log the best test scores over all rounds.")
    ] = False,
    shots: Annotated[
        int | None, Option(metavar="K", help="Give K labelled samples of each unseen class.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train a method and score it."""
    print_run(zslray.train(**options.passed(locals())), as_json)


def evaluate(
    run: Annotated[str, Argument(help="A finished run, trial, group of seeds or search.")],
    settings: options.Settings = None,
    name: Name = None,
    gpus: options.Gpus = None,
    truth: Annotated[
        Path | None,
        Option(metavar="DIR|TABLE", help="Your labels: a folder for each class, or a table."),
    ] = None,
    precision: Annotated[
        float, Option(metavar="SHARE", help="With --truth, find the probability that gives it.")
    ] = 0.95,
    as_json: options.Json = False,
) -> None:
    """Score a run against your labels, or refit its classifier under other settings."""
    result = zslray.evaluate(**options.passed(locals()))
    if truth is None or result.runs:
        print_run(result, as_json)
    elif as_json:
        tables = {
            part: json.loads(table.to_json(orient="records"))
            for name, table in result.tables().items()
            if (part := name.removeprefix("truth-")) not in (name, "samples")
        }
        print_json(run_json(result) | tables | {"notes": result.notes[-1:]})
    else:
        from zslray.reports.truth import truth_sections

        for section in truth_sections([result])[0]:
            print_table(section.columns, section.rows, title=section.title)
            print(*section.notes, sep="\n")
        print(f"Note: {result.notes[-1]}", file=sys.stderr)


def demo(as_json: options.Json = False) -> None:
    """Search and train on the embedded data set, in a few minutes."""
    results = zslray.demo()
    if as_json:
        print_json({method: run_json(result) for method, result in results.items()})
        return
    metrics = [f"test/{name}" for name in ("zsl", "unseen", "seen", "harmonic")]
    rows = [[m, *(r.metrics[name] for name in metrics), r.name] for m, r in results.items()]
    print_table(["method", *metrics, "run"], rows, title="digit-sets: per-class accuracy in %")
    print(f"\nTo open the dashboard, run: {_program()} ui")


def run_json(result: "RunResult") -> dict[str, Any]:
    value = {key: getattr(result, key) for key in ("name", "run_id", "metrics", "prior")}
    if result.runs:
        value |= {"std": result.std, "runs": [run_json(run) for run in result.runs]}
    return value


def print_run(result: "RunResult", as_json: bool = False) -> None:
    if as_json:
        print_json(run_json(result))
    elif result.runs:
        rows = [[name, value, result.std[name]] for name, value in result.metrics.items()]
        title = f"{result.name}, {len(result.runs)} seeds"
        print_table(["metric", "mean", "std"], rows, title=title)
    else:
        print_table(["metric", "value"], result.metrics.items(), title=result.name)
    for note in result.notes:
        print(f"Note: {note}", file=sys.stderr)


def _program() -> str:
    """This program as the user called it, which need not be on the PATH."""
    return "zslray" if shutil.which("zslray") or sys.argv[0].endswith(".py") else sys.argv[0]
