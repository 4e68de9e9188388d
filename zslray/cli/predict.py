"""zslray predict and zslray count"""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from zslray.cli.options import Gpus, Json
from zslray.cli.output import print_json

log = logging.getLogger(__name__)

Run = Annotated[
    str,
    Argument(metavar="RUN", help="A run, a search, a model's folder, or an MLflow model URI."),
]
Out = Annotated[
    Path | None,
    Option(
        "--out", metavar="FILE", help="A .csv, .xlsx or .parquet file.", show_default="print CSV"
    ),
]
OutOrFolder = Annotated[
    str | None,
    Option(
        "--out",
        metavar="FILE|FOLDER/",
        help="A .csv, .xlsx or .parquet file, or a folder or URI for Ray's workers to fill.",
        show_default="print CSV",
    ),
]
Among = Annotated[Literal["unseen", "all"], Option("--among", help="The classes to choose from.")]
Top = Annotated[int, Option("--top", metavar="K", help="Classes for each sample.")]
Reject = Annotated[
    float | None,
    Option(
        "--reject",
        metavar="R",
        help="Answer (none) for samples stranger than all but this share of listed classes'.",
    ),
]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on past samples that are empty or can't be read.")
]
Text = Annotated[
    list[str] | None,
    Option("--text", metavar="COLUMN", help="A table's column of text. Repeatable."),
]


def place(argument: str) -> str | Path:
    """A Path would spoil a URI, and other text might be taken for a sample."""
    return argument if "://" in argument else Path(argument)


def predict(
    run: Run,
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Pictures, documents, folders of them, or one table."),
    ],
    out: OutOrFolder = None,
    top: Top = 1,
    among: Among = "all",
    classes: Annotated[
        Path | None,
        Option("--classes", metavar="FILE", help="Add this table's classes, without training."),
    ] = None,
    explain: Annotated[
        Path | None,
        Option("--explain", metavar="DIR", help="Write the reasons here (attention models)."),
    ] = None,
    reject: Reject = None,
    examples: Annotated[
        Path | None,
        Option(
            "--examples",
            metavar="DIR|TABLE",
            help="Learn from these labelled samples first: a folder for each class, or a table.",
        ),
    ] = None,
    skip_bad: SkipBad = False,
    text: Text = None,
    gpus: Gpus = None,
    as_json: Json = False,
) -> None:
    """Classify pictures, texts or feature rows with a trained model."""
    from zslray.reports.tables import csv_text
    from zslray.storage import Folder
    from zslray.workflows.bulk import is_folder
    from zslray.workflows.predict import predict

    table = predict(
        run,
        list(map(place, inputs)),
        out=out,
        top=top,
        among=among,
        classes=classes,
        explain=explain,
        reject=reject,
        examples=examples,
        skip_bad=skip_bad,
        text=text or (),
        gpus=gpus,
    )
    if is_folder(out):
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
        print(csv_text(table), end="")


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
    among: Among = "all",
    out: Out = None,
    reject: Reject = None,
    by: Annotated[
        list[str] | None,
        Option("--by", metavar="folder|day|month|COLUMN", help="Count groups apart. Repeatable."),
    ] = None,
    skip_bad: SkipBad = False,
    text: Text = None,
    gpus: Gpus = None,
    as_json: Json = False,
) -> None:
    """Count each class's samples, with a 90% interval and the chance that it is present."""
    from zslray.reports.tables import csv_text
    from zslray.workflows.count import count

    given = list(map(place, inputs)) if inputs else None
    table = count(
        run,
        given,
        among=among,
        out=out,
        skip_bad=skip_bad,
        text=text or (),
        gpus=gpus,
        reject=reject,
        by=by or (),
    )
    if out is not None:
        log.info("Wrote the counts of %d classes to %s.", table["class"].nunique(), out)
    if as_json:
        print_json({"counts": table.to_dict("records")})
    elif out is None:
        print(csv_text(table), end="")
