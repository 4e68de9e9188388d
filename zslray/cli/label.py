"""zslray label"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zslray
from zslray.cli import options
from zslray.cli.output import print_csv, print_json
from zslray.workflows import bulk

log = logging.getLogger(__name__)


def label(
    samples: Annotated[
        str,
        Argument(
            metavar="DIR|FILE", help="Pictures or documents, or a list or table of texts or paths."
        ),
    ],
    classes: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="A name on each line, or a table of names, descriptions and attributes.",
        ),
    ],
    backbone: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="A SigLIP or CLIP model or, for texts, a sentence encoder.",
            show_default="google/siglip-base-patch16-224",
        ),
    ] = None,
    templates: Annotated[
        list[str] | None,
        Option(
            "--template",
            metavar="TEXT",
            help="A caption with {} for the class. Repeatable.",
            show_default="a photo of a {}.",
        ),
    ] = None,
    examples: options.Examples = None,
    out: options.OutOrFolder = None,
    sheet: Annotated[
        Path | None,
        Option(metavar="FILE", help="The contact sheet's page.", show_default="beside --out"),
    ] = None,
    name: Annotated[
        str | None, Option(metavar="RUN", help="A name for the data set and the run.")
    ] = None,
    top: options.Top = 1,
    reject: options.Reject = None,
    settings: options.Settings = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    skip_bad: options.SkipBad = False,
    text: options.Text = None,
    class_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column with the classes' names.")
    ] = None,
    sample: Annotated[
        int, Option(metavar="N", help="With --out FOLDER/, learn from so many, at random.")
    ] = bulk.SAMPLE,
    gpus: options.Gpus = None,
    as_json: options.Json = False,
) -> None:
    """Sort pictures or texts into classes, from the classes' names alone."""
    result = zslray.label(options.place(samples), **options.passed(locals(), "samples"))
    if as_json:
        print_json(result.to_json())
    elif out is None:
        print_csv(result.predictions)
    for note in result.notes:
        log.info("Note: %s", note)
    if out is not None and not bulk.is_folder(out):
        log.info("Wrote %d samples' labels to %s.", (result.predictions["rank"] == 1).sum(), out)
    log.info("The contact sheet is %s.", result.sheet)
    log.info("For the counts: zslray count %s%s", result.name, " INPUT" * bulk.is_folder(out))
    log.info("To check and correct them in the browser: zslray review %s", result.name)
