"""Work on a thread, beside the main work."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")
ItemT = TypeVar("ItemT")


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


def ahead(call: Callable[[ItemT], T], items: Iterable[ItemT], threads: int = 2) -> Iterator[T]:
    """`map`, which threads keep a few items ahead of whoever takes the results."""
    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(call, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_thread(call: Callable[[], T]) -> "Future[T]":
    """Start a call that the process may exit without, which an executor does not allow.

    Such an exit can abort, so a command waits for the call. Only Ray's workers need not.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
