"""zslray data import: one command for each form that data comes in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import zslray
from zslray.cli.data_output import print_info
from zslray.cli.options import Json
from zslray.data import BACKBONE

app = Typer(help="Make a data set from a benchmark's files or your own.", no_args_is_help=True)

Name = Annotated[str, Option("--name", metavar="NAME", help="What to call the new data set.")]
Attributes = Annotated[
    Path, Option(metavar="FILE", help="A table with each class's attributes, or its description.")
]
Unseen = Annotated[
    Path | None, Option(metavar="FILE", help="Classes to keep for testing, one name on each line.")
]
Backbone = Annotated[
    str, Option(metavar="ID", help="An image model on the Hugging Face hub, or its folder.")
]
TextEncoder = Annotated[
    str | None, Option(metavar="ID", help="Another sentence encoder than all-MiniLM-L6-v2.")
]
ClassNames = Annotated[
    Path | None,
    Option(metavar="FILE", help="The classes' names, one on each line, after the labels' numbers."),
]
LabelColumn = Annotated[str, Option(help="The column of class names.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave it out. Repeatable.")]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Use what would be set aside. Repeatable.")
]
EncoderGpus = Annotated[
    float | None,
    Option(help="GPUs for each encoder: 0, a fraction or 1.", show_default="1 if there are any"),
]


@app.command()
def images(
    directory: Annotated[
        Path, Argument(help="Holds a folder for each class, or is a table of path and label.")
    ],
    attributes: Attributes,
    name: Name,
    unseen: Unseen = None,
    class_names: ClassNames = None,
    ignore: Ignore = None,
    keep: Keep = None,
    pool: Annotated[Path | None, Option(metavar="DIR", help="Unlabelled images.")] = None,
    label_column: LabelColumn = "label",
    backbone: Backbone = BACKBONE,
    text_encoder: TextEncoder = None,
    gpus: EncoderGpus = None,
    json: Json = False,
) -> None:
    """Your images. Classes in the table that have no folder are unseen."""
    info = zslray.import_images(
        directory,
        attributes=attributes,
        name=name,
        unseen=unseen,
        class_names=class_names,
        ignore=ignore or (),
        keep=keep or (),
        pool=pool,
        label_column=label_column,
        backbone=backbone,
        text_encoder=text_encoder,
        gpus=gpus,
    )
    print_info(info, json)


@app.command()
def table(
    samples: Annotated[
        Path, Argument(help="CSV, xlsx, Parquet or JSON, with a row for each sample.")
    ],
    attributes: Attributes,
    name: Name,
    unseen: Unseen = None,
    class_names: ClassNames = None,
    ignore: Ignore = None,
    keep: Keep = None,
    label_column: LabelColumn = "label",
    text_encoder: TextEncoder = None,
    json: Json = False,
) -> None:
    """Your feature rows. Those with an empty label are the unlabelled pool."""
    info = zslray.import_table(
        samples,
        attributes=attributes,
        name=name,
        unseen=unseen,
        class_names=class_names,
        ignore=ignore or (),
        keep=keep or (),
        label_column=label_column,
        text_encoder=text_encoder,
    )
    print_info(info, json)


@app.command()
def xlsa17(
    directory: Annotated[Path, Argument(help="One benchmark's folder, such as xlsa17/data/CUB.")],
    name: Name,
    features: Annotated[str, Option(help="Reads FEATURES.mat.")] = "res101",
    semantics: Annotated[str, Option(help="Reads SEMANTICS_splits.mat.")] = "att",
    attribute_names: Annotated[
        Path | None, Option(metavar="FILE", help="One attribute's name on each line.")
    ] = None,
    json: Json = False,
) -> None:
    """The .mat files of the standard benchmarks."""
    info = zslray.import_xlsa17(
        directory,
        name=name,
        features=features,
        semantics=semantics,
        attribute_names=attribute_names,
    )
    print_info(info, json)


@app.command()
def dazle(
    file: Annotated[Path, Argument(help="The HDF5 file of AWA2, CUB or SUN.")],
    name: Name,
    json: Json = False,
) -> None:
    """Region features, as DAZLE's authors keep them."""
    print_info(zslray.import_dazle(file, name=name), json)


@app.command()
def deepfashion(
    directory: Annotated[Path, Argument(help="Holds the Anno, Eval and img folders.")],
    name: Name,
    backbone: Backbone = BACKBONE,
    text_encoder: TextEncoder = None,
    gpus: EncoderGpus = None,
    json: Json = False,
) -> None:
    """DeepFashion's category and attribute benchmark."""
    info = zslray.import_deepfashion(
        directory, name=name, backbone=backbone, text_encoder=text_encoder, gpus=gpus
    )
    print_info(info, json)
