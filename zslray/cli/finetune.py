"""zslray finetune and zslray backbones."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

import zslray
from zslray.cli import options
from zslray.cli.output import print_json, print_table
from zslray.cli.train import print_run
from zslray.data import BACKBONE

app = Typer(help="List, share and remove tuned backbones.", no_args_is_help=True)

Existing = Annotated[str, Argument(help="A tuned backbone: see zslray backbones list.")]


def finetune(
    data: options.Data,
    images: options.Images,
    name: Annotated[
        str,
        Option(metavar="BACKBONE", help="For the backbone and its run. Give it again to resume."),
    ],
    backbone: Annotated[
        str | None, Option(metavar="ID", help=options.BACKBONE_HELP, show_default=BACKBONE)
    ] = None,
    recipe: options.Recipe = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    in_process: options.InProcess = False,
    validate: Annotated[
        bool, Option("--validate", help="Leave the validation classes out, and score on them.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Tune a backbone on a data set's training images, and store it for --backbone."""
    print_run(zslray.finetune(**options.passed(locals())), as_json)


@app.command("list")
def list_(json: options.Json = False) -> None:
    """List the tuned backbones."""
    found = zslray.list_backbones()
    if json:
        return print_json({"backbones": list(map(asdict, found))})
    rows = [[info.name, info.base, info.data, len(info.classes)] for info in found]
    print_table(["name", "tuned from", "data", "classes seen"], rows)


@app.command()
def remove(name: Existing, json: options.Json = False) -> None:
    """Delete a tuned backbone, with its pushed copy. Models that carry it keep theirs."""
    zslray.remove_backbone(name)
    print_json({"name": name}) if json else print(f"Removed {name}.")


@app.command()
def push(name: Existing, json: options.Json = False) -> None:
    """Copy a tuned backbone to ZSLRAY_STORAGE, for a cluster's nodes."""
    zslray.push_backbone(name)
    print_json({"name": name}) if json else print(f"{name} is in the shared storage.")
