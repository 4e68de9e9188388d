"""A run of `names`, which keeps its scored pool for `label`, `count` and a review."""

from dataclasses import replace

from zslray.calibration.counts import Counts
from zslray.calibration.scored_pool import ScoredPool
from zslray.experiment.given import recorded_reject
from zslray.experiment.loop import Run
from zslray.experiment.pool import write_scores


class NamesRun(Run):
    def _count(self, pool: ScoredPool) -> tuple[Counts, list[str]]:
        """Samples that are examples, or that `label` was asked to reject, count as certain."""
        write_scores(self.record.folder, pool)
        pool = replace(pool, reject=recorded_reject(self.record.folder))
        return pool.counts(), list(pool.classes)
