"""Options that several commands share."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand, TyperOption

from zslray.errors import InputError

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Data = Annotated[str, Option("--data", metavar="NAME", help="The data set: see zslray data list.")]
DataSets = Annotated[
    list[str], Option("--data", metavar="NAME...", help="One or more: see zslray data list.")
]
Recipe = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE|RUN",
        help="Start from a built-in recipe, a YAML file, a run's settings or a search's best.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting: see zslray methods. Repeatable."),
]
Seed = Annotated[int | None, Option(help="The first seed.", show_default="0")]
SEEDS = Option(help="How many seeds to train, for a mean and a spread.")
Seeds = Annotated[int, SEEDS]
Workers = Annotated[
    int | None, Option(help="Data-parallel workers for each run.", show_default="1")
]
Gpus = Annotated[
    float | None,
    Option(help="GPUs for each worker: 0, a fraction or 1.", show_default="1 if there are any"),
]
Name = Annotated[str, Option("--name", metavar="NAME", help="What to call the new data set.")]
Attributes = Annotated[
    Path, Option(metavar="FILE", help="A table with each class's attributes, or its description.")
]
Unseen = Annotated[
    Path | None, Option(metavar="FILE", help="Classes to keep for testing, one name on each line.")
]
BACKBONE_HELP = "An image model on the Hugging Face hub, or its folder."
Backbone = Annotated[str, Option(metavar="ID", help=BACKBONE_HELP)]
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
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .xlsx or .parquet file.", show_default="print CSV"),
]
OutOrFolder = Annotated[
    str | None,
    Option(
        metavar="FILE|FOLDER/",
        help="A .csv, .xlsx or .parquet file, or a folder or URI for Ray's workers to fill.",
        show_default="print CSV",
    ),
]
Among = Annotated[Literal["unseen", "all"], Option(help="The classes to choose from.")]
Top = Annotated[int, Option(metavar="K", help="Classes for each sample.")]
Reject = Annotated[
    float | None,
    Option(
        metavar="R",
        help="Answer (none) for samples stranger than all but this share of listed classes'.",
    ),
]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on past samples that are empty or can't be read.")
]
Text = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A table's column of text. Repeatable.")
]
Format = Annotated[Literal["markdown", "latex", "csv", "html"], Option(help="How to print it.")]
Method = Annotated[str, Argument(help="See zslray methods; or module:Class.")]
InProcess = Annotated[bool, Option("--in-process", help="Train without Ray.")]
Images = Annotated[Path, Option(metavar="DIR", help="The folder that holds its images.")]
Examples = Annotated[
    Path | None,
    Option(
        metavar="DIR|TABLE",
        help="Labelled samples: a folder for each class, or a table. New classes are added.",
    ),
]
LISTS = ("by", "ignore", "keep", "templates", "text")


class Command(TyperCommand):
    """Reads `--data a b` as `--data a --data b`, where the option's metavar is `NAME...`.

    An option that takes one value is refused if it comes twice, where Typer would keep the last.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for each, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and isinstance(each, TyperOption) and not (each.multiple or each.is_flag):
                raise InputError(f"{each.opts[0]} takes one value, and is given {count} times.")
        lists = {name for each in self.params if each.metavar == "NAME..." for name in each.opts}
        words, option = list[str](), ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in lists and words[-1] != option:
                words.append(option)
            words.append(word)
        try:
            return super().parse_args(ctx, words)
        except BadParameter:
            # In `--data NAME METHOD`, the last word is the command's own argument.
            return super().parse_args(ctx, args)


def passed(given: Mapping[str, Any], *own: str) -> dict[str, Any]:
    """A command's arguments as its Python twin takes them, without those that are its `own`."""
    kept = {name: given[name] for name in given.keys() - {"as_json", "json", "format", *own}}
    kept |= {name: kept[name] or () for name in LISTS if name in kept}
    return kept | ({"settings": parse_settings(kept["settings"])} if "settings" in kept else {})


def place(argument: str) -> str | Path:
    """A Path would spoil a URI, and other text might be taken for a sample."""
    return argument.replace(" ", "%20") if "://" in argument else Path(argument)


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    """The values stay text: the method's config knows each one's type."""
    settings: dict[str, str] = {}
    for pair in pairs or []:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}.")
        if settings.setdefault(key, value) != value:
            raise InputError(f"--set {key} takes one value, not {settings[key]!r} and {value!r}.")
    return settings
