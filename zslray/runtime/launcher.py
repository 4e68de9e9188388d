"""The one way to start training on Ray: runs, seeds and a search's trials all go through Tune."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from zslray.background import in_thread
from zslray.errors import InputError
from zslray.experiment.outcomes import RetryPolicy, end_open
from zslray.experiment.record import RunRecord, report_workers
from zslray.methods.own import DEFINED
from zslray.runtime.cluster import Demand, Waiting
from zslray.runtime.session import environment, is_private
from zslray.runtime.training import Training
from zslray.runtime.trial import Result, Trainable
from zslray.runtime.worker import WorkerConfig
from zslray.storage import Workspace

SETTINGS = {
    # Tune's own files are scratch: the records and the Optuna study hold everything.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    # The watcher is an extra process, and the records' checkpoints already cover preemption.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}
MOST_PENDING_GROUPS = 4
"""Runs of several workers that wait for nodes, each with Ray Train's processes on the head."""
STOP_SECONDS = 10


def launch(
    workspace: Workspace,
    trainings: Iterator[Training | None],
    demand: Demand,
    at_once: int,
    *,
    stage_only: bool = False,
) -> None:
    """Run trainings until there are no more. After a None, all before it must end first."""
    if is_private():
        at_once = min(at_once, demand.places())
    elif demand.uses_train:
        at_once = min(at_once, demand.places() + MOST_PENDING_GROUPS)
    here = ray.get_runtime_context().get_node_id()
    worker = WorkerConfig(demand, workspace, here, stage_only, dict(DEFINED))
    # Under Ray Train, a trial only drives it. The head is never reclaimed.
    bundle = {"node:__internal_head__": 0.001} if demand.uses_train else demand.bundle
    queue, waiting = _Queue(workspace, trainings), Waiting(demand)
    scheduler = _Sparing(demand.places())
    with TemporaryDirectory() as scratch, environment(SETTINGS):
        tuner = tune.Tuner(
            tune.with_resources(
                tune.with_parameters(Trainable, worker=worker), tune.PlacementGroupFactory([bundle])
            ),
            tune_config=tune.TuneConfig(
                search_alg=queue,
                scheduler=scheduler,
                num_samples=-1,
                max_concurrent_trials=at_once,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Listener(queue)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        # Off the main thread, Tune leaves Ctrl-C to us.
        tuning = in_thread(tuner.fit)
        try:
            while not (wait([tuning], 1).done or queue.fault):
                scheduler.places = demand.places()
                # A store that fails to answer is asked again in a second.
                with suppress(OSError):
                    waiting.check(working=report_workers(queue.records()))
            if queue.fault:
                raise queue.fault
            tuning.result()
        finally:
            queue.stop_by = time.monotonic() + STOP_SECONDS
            with suppress(OSError):
                end_open(queue.records(), "interrupted")
            wait([tuning])


class _Queue(Searcher):
    """Hands trainings to Tune, and lost ones again: Tune retries none that had not yet started."""

    def __init__(self, workspace: Workspace, trainings: Iterator[Training | None]) -> None:
        super().__init__()
        self.prefix, self.trainings = f"{workspace.storage.path}/", trainings
        self.live: dict[str, Training] = {}
        self.lost: list[Training] = []
        self.policy, self.stop_by = RetryPolicy(), math.inf
        self.fault: Exception | None = None
        self.is_waiting = False

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for Tuner.restore, which zslray never calls.
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass

    def records(self) -> list[RunRecord]:
        return [r for training in [*self.live.values(), *self.lost] for r in training.records]

    def suggest(self, trial_id: str) -> Any:
        with self._keeping_fault():
            if self.fault or self.stop_by < math.inf:
                return Searcher.FINISHED
            if (training := self.lost.pop(0) if self.lost else self._next()) is None:
                return None if self.live else Searcher.FINISHED
            self.live[trial_id] = training
            return {"paths": [r.folder.path.removeprefix(self.prefix) for r in training.records]}
        return Searcher.FINISHED

    def _next(self) -> Training | None:
        if self.is_waiting and self.live:
            return None
        for training in self.trainings:
            self.is_waiting = training is None
            if training or self.live:
                return training
        return None

    def on_trial_result(self, trial_id: str, result: Result) -> None:
        with self._keeping_fault():
            self.live[trial_id].on_scores(result["round"], dict(result["scores"]))

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if result and "refusal" in result:
            self.fault = InputError(result["refusal"])
        elif not error:
            self.end(trial_id)

    def end(self, trial_id: str, error: object = None) -> None:
        if self.stop_by < math.inf:
            return
        with self._keeping_fault():
            training = self.live[trial_id]
            if error is not None and self.policy.retries(training.records, error):
                self.lost.append(training)
            else:
                training.on_end()
            del self.live[trial_id]

    @contextmanager
    def _keeping_fault(self) -> Iterator[None]:
        """Tune would turn an error of ours, such as a full disk, into a traceback's text."""
        try:
            yield
        except Exception as fault:
            self.fault = fault


class _Sparing(FIFOScheduler):
    """Gives a free worker to the first trial that has none starting for it.

    Tune would give it to the very first, and end the worker that was starting. With trials that
    are shorter than such a start, a node that has just joined would then never get to work.
    """

    def __init__(self, places: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.places = places

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        live = [trial for trial in tune_controller.get_trials() if not trial.is_finished()]
        pending = [trial for trial in live if trial.status == trial.PENDING]
        starting = max(0, self.places - (len(live) - len(pending)) - 1)
        return pending[min(starting, len(pending) - 1)] if pending else None


@dataclass
class _Listener(tune.Callback):
    queue: _Queue

    def on_step_begin(self, iteration: int, trials: Any, **info: Any) -> None:
        if (deadline := self.queue.stop_by) < math.inf:
            running = any(trial.status == trial.RUNNING for trial in trials)
            if not running or time.monotonic() > deadline:
                # On an error, Tune gives its resources back.
                raise InterruptedError

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.queue.end(trial.trial_id, trial.get_error() or "")
