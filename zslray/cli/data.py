"""zslray data: the commands that look after stored data sets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import zslray
from zslray.cli import data_import, options
from zslray.cli.cache import cache
from zslray.cli.data_output import features_of, print_info
from zslray.cli.output import print_json, print_table
from zslray.data import BACKBONE

app = Typer(help="Import, inspect and share data sets.", no_args_is_help=True)
app.add_typer(data_import.app, name="import")
app.command()(cache)

Existing = Annotated[str, Argument(help="A data set: see zslray data list.")]


@app.command()
def download(
    benchmark: Annotated[str, Argument(help="awa1, awa2, cub, sun or apy.")],
    name: Annotated[str | None, Option(help="Its name.", show_default="the benchmark's")] = None,
    url: Annotated[str | None, Option(help="A mirror of xlsa17.zip.")] = None,
    json: options.Json = False,
) -> None:
    """Download and import a benchmark, with its ResNet-101 features."""
    print_info(zslray.download_data(benchmark, name=name, url=url), json)


@app.command()
def extract(
    source: Existing,
    images: options.Images,
    name: options.Name,
    backbone: options.Backbone = BACKBONE,
    attribute_vectors: Annotated[
        Path | None, Option(metavar="F.npy", help="A word vector for each attribute.")
    ] = None,
    text_encoder: options.TextEncoder = None,
    gpus: options.EncoderGpus = None,
    json: options.Json = False,
) -> None:
    """Make pooled and region features from a data set's images. Run it again to resume."""
    print_info(zslray.extract_features(**options.passed(locals())), json)


@app.command()
def skew(
    source: Existing,
    name: options.Name,
    ratio: Annotated[
        float, Option(help="The largest unseen class's size over the smallest's.")
    ] = 1.0,
    present: Annotated[float, Option(help="The share of unseen classes that keep samples.")] = 1.0,
    seen_present: Annotated[
        float | None, Option(help="Make the pool mixed, with this share of the seen classes.")
    ] = None,
    seed: Annotated[int, Option(help="Decides the classes' order and the samples kept.")] = 0,
    json: options.Json = False,
) -> None:
    """Thin the test samples as real pools are: skewed, with absent classes, or mixed."""
    print_info(zslray.skew_data(**options.passed(locals())), json)


@app.command("list")
def list_(json: options.Json = False) -> None:
    """List the data sets."""
    found = zslray.list_data()
    if json:
        return print_json({"data": [info.to_json() for info in found]})
    print_table(
        ["name", "seen", "unseen", "samples", "features"],
        [
            [info.name, *info.classes.values(), sum(info.samples.values()), features_of(info)]
            for info in found
        ],
    )


@app.command()
def show(name: Existing, json: options.Json = False) -> None:
    """Describe a data set."""
    print_info(zslray.show_data(name), json)


@app.command()
def remove(name: Existing, json: options.Json = False) -> None:
    """Delete a data set, with its pushed copy. Runs that used it are kept."""
    zslray.remove_data(name)
    print_json({"name": name}) if json else print(f"Removed {name}.")


@app.command()
def push(name: Existing, json: options.Json = False) -> None:
    """Copy a data set to ZSLRAY_STORAGE, for a cluster's nodes."""
    info = zslray.push_data(name)
    print_json(info.to_json()) if json else print(f"{name} is in the shared storage.")
