"""zslray data: the commands that import data sets, and look after them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import zslray
from zslray.cli import options
from zslray.cli.cache import cache
from zslray.cli.output import print_json, print_table
from zslray.data import BACKBONE

app = Typer(help="Import, inspect and share data sets.", no_args_is_help=True)
imports = Typer(help="Make a data set from a benchmark's files or your own.", no_args_is_help=True)
app.add_typer(imports, name="import")
app.command()(cache)

Existing = Annotated[str, Argument(help="A data set: see zslray data list.")]


@imports.command()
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
    _print_info(zslray.import_images(**options.passed(locals())), json)


@imports.command()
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
    _print_info(zslray.import_table(**options.passed(locals())), json)


@imports.command()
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
    _print_info(zslray.import_xlsa17(**options.passed(locals())), json)


@imports.command()
def dazle(
    file: Annotated[Path, Argument(help="The HDF5 file of AWA2, CUB or SUN.")],
    name: options.Name,
    json: options.Json = False,
) -> None:
    """Region features, as DAZLE's authors keep them."""
    _print_info(zslray.import_dazle(file, name=name), json)


@imports.command()
def deepfashion(
    directory: Annotated[Path, Argument(help="Holds the Anno, Eval and img folders.")],
    name: options.Name,
    backbone: options.Backbone = BACKBONE,
    text_encoder: options.TextEncoder = None,
    gpus: options.EncoderGpus = None,
    json: options.Json = False,
) -> None:
    """DeepFashion's category and attribute benchmark."""
    _print_info(zslray.import_deepfashion(**options.passed(locals())), json)


@app.command()
def download(
    benchmark: Annotated[str, Argument(help="awa1, awa2, cub, sun or apy.")],
    name: Annotated[str | None, Option(help="Its name.", show_default="the benchmark's")] = None,
    url: Annotated[str | None, Option(help="A mirror of xlsa17.zip.")] = None,
    json: options.Json = False,
) -> None:
    """Download and import a benchmark, with its ResNet-101 features."""
    _print_info(zslray.download_data(benchmark, name=name, url=url), json)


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
    _print_info(zslray.extract_features(**options.passed(locals())), json)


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
    _print_info(zslray.skew_data(**options.passed(locals())), json)


@app.command("list")
def list_(json: options.Json = False) -> None:
    """List the data sets."""
    found = zslray.list_data()
    if json:
        return print_json({"data": [info.to_json() for info in found]})
    print_table(
        ["name", "seen", "unseen", "samples", "features"],
        [
            [info.name, *info.classes.values(), sum(info.samples.values()), _features_of(info)]
            for info in found
        ],
    )


@app.command()
def show(name: Existing, json: options.Json = False) -> None:
    """Describe a data set."""
    _print_info(zslray.show_data(name), json)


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


def _features_of(info: "zslray.DataInfo") -> str:
    kinds = [kind for kind in ("pooled", "regions", "pixels") if kind in info.shapes]
    return ", ".join(f"{kind} {'×'.join(map(str, info.shapes[kind][1:]))}" for kind in kinds)


def _print_info(info: "zslray.DataInfo", json: bool) -> None:
    if json:
        understood = {"understood": list(map(asdict, info.understood))} if info.understood else {}
        return print_json(info.to_json() | understood)
    source, skew = info.source, info.skew
    lines = {
        "name": info.name,
        "classes": ", ".join(f"{count:,} {group}" for group, count in info.classes.items()),
        "samples": ", ".join(
            f"{count:,} {split}" for split, count in info.samples.items() if count
        ),
        "features": _features_of(info),
        "attributes": info.shapes["class_vectors"][1],
        "backbone": "@".join(filter(None, (source.backbone, (source.revision or "")[:8]))),
        "text encoder": source.text_encoder,
        "skew": skew and ", ".join(f"{k} {v:.10g}" for k, v in skew.stated().items()),
        "origin": ", ".join(info.origin.values()),
        "fingerprint": info.fingerprint,
    }
    for label, value in lines.items():
        if value:
            print(f"{label:<14}{value}")
