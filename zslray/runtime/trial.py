"""A Tune trial: one run, or a search trial's folds. Its actor lives on from trial to trial."""

from collections.abc import Iterator
from concurrent.futures import wait
from functools import partial
from typing import Any

from ray import tune

from zslray.background import in_thread
from zslray.errors import InputError
from zslray.experiment.outcomes import await_unless_stopped, is_stopped
from zslray.experiment.record import RunRecord, mean_round
from zslray.methods.workers import Workers
from zslray.runtime.worker import WorkerConfig

Result = dict[str, Any]


class Trainable(tune.Trainable):
    """One worker trains right here, which takes no further process. Several go to Ray Train."""

    def setup(self, config: dict[str, Any], worker: WorkerConfig) -> None:  # type: ignore[override]
        self.worker = worker
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.results = self._results(new_config["paths"])
        return True

    def step(self) -> Result:
        try:
            return next(self.results, {"done": True})
        except InputError as error:
            return {"done": True, "refusal": str(error)}

    def _results(self, paths: list[str]) -> Iterator[Result]:
        records = self.worker.open(paths)
        spec, alone = records[0].spec, self.worker.demand.workers == 1
        shared, total = spec.trainer_type.shared_rounds(spec.config), spec.rounds
        every = spec.config.eval_every
        scored = range(every, total if spec.is_trial and not self.worker.stage_only else 0, every)
        rounds = self._alone(records, scored) if alone else self._together(records, paths, scored)
        for number in rounds:
            if entry := mean_round(records, number):
                progress = max(0, number - shared) / max(1, total - shared)
                # As pairs, since Tune flattens dictionaries.
                yield {"round": number, "scores": [*entry.metrics.items()], "progress": progress}

    def _alone(self, records: list[RunRecord], scored: range) -> Iterator[int]:
        rounds = (done for done in self.worker.train(records, Workers()) if done in scored)
        while not is_stopped(records):
            if not (done := await_unless_stopped(in_thread(partial(next, rounds, 0)), records)):
                break
            yield done

    def _together(self, records: list[RunRecord], paths: list[str], scored: range) -> Iterator[int]:
        # Ray Train takes a second to import, which a single worker is spared.
        from zslray.runtime.train import train_together

        fitting = in_thread(partial(train_together, paths, self.worker))
        for number in scored:
            while not (fitting.done() or mean_round(records, number)):
                wait([fitting], 0.5)
            if not is_stopped(records):
                yield number
        fitting.result()
