"""zslray bench"""

from dataclasses import asdict, astuple
from typing import Annotated

from typer import Option

import zslray
from zslray.cli.options import Json
from zslray.cli.output import print_json, print_table

COLUMNS = ("step ms", "plain ms", "floor ms", "plain/step", "step/floor", "step GB", "plain GB")


def bench(
    gpus: Annotated[int, Option(help="1 to time on this machine's GPU.")] = 0,
    precision: Annotated[str, Option(help="auto, float32 or bfloat16.")] = "auto",
    repeats: Annotated[int, Option(help="Timings that each median is taken over.")] = 5,
    as_json: Json = False,
) -> None:
    """Time each method's training step against a plain version and against its floor."""
    result = zslray.bench(gpus=gpus, precision=precision, repeats=repeats)
    if as_json:
        print_json(asdict(result))
        return
    rows = []
    for name, timing in (("bivaegan", result.bivaegan), ("composition", result.composition)):
        step, plain, floor, *ratios_and_memory = astuple(timing)
        rows.append((name, 1e3 * step, 1e3 * plain, 1e3 * floor, *ratios_and_memory))
    title = f"{result.hardware}, PyTorch {result.torch}, {result.precision}"
    print_table(("method", *COLUMNS), rows, title=title)
