"""A search's trial as a Tune trainable.

Its actor is rank 0 and lives on from trial to trial. Further workers are actors in its placement
group, so a trial has no driver process that could hold the CPU that a worker waits for.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import ray
from ray import tune
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from zslray.experiment.endings import failure, recording_failure
from zslray.experiment.loop import Run
from zslray.experiment.record import Round, RunRecord
from zslray.runtime.team import Address, Team
from zslray.runtime.work import Order

PROGRESS = "progress"
"""The part done of the rounds that trials don't share, from 0 to 1."""


class Member:
    """One rank of a trial. It trains all the folds, each up to its next scoring."""

    def __init__(self, order: Order, rank: int, count: int) -> None:
        self.order, self.team = order, Team(order.resources, rank, count)
        self.records: list[RunRecord] = []
        self.folds: list[tuple[Run, Iterator[Round]]] = []

    def join(self, address: Address) -> None:
        self.team.join(address)

    def begin(self, names: list[str]) -> None:
        self.folds = []
        self.records = [RunRecord.open(self.order.site.workspace(), name) for name in names]

    def advance(self) -> dict[str, Any] | None:
        """The folds' mean metrics, or None if the trial has failed."""
        with recording_failure(self.records, self.team.count):
            if not self.folds:
                runs = [self.order.open(record, self.team) for record in self.records]
                self.folds = [(run, run.rounds()) for run in runs]
            # Resumed folds may stand at different rounds.
            run = max((run for run, _ in self.folds), key=lambda run: run.done)
            every = run.config.eval_every
            target = min(run.total, (run.done // every + 1) * every)
            entries = [next(e for e in rounds if e.number == target) for _, rounds in self.folds]
            names = set.intersection(*(set(entry.metrics) for entry in entries))
            return {
                "metrics": {n: fmean(entry.metrics[n] for entry in entries) for n in sorted(names)},
                "round": target,
                PROGRESS: max(0, target - run.shared) / max(1, run.total - run.shared),
                "done": target == run.total,
            }
        return None


class TrialTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], order: Order, workers: int) -> None:  # type: ignore[override]
        self.order, self.count = order, workers
        self.leader: Member | None = None
        self.helpers: list[Any] = []
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.names: list[str] | None = new_config["runs"]
        return True

    def step(self) -> dict[str, Any]:
        leader = self.leader = self.leader or self._assemble()
        if self.names:
            leader.begin(self.names)
            ray.get([helper.begin.remote(self.names) for helper in self.helpers])
            self.names = None
            # One rank's failure breaks the others, and Tune then starts the trial again.
            if failure(leader.records) is not None:
                return {"done": True}
        others = [helper.advance.remote() for helper in self.helpers]
        result = leader.advance()
        if result is None or None in ray.get(others):
            # The other ranks may be waiting for this one.
            self.cleanup()
            return {"done": True}
        return result

    def cleanup(self) -> None:
        for helper in self.helpers:
            ray.kill(helper)
        if self.leader:
            self.leader.team.leave()
        self.leader, self.helpers = None, []

    def _assemble(self) -> Member:
        leader, resources = Member(self.order, 0, self.count), self.order.resources
        if self.count > 1:
            group = ray.util.get_current_placement_group()
            actor: Any = ray.remote(num_cpus=resources.cpus, num_gpus=resources.gpus)(Member)
            for rank in range(1, self.count):
                place = PlacementGroupSchedulingStrategy(group, rank)  # type: ignore[arg-type]
                helper = actor.options(scheduling_strategy=place)
                self.helpers.append(helper.remote(self.order, rank, self.count))
            # A helper that can't start raises here, where the meeting would wait for it.
            ray.get([helper.begin.remote([]) for helper in self.helpers])
            address = leader.team.host()
            joined = [helper.join.remote(address) for helper in self.helpers]
            leader.join(address)
            ray.get(joined)
        return leader
