"""How a run that does not finish is recorded."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from zslray.errors import InputError, TrainingError
from zslray.experiment.record import Outcome, RunRecord

Unfinished = Literal["failed", "pruned", "interrupted"]

EXPLAINED = (InputError, TrainingError)
OUT_OF_MEMORY = (MemoryError, torch.OutOfMemoryError)


def end_open(records: Iterable[RunRecord], state: Unfinished, *notes: str) -> None:
    """End those of these runs that have no outcome yet."""
    for record in records:
        if record.outcome() is None:
            record.end(Outcome(state=state, notes=list(notes)))


def failure(records: Iterable[RunRecord]) -> str | None:
    """Why the first of these runs that failed did so."""
    outcomes = (record.outcome() for record in records)
    return next(("\n".join(o.notes) for o in outcomes if o and o.state == "failed"), None)


@contextmanager
def recording_failure(records: Iterable[RunRecord], workers: int = 1) -> Iterator[None]:
    """Swallow and record an error that would only recur, and raise one that a retry may cure.

    Those are a storage's faults and, among several workers, the echo of a lost one.
    """
    try:
        yield
    except EXPLAINED as error:
        end_open(records, "failed", str(error))
    except OUT_OF_MEMORY as error:
        end_open(records, "failed", f"It ran out of memory. {error}".strip())
    except Exception as error:
        if workers > 1 or isinstance(error, OSError):
            raise
        end_open(records, "failed", repr(error), traceback.format_exc())
