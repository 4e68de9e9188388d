"""A Tune trial: one run, or a search trial's folds. Its actor lives on from trial to trial."""

import gc
from collections.abc import Iterator
from concurrent.futures import wait
from functools import partial
from typing import Any

import torch
from ray import tune

from zslray.background import in_thread
from zslray.errors import InputError, TrainingError
from zslray.experiment.outcomes import await_unless_stopped, failure, is_stopped
from zslray.experiment.record import RunRecord, mean_round
from zslray.methods.workers import Workers
from zslray.runtime.worker import WorkerConfig

Result = dict[str, Any]


class Trainable(tune.Trainable):
    """One worker trains right here, which takes no further process. Several go to Ray Train."""

    def setup(self, config: dict[str, Any], worker: WorkerConfig) -> None:  # type: ignore[override]
        self.worker = worker
        # Collections then pass over the libraries' objects, and take no time.
        gc.freeze()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.results = self._results(new_config["paths"])
        # A trainer refers to itself, so only a collection frees the last trial's.
        gc.collect()
        torch.cuda.empty_cache()
        return True

    def step(self) -> Result:
        try:
            return next(self.results, {"done": True})
        except InputError as error:
            return {"done": True, "refusal": str(error)}

    def _results(self, paths: list[str]) -> Iterator[Result]:
        records = self.worker.open(paths)
        spec, alone = records[0].spec, not self.worker.demand.uses_train
        every, total = spec.config.eval_every, spec.rounds
        scored = range(every, total if spec.is_trial and not self.worker.stage_only else 0, every)
        rounds = self._alone(records, scored) if alone else self._together(records, paths, scored)
        for number in rounds:
            if entry := mean_round(records, number):
                # As pairs, since Tune flattens dictionaries.
                yield {"round": number, "scores": [*entry.metrics.items()]}
        if reason := failure(records):
            # After a CUDA fault a process can do no more work, and Tune replaces one that raises.
            raise TrainingError(reason)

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
