"""How a run that does not finish is recorded. Ending its record is also how it is stopped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

from zslray.experiment.record import Outcome, RunRecord, State, mean_metrics

T = TypeVar("T")

RETRIES = 3


class RetryPolicy:
    """Lost work starts again, until it is lost too often without reaching a new checkpoint."""

    def __init__(self) -> None:
        self._losses: Counter[tuple[str, ...]] = Counter()

    def retries(self, records: Sequence[RunRecord], error: object) -> bool:
        if has_ended(records):
            return False
        first = records[0]
        progress = (first.id, *first.checkpoints.folder.names())
        self._losses[progress] += 1
        if self._losses[progress] > RETRIES:
            lost = f"It was lost {RETRIES + 1} times, perhaps for lack of memory."
            end_open(records, "failed", lost, str(error))
        return self._losses[progress] <= RETRIES


def end_open(records: Iterable[RunRecord], state: State, *notes: str) -> None:
    """End those of these runs that have no outcome yet."""
    for record in records:
        if record.outcome() is None:
            record.end(Outcome(state=state, notes=list(notes)))


def is_stopped(records: Iterable[RunRecord]) -> bool:
    """Whether one of these runs has failed, or was pruned or interrupted."""
    return any(outcome.state != "finished" for r in records if (outcome := r.outcome()))


def has_ended(records: Sequence[RunRecord]) -> bool:
    return is_stopped(records) or all(record.finished for record in records)


def await_unless_stopped(work: "Future[T]", records: Sequence[RunRecord]) -> T | None:
    """The work's result, or None as soon as another process stops its runs."""
    while not wait([work], 1).done:
        if is_stopped(records):
            return None
    return work.result()


def joint_outcome(records: Sequence[RunRecord]) -> Outcome | None:
    """How folds or seeds ended together, once all have: as the worst, or with their means."""
    outcomes = [outcome for record in records if (outcome := record.outcome())]
    if len(outcomes) < len(records):
        return None
    states = ["failed", "pruned", "interrupted", "finished"]
    worst = min(outcomes, key=lambda outcome: states.index(outcome.state))
    metrics = mean_metrics([outcome.metrics for outcome in outcomes])
    ended = max(outcome.time for outcome in outcomes)
    refits = [mean_metrics(each) for each in zip(*(o.refits for o in outcomes), strict=False)]
    return Outcome(state=worst.state, metrics=metrics, refits=refits, notes=worst.notes, time=ended)


def failure(records: Iterable[RunRecord]) -> str | None:
    """Why the first of these runs that failed did so."""
    outcomes = (record.outcome() for record in records)
    return next(("\n".join(o.notes) for o in outcomes if o and o.state == "failed"), None)
