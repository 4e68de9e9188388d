"""A run's workers under Ray Train, which makes their process group and restarts them."""

import os
import uuid
from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError, UserCallback
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from zslray.background import in_thread
from zslray.errors import InputError
from zslray.experiment.outcomes import RetryPolicy, await_unless_stopped, has_ended, is_stopped
from zslray.experiment.record import RunRecord
from zslray.hardware import missing_cuda
from zslray.methods.workers import DistributedWorkers, Workers
from zslray.runtime.session import is_private
from zslray.runtime.worker import WorkerConfig


def train_together(paths: Sequence[str], config: WorkerConfig) -> None:
    """Return when the runs have ended and their workers' resources are free."""
    records, demand = config.open(paths), config.demand
    # A rank that waits for a failed one never leaves its group, and is killed after this long.
    os.environ.setdefault("TORCH_PROCESS_GROUP_SHUTDOWN_TIMEOUT_S", "2")
    if not is_private():
        # Only then does Ray's dashboard list the run.
        os.environ.setdefault("RAY_TRAIN_ENABLE_STATE_TRACKING", "1")
    # NCCL refuses two ranks on one GPU, and a GPU in Ray does not mean CUDA.
    look = ray.remote(num_cpus=0, num_gpus=1, scheduling_strategy="DEFAULT")(missing_cuda)
    has_own_gpus = demand.workers > 1 and demand.gpus == 1
    backend = "nccl" if has_own_gpus and not ray.get(look.remote("")) else "gloo"
    with TemporaryDirectory() as scratch:
        # Ray's type hints describe the first version of Ray Train.
        trainer: Any = TorchTrainer(
            partial(_work, paths, config),  # type: ignore[arg-type]
            torch_config=(_OneMachine if is_private() else TorchConfig)(backend=backend),
            scaling_config=ScalingConfig(
                num_workers=demand.workers,
                use_gpu=demand.gpus > 0,
                resources_per_worker=demand.bundle,
            ),
            run_config=RunConfig(
                name=records[0].spec.name,
                storage_path=scratch,
                failure_config=FailureConfig(max_failures=-1),
                callbacks=[_Restarts(records)],  # type: ignore[list-item]
            ),
        )
        try:
            if refusal := trainer.fit().return_value:
                raise InputError(refusal)
        except TrainingFailedError:
            if not has_ended(records):
                raise


def _work(paths: Sequence[str], config: WorkerConfig) -> str | None:
    """Returns why a rank can't work, if one can't."""
    workers, refusal = DistributedWorkers() if config.demand.workers > 1 else Workers(), None
    try:
        records = config.open(paths)
    except InputError as error:
        refusal = str(error)
    torch.distributed.all_gather_object(refusals := [refusal] * workers.count, refusal)
    if any(refusals):
        return next(filter(None, refusals))
    rounds = config.train(records, workers, get_device().index or 0)
    await_unless_stopped(in_thread(partial(deque, rounds, maxlen=0)), records)
    if is_stopped(records):
        # Only an error makes Ray Train end the other ranks.
        raise RuntimeError("The run was stopped.")
    return None


class _Restarts(UserCallback):
    def __init__(self, records: Sequence[RunRecord]) -> None:
        self.records, self.policy = records, RetryPolicy()

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        if not self.policy.retries(self.records, next(iter(worker_exceptions.values()))):
            raise RuntimeError("The run has ended.")


class _MeetAtFile(TorchConfig().backend_cls):  # type: ignore[misc]
    """Ray Train's own TCPStore listens on every interface, and asks the name server about peers."""

    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        place, count = Path(gettempdir(), uuid.uuid4().hex).as_uri(), len(worker_group)
        backend, patience = backend_config.backend, timedelta(seconds=backend_config.timeout_s)

        def join(rank: int) -> None:
            torch.distributed.init_process_group(backend, place, patience, count, rank)

        ray.get([worker_group.execute_single_async(rank, join, rank) for rank in range(count)])


class _OneMachine(TorchConfig):
    backend_cls = _MeetAtFile
