"""The only private calls into Ray and PyTorch. They keep a private Ray quiet and on loopback.

pyproject.toml bounds both libraries to the versions on which these were tested.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ray._private import ray_constants, worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]


def divert_notices(stack: ExitStack, receive: Callable[[str], object]) -> None:
    """Ray prints its notices, such as of a lost worker, on standard output, whatever it is told."""
    stack.callback(setattr, worker, "print_to_stdstream", worker.print_to_stdstream)
    worker.print_to_stdstream = lambda data, ignore_prefix: receive(" ".join(data["lines"]))


def stay_on_loopback(stack: ExitStack) -> None:
    """Ray reads the variable for this when it is imported, and remembers the first token."""
    stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
    stack.callback(forget_token := AuthenticationTokenLoader.instance().reset_cache)
    ray_constants.ENABLE_RAY_CLUSTER = False
    forget_token()


def meet_at(file: Path) -> None:
    """Let the process group that Ray Train is about to make meet at a file.

    Ray Train offers only a TCPStore, which listens on every interface and asks the name server
    about its peers. PyTorch has no public way to replace a scheme's handler.
    """
    handlers: Any = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    handlers["env"] = lambda url, **more: handlers["file"](
        f"{file.as_uri()}?{urlsplit(url).query}", **more
    )
