"""Uploads on a thread of its own, so that training never waits for MLflow."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from textwrap import shorten
from typing import TYPE_CHECKING, Self, TypeVar

from zslray.errors import InputError
from zslray.storage import Workspace
from zslray.tracking.location import default_database, without_credentials
from zslray.tracking.tracked import Tracked

if TYPE_CHECKING:
    from zslray.tracking.upload import Uploader

log = logging.getLogger(__name__)

PageT = TypeVar("PageT", bound=Tracked)

POLL_SECONDS = 2.0
PATIENCE_SECONDS = 15.0
"""How long a command that has finished its work waits for MLflow to come back."""
THREAD = "zslray-publisher"

# MLflow logs a database's error with its traceback, and raises it too. It is reported here, once.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: record.threadName != THREAD)


@contextmanager
def importing_ahead() -> Iterator[None]:
    """Importing MLflow takes seconds, which can pass while Ray starts.

    The block ends only once it is imported: a Python that exits in mid-import can abort.
    """
    with ThreadPoolExecutor(1) as thread:
        thread.submit(import_module, "zslray.tracking.upload")
        yield


class Publisher:
    """Keeps MLflow in step with the runs that it follows. Leaving its block uploads the rest."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._followed: list[Tracked] = []
        self._uploader: Uploader | None = None
        self._fault: str | None = None
        self._refused = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name=THREAD, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        if self._fault and self._followed:
            log.warning(
                "MLflow did not get everything: %s The results are safe in %s. "
                "To upload them, run this again with --name %s.",
                self._fault,
                self.workspace.storage,
                self._followed[0].spec.study
                or (self._followed[0].parent or self._followed[0]).name,
            )

    def follow(self, tracked: PageT) -> PageT:
        """Upload a run until it ends. Follow a parent before its children."""
        self._followed.append(tracked)
        if self._thread.ident is None:
            self._thread.start()
        return tracked

    def _work(self) -> None:
        self._sync()
        # What the last upload needs is imported while the work goes on.
        if self._followed:
            import_module("zslray.reports.run")
            import_module("zslray.tracking.pyfunc")
        while not self._refused and not self._closing.wait(POLL_SECONDS):
            earlier = self._fault
            if not self._sync() and not earlier:
                log.warning("MLflow is not taking uploads; the work goes on. %s", self._fault)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (
            self._followed and not (self._refused or self._sync()) and time.monotonic() < deadline
        ):
            time.sleep(POLL_SECONDS)

    def _sync(self) -> bool:
        """One pass over the runs. One that fails is tried again, and holds up no other."""
        from zslray.tracking.upload import Uploader

        fault = None
        try:
            self._uploader = uploader = self._uploader or Uploader(self.workspace)
            # A search that has ended marks the runs that it chose, which must be uploaded first.
            for tracked in sorted(
                self._followed, key=lambda tracked: bool(tracked.run_id and tracked.chosen)
            ):
                try:
                    if (tracked.parent is None or tracked.parent.run_id) and uploader.sync(tracked):
                        self._followed.remove(tracked)
                except Exception as error:
                    fault = error
                    # If the store itself is down, this ends the pass.
                    uploader.client.get_experiment(uploader.experiment)
        except Exception as error:
            fault = error
            # A setting that is wrong stays wrong, so there is nothing to wait for.
            self._refused = isinstance(error, InputError)
        self._fault = None if fault is None else self._describe(fault)
        return fault is None

    def _describe(self, error: Exception) -> str:
        if isinstance(error, InputError):
            return str(error)
        if "disk is full" in str(error) and default_database(self.workspace):
            return f"The disk that holds {self.workspace.home} is full."
        text = without_credentials(f"{type(error).__name__}: {error}")
        return shorten(text, 200, placeholder=" …")
