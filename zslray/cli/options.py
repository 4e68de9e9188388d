"""Options that several commands share."""

from typing import Annotated

from typer import Option

from zslray.errors import InputError

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Data = Annotated[str, Option("--data", metavar="NAME", help="The data set: see zslray data list.")]
Recipe = Annotated[
    str | None,
    Option(
        "--recipe",
        metavar="NAME|FILE|STUDY",
        help="Start from a built-in recipe, a YAML file of settings, or a search's best settings.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting: see zslray methods. Repeatable."),
]
Seed = Annotated[int, Option("--seed", help="The first seed.")]
Seeds = Annotated[int, Option("--seeds", help="How many seeds to train, for a mean and a spread.")]
Workers = Annotated[int, Option("--workers", help="Data-parallel workers for each run.")]
Gpus = Annotated[
    float | None,
    Option(
        "--gpus",
        help="GPUs for each worker: 0, a fraction or 1.",
        show_default="1 if the cluster has any",
    ),
]


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    """The values stay text: the method's config knows each one's type."""
    settings = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}.")
        settings[key.strip()] = value.strip()
    return settings
