"""zslray predict and zslray count"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_csv, print_json
from zslray.workflows.bulk import is_folder

log = logging.getLogger(__name__)

Run = Annotated[
    str, Argument(metavar="RUN", help="A run, a search, a model's folder, or an MLflow model URI.")
]


def predict(
    run: Run,
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Pictures, documents, folders of them, or one table."),
    ],
    out: options.OutOrFolder = None,
    top: options.Top = 1,
    among: options.Among = "all",
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="Add this table's classes, without training.")
    ] = None,
    explain: Annotated[
        Path | None, Option(metavar="DIR", help="Write the reasons here (attention models).")
    ] = None,
    reject: options.Reject = None,
    examples: options.Examples = None,
    skip_bad: options.SkipBad = False,
    text: options.Text = None,
    gpus: options.Gpus = None,
    as_json: options.Json = False,
) -> None:
    """Classify pictures, texts or feature rows with a trained model."""
    arguments = options.passed(locals(), "run", "inputs")
    table = zslray.predict(run, list(map(options.place, inputs)), **arguments)
    if is_folder(out):
        from zslray.storage import Folder

        samples, skipped = (int(table[column].sum()) for column in ("samples", "skipped"))
        log.info("The predictions for %d samples are in %s.", samples, Folder.at(str(out)))
        if as_json:
            print_json({"samples": samples, "skipped": skipped, "files": table.to_dict("records")})
        return
    if out is not None:
        log.info("Wrote the predictions for %d samples to %s.", (table["rank"] == 1).sum(), out)
    if as_json:
        print_json({"predictions": table.to_dict("records")})
    elif out is None:
        print_csv(table)


def count(
    run: Run,
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT...",
            help="Pictures, documents, folders of them, or one table.",
            show_default="the pool that the model learnt from",
        ),
    ] = None,
    among: options.Among = "all",
    out: options.Out = None,
    reject: options.Reject = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="folder|day|month|COLUMN", help="Count groups apart. Repeatable."),
    ] = None,
    skip_bad: options.SkipBad = False,
    text: options.Text = None,
    gpus: options.Gpus = None,
    as_json: options.Json = False,
) -> None:
    """Count each class's samples, with a 90% interval and the chance that it is present."""
    arguments = options.passed(locals(), "run", "inputs")
    table = zslray.count(run, list(map(options.place, inputs)) if inputs else None, **arguments)
    if out is not None:
        log.info("Wrote the counts of %d classes to %s.", table["class"].nunique(), out)
    if as_json:
        print_json({"counts": table.to_dict("records")})
    elif out is None:
        print_csv(table)
