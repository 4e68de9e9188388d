"""zslray tune."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_json, print_table
from zslray.cli.train import print_run, run_json

if TYPE_CHECKING:
    from zslray.workflows.results import StudyResult

SHOWN_TRIALS = 10


def tune(
    space: Annotated[str, Argument(help="A method's built-in space, or a YAML file.")],
    data: options.Data,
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
        str | None, Option(metavar="METRIC", help="What to maximise.", show_default="val/zsl")
    ] = None,
    folds: Annotated[
        int | None, Option(help="Sets of validation classes to average over.", show_default="1")
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="2h", help="Start no trial after this long.")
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
    """Search settings on validation classes, then test the best once."""
    result = zslray.tune(**options.passed(locals()))
    trial_list = _trials(result)
    if as_json:
        value = {key: getattr(result, key) for key in ("name", "run_id", "best", "metrics")}
        print_json(value | {"trials": trial_list, "final": run_json(result.final)})
        return
    finished = [trial for trial in trial_list if trial["state"] == "finished"]
    ranked = sorted(finished, key=lambda trial: -trial["metrics"][result.objective])
    rows = [
        [trial["number"], trial["metrics"][result.objective]]
        + [_short(trial["settings"].get(name)) for name in result.best]
        for trial in ranked[:SHOWN_TRIALS]
    ]
    counts = ", ".join(f"{n} {state}" for state, n in result.trials["state"].value_counts().items())
    print_table(["trial", result.objective, *result.best], rows, title=f"{result.name}: {counts}")
    print()
    print_run(result.final)


def _trials(result: "StudyResult") -> list[dict[str, Any]]:
    trials = []
    # A column of whole numbers with gaps would otherwise come as floats.
    for row in result.trials.convert_dtypes().to_dict("records"):
        trial = {key: row.pop(key) for key in ("number", "state", "error")}
        known = {key: value for key, value in row.items() if value is not None}
        drawn = [key for key in known if key.startswith("settings.")]
        settings = {key.removeprefix("settings."): known.pop(key) for key in drawn}
        trials.append(trial | {"settings": settings, "metrics": known})
    return trials


def _short(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else value
