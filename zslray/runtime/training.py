"""What the launcher is handed. It needs no Ray, so a search can be planned without one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from zslray.experiment.record import RunRecord


@dataclass(frozen=True)
class Training:
    """One run, or a trial's folds. How it ended is in its records, and ending them stops it."""

    records: Sequence[RunRecord]
    on_scores: Callable[[int, dict[str, float]], object] = lambda number, metrics: None
    on_end: Callable[[], object] = lambda: None
