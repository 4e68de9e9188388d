"""What a worker does with a run record, and the cheap way to run many: a Ray task each."""

from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray.exceptions import RayError

from zslray.background import every
from zslray.data.store import open_dataset
from zslray.experiment.endings import end_open, recording_failure
from zslray.experiment.loop import Run
from zslray.experiment.record import Round, RunRecord
from zslray.runtime.placement import RETRIES, Resources, Site
from zslray.runtime.team import Team


@dataclass(frozen=True)
class Order:
    """All that a worker is told besides the record."""

    site: Site
    resources: Resources
    stage_only: bool = False
    """Whether to train only the stage that a search's trials share."""

    def open(self, record: RunRecord, team: Team) -> Run:
        workspace = self.site.workspace()
        dataset = open_dataset(workspace, record.spec.data, record.spec.fingerprint)
        return Run(record, dataset, workspace, team.device, team.workers)

    def carry_out(self, record: RunRecord, team: Team | None = None) -> None:
        team = team or Team(self.resources, rank=0, count=1)
        with recording_failure([record], team.count):
            run = self.open(record, team)
            if self.stage_only:
                # The stage logs nothing, so empty rounds tell the driver how far it is.
                with every(1, lambda: record.add_round(Round(number=run.done, metrics={}))):
                    run.train_shared_stage()
            else:
                for _ in run.rounds():
                    pass


def run_as_tasks(records: Sequence[RunRecord], order: Order) -> None:
    """Run one-worker runs in parallel. One that is lost too often is recorded as failed."""
    task = ray.remote(
        num_cpus=order.resources.cpus,
        num_gpus=order.resources.gpus,
        max_retries=RETRIES,
        retry_exceptions=True,
    )(Order.carry_out)
    pending = {task.remote(order, record): record for record in records}
    try:
        while pending:
            (ready,), _ = ray.wait(list(pending))
            record = pending.pop(ready)
            try:
                ray.get(ready)
            except RayError as error:
                end_open([record], "failed", str(error))
    finally:
        for unfinished in pending:
            ray.cancel(unfinished, force=True)
