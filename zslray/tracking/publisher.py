"""Uploads on a thread of its own, so that training never waits for MLflow."""

import logging
import threading
import time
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

TrackedT = TypeVar("TrackedT", bound=Tracked)

POLL_SECONDS = 2.0
PATIENCE_SECONDS = 15.0
"""How long a command that has finished its work waits for MLflow to come back."""
THREAD = "zslray-publisher"

# MLflow logs a database's error with its traceback, and raises it too. It is reported here, once.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: record.threadName != THREAD)


class Publisher:
    """Keeps MLflow in step with the runs that it follows. Leaving its block uploads the rest."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._followed: list[Tracked] = []
        self._uploader: Uploader | None = None
        self._fault, self._refused = "", False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name=THREAD, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        if self._fault and self._followed:
            first = self._followed[0]
            log.warning(
                "MLflow did not get everything: %s The results are safe in %s. "
                "To upload them, run this again with --name %s.",
                self._fault,
                self.workspace.storage,
                first.spec.study or (first.parent or first).name,
            )

    def follow(self, tracked: TrackedT) -> TrackedT:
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
        while not (self._refused or self._sync() or time.monotonic() >= deadline):
            time.sleep(POLL_SECONDS)

    def _sync(self) -> bool:
        """One pass over the runs. One that fails is tried again, and holds up no other."""
        from zslray.tracking.upload import Uploader

        self._fault = ""
        # A search that has ended marks the runs that it chose, which must be uploaded first.
        for tracked in sorted(self._followed, key=lambda each: bool(each.run_id and each.chosen)):
            try:
                self._uploader = self._uploader or Uploader(self.workspace)
                if (not tracked.parent or tracked.parent.run_id) and self._uploader.sync(tracked):
                    self._followed.remove(tracked)
            except Exception as error:
                self._fault = self._describe(error)
                if self._uploader is None:
                    # A store that is down may come back, but a setting that is wrong stays wrong.
                    self._refused = isinstance(error, InputError)
                    break
                self._uploader = None
        return not self._fault

    def _describe(self, error: Exception) -> str:
        if isinstance(error, InputError):
            return str(error)
        if "disk is full" in str(error) and default_database(self.workspace):
            return f"The disk that holds {self.workspace.home} is full."
        text = without_credentials(f"{type(error).__name__}: {error}")
        return shorten(text, 200, placeholder=" …")
