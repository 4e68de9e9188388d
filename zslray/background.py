"""Work on a thread, beside the main work."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def every(seconds: float, chore: Callable[[], object]) -> Iterator[None]:
    """Call `chore` on a thread until the block ends. A storage fault only skips a turn."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(OSError):
                chore()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def in_thread(call: Callable[[], T]) -> "Future[T]":
    """Start a call that the process may exit without, which an executor does not allow."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
