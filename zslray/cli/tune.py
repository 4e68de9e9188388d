"""zslray tune."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json, print_table
from zslray.cli.train import print_run, run_json

if TYPE_CHECKING:
    import pandas as pd


def tune(
    space: Annotated[
        list[str] | None, Argument(help="Methods, for their built-in spaces, or YAML files.")
    ] = None,
    data: Annotated[str | None, Option(metavar="NAME", help="The data set.")] = None,
    trials: Annotated[
        int | None,
        Option(help="Trials in all; raise it to extend a study.", show_default="20, or no limit"),
    ] = None,
    recipe: options.Recipe = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    seeds: Annotated[int | None, options.SEEDS] = None,
    name: Annotated[
        str | None, Option(metavar="STUDY", help="Give it again to resume or extend the study.")
    ] = None,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    objective: Annotated[
        list[str] | None,
        Option(metavar="METRIC", help="What to improve; may be repeated.", show_default="val/zsl"),
    ] = None,
    folds: Annotated[
        int | None, Option(help="Sets of validation classes to average over.", show_default="1")
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="2h", help="How long to search, with the confirmation.")
    ] = None,
    patience: Annotated[
        int | None, Option(metavar="T", help="Stop after T trials in a row with nothing better.")
    ] = None,
    sampler: Annotated[
        str | None, Option(metavar="tpe|random|gp", help="Optuna's sampler.", show_default="tpe")
    ] = None,
    pruner: Annotated[
        str | None, Option(metavar="asha|none", help="What ends poor trials.", show_default="asha")
    ] = None,
    start_from: Annotated[
        str | None, Option(metavar="STUDY", help="Try that study's best settings first.")
    ] = None,
    parallel: Annotated[
        int | None,
        Option(
            help="The most trials at once, up to which a cluster grows.",
            show_default="a quarter of the trials, at least 4",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Search methods and settings on validation classes, then test the best once."""
    result = zslray.tune(**options.passed(locals()))
    if as_json:
        keys = ("name", "run_id", "best", "metrics", "verdict")
        value = {key: getattr(result, key) for key in keys}
        value |= {"gain": result.gain and result.gain._asdict(), "final": run_json(result.final)}
        print_json(value | {"trials": _rows(result.trials), "front": _rows(result.front)})
        return
    best = result.ranking()
    print_table(best.columns, best.rows, title=best.title)
    print(f"\n{result.verdict}\n")
    print_run(result.final)


def _rows(table: "pd.DataFrame") -> list[dict[str, Any]]:
    trials = []
    # A column of whole numbers with gaps would otherwise come as floats.
    for row in table.convert_dtypes().to_dict("records"):
        trial = {key: row.pop(key) for key in ("number", "state", "error")}
        known = {key: value for key, value in row.items() if value is not None}
        drawn = [key for key in known if key.startswith("settings.")]
        settings = {key.removeprefix("settings."): known.pop(key) for key in drawn}
        trials.append(trial | {"settings": settings, "metrics": known})
    return trials
