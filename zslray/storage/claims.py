"""One command at a time works under a name, and a killed one gives the name up."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from zslray.background import every
from zslray.errors import InputError
from zslray.storage.folder import Folder
from zslray.storage.workspace import Workspace

BEAT_SECONDS = 2.0
SILENCE_SECONDS = 12.0


@contextmanager
def claim(workspace: Workspace, names: Sequence[str]) -> Iterator[None]:
    """Hold the names of runs or studies, or refuse if a living command holds one."""
    folder = workspace.storage / "claims"
    with _locks(folder, names) if folder.is_local else _leases(folder, names):
        yield


def is_claimed(workspace: Workspace, name: str) -> bool:
    """A quick look, for listings: in an object store it trusts the machines' clocks."""
    folder = workspace.storage / "claims"
    if not folder.is_local:
        return any(time.time() - at < SILENCE_SECONDS for at, _ in _beats(folder, [name]).values())
    try:
        with _locks(folder, [name] if folder.has(name) else []):
            return False
    except InputError:
        return True


def _taken(name: str) -> InputError:
    return InputError(f"Another command is running {name!r}. Wait for it, or choose another name.")


@contextmanager
def _locks(folder: Folder, names: Sequence[str]) -> Iterator[None]:
    with ExitStack() as held:
        for name in names:
            try:
                # `is_claimed` holds a lock for a moment, so this waits a little.
                held.enter_context(FileLock(f"{folder.path}/{name}", timeout=0.2))
            except Timeout:
                raise _taken(name) from None
        yield


def _beats(
    folder: Folder, names: Sequence[str], mine: str = ""
) -> dict[tuple[str, str], tuple[float, bool]]:
    """By name and rival: when it last wrote, and whether it held the name."""
    beats = {}
    for name in names:
        for rival in set((folder / name).names()) - {mine}:
            with suppress(FileNotFoundError, ValueError):
                moment, holding = (folder / name).read(rival).split()
                beats[name, rival] = float(moment), holding == b"1"
    return beats


@contextmanager
def _leases(folder: Folder, names: Sequence[str]) -> Iterator[None]:
    """Object stores have no locks. Each contender keeps rewriting a file of its own."""
    mine, holding = f"{time.time_ns()}-{uuid.uuid4().hex}", False

    def beat() -> None:
        for name in names:
            # The length is fixed, since a reader asks for the size before it asks for the bytes.
            (folder / name).write(mine, f"{time.time():020.6f} {holding:d}".encode())

    try:
        beat()
        with every(BEAT_SECONDS, beat):
            _outwait_rivals(folder, names, mine)
            holding = True
            yield
    finally:
        for name in names:
            with suppress(OSError):
                (folder / name).delete(mine)


def _outwait_rivals(folder: Folder, names: Sequence[str], mine: str) -> None:
    """A rival is alive if its file changes, so no two clocks are compared.

    Of two that arrive together, at least one sees the other, and the one whose file name sorts
    later gives way.
    """
    first = waiting = _beats(folder, names, mine)
    deadline = time.monotonic() + SILENCE_SECONDS
    # A living rival that should give way, and has died since, is not waited for.
    while waiting and time.monotonic() <= deadline + BEAT_SECONDS:
        time.sleep(BEAT_SECONDS / 4)
        waiting = {key: beat for key, beat in _beats(folder, names, mine).items() if key in first}
        for (name, rival), beat in waiting.items():
            if beat != first[name, rival]:
                if beat[1] or rival < mine:
                    raise _taken(name)
            elif time.monotonic() > deadline:
                (folder / name).delete(rival)
