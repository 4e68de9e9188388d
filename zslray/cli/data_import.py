"""zslray data import: one command for each form that data comes in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import zslray
from zslray.cli import options
from zslray.cli.data_output import print_info
from zslray.data import BACKBONE

app = Typer(help="Make a data set from a benchmark's files or your own.", no_args_is_help=True)


@app.command()
def images(
    directory: Annotated[
        Path, Argument(help="Holds a folder for each class, or is a table of path and label.")
    ],
    attributes: options.Attributes,
    name: options.Name,
    unseen: options.Unseen = None,
    class_names: options.ClassNames = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    pool: Annotated[Path | None, Option(metavar="DIR", help="Unlabelled images.")] = None,
    label_column: options.LabelColumn = "label",
    backbone: options.Backbone = BACKBONE,
    text_encoder: options.TextEncoder = None,
    gpus: options.EncoderGpus = None,
    json: options.Json = False,
) -> None:
    """Your images. Classes in the table that have no folder are unseen."""
    print_info(zslray.import_images(**options.passed(locals())), json)


@app.command()
def table(
    samples: Annotated[
        Path, Argument(help="CSV, xlsx, Parquet or JSON, with a row for each sample.")
    ],
    attributes: options.Attributes,
    name: options.Name,
    unseen: options.Unseen = None,
    class_names: options.ClassNames = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    label_column: options.LabelColumn = "label",
    text_encoder: options.TextEncoder = None,
    json: options.Json = False,
) -> None:
    """Your feature rows. Those with an empty label are the unlabelled pool."""
    print_info(zslray.import_table(**options.passed(locals())), json)


@app.command()
def xlsa17(
    directory: Annotated[Path, Argument(help="One benchmark's folder, such as xlsa17/data/CUB.")],
    name: options.Name,
    features: Annotated[str, Option(help="Reads FEATURES.mat.")] = "res101",
    semantics: Annotated[str, Option(help="Reads SEMANTICS_splits.mat.")] = "att",
    attribute_names: Annotated[
        Path | None, Option(metavar="FILE", help="One attribute's name on each line.")
    ] = None,
    json: options.Json = False,
) -> None:
    """The .mat files of the standard benchmarks."""
    print_info(zslray.import_xlsa17(**options.passed(locals())), json)


@app.command()
def dazle(
    file: Annotated[Path, Argument(help="The HDF5 file of AWA2, CUB or SUN.")],
    name: options.Name,
    json: options.Json = False,
) -> None:
    """Region features, as DAZLE's authors keep them."""
    print_info(zslray.import_dazle(file, name=name), json)


@app.command()
def deepfashion(
    directory: Annotated[Path, Argument(help="Holds the Anno, Eval and img folders.")],
    name: options.Name,
    backbone: options.Backbone = BACKBONE,
    text_encoder: options.TextEncoder = None,
    gpus: options.EncoderGpus = None,
    json: options.Json = False,
) -> None:
    """DeepFashion's category and attribute benchmark."""
    print_info(zslray.import_deepfashion(**options.passed(locals())), json)
