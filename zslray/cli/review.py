"""zslray review"""

import logging
import threading
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

log = logging.getLogger(__name__)


def review(
    run: Annotated[str, Argument(metavar="RUN", help="A run with a pool, such as one of label.")],
    port: Annotated[
        int, Option(metavar="N", help="The port, on 127.0.0.1.", show_default="a free one")
    ] = 0,
) -> None:
    """Look at a run's labels in the browser, correct them, and measure how good they are."""
    from zslray.labelling.review.page import serve
    from zslray.labelling.review.session import Session

    session = Session(run)
    with serve(session, port) as address, suppress(KeyboardInterrupt):
        print(f"The review is at {address} (Ctrl-C to end)", flush=True)
        threading.Event().wait()
    session.refresh()
    if session.answers:
        log.info("The review is saved as the run %s", session.save().name)
