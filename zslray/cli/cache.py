"""zslray data cache"""

from typing import Annotated

from typer import Option

import zslray
from zslray.cli.options import Json
from zslray.cli.output import print_json


def cache(
    clear: Annotated[bool, Option("--clear", help="Empty it.")] = False, json: Json = False
) -> None:
    """Show the cache of images' features. ZSLRAY_CACHE_GB sets its limit."""
    info = zslray.image_cache(clear=clear)
    if json:
        return print_json({"path": str(info.path), "size": info.size, "limit": info.limit})
    print(f"{info.path} holds {info.size / 1e9:.2f} GB of at most {info.limit / 1e9:g}.")
