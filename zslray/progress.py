"""What long work shows on standard error: a progress bar, and no library's noise."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

LOG_SECONDS = 30

BatchT = TypeVar("BatchT", bound=Sized)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar, and yield a function that takes the number of units done so far.

    Where standard error is no terminal, as in a job's log, a line is printed now and then.
    """
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    task = bar.add_task(description, total=total)
    logged = time.monotonic()

    def update(done: int) -> None:
        nonlocal logged
        bar.update(task, completed=done)
        if bar.disable and time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            left = bar.tasks[0].time_remaining
            estimate = "" if left is None else f", {timedelta(seconds=left)} left"
            console.out(f"{description}: {done}/{total or '?'}{estimate}", highlight=False)

    with bar:
        yield update


@contextmanager
def muted() -> Iterator[None]:
    """Drop what is written to standard error, by compiled code too."""
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def with_progress(description: str, total: int, batches: Iterable[BatchT]) -> Iterator[BatchT]:
    """The batches, under a bar that counts their rows."""
    with progress(description, total) as update:
        done = 0
        for batch in batches:
            yield batch
            update(done := done + len(batch))
