"""One run under Ray Train, which places its workers and starts them again when one is lost."""

from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import ray.train
from ray.exceptions import RayError
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from zslray.experiment.endings import end_open
from zslray.experiment.record import RunRecord
from zslray.runtime.placement import RETRIES
from zslray.runtime.session import environment
from zslray.runtime.team import Team
from zslray.runtime.work import Order

SETTINGS = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    # A process of its own, to warn of what the record's checkpoints already cover.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


class _NoProcessGroup(Backend):
    """Team makes the process group, the same way as in a search, and none for one worker."""

    share_cuda_visible_devices = True


class _Config(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _NoProcessGroup


class _Trainer(TorchTrainer):
    controller: Any = None

    def _register_sigint_handler(self, controller: Any) -> None:
        # Ray Train would take Ctrl-C over for good, and answer it by exiting the process.
        self.controller = controller

    def abort(self) -> None:
        if self.controller:
            with suppress(RayError):
                ray.get(self.controller.abort.remote(), timeout=30)

    def _create_default_callbacks(self) -> list[Any]:
        # This one starts a process that needs Ray's dashboard, and without it delays the end by
        # 12 seconds. It only frees early what Ray frees anyway when the command ends.
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        return [c for c in callbacks if type(c).__name__ != "PlacementGroupCleanerCallback"]


def run_under_train(record: RunRecord, order: Order) -> None:
    """Returns when the run has ended. If its workers are lost too often, it has failed."""
    resources = order.resources
    scaling = ScalingConfig(
        num_workers=record.spec.workers,
        use_gpu=resources.gpus > 0,
        resources_per_worker=resources.bundle,
    )
    with TemporaryDirectory() as scratch, environment(SETTINGS):
        retries = FailureConfig(max_failures=RETRIES)
        trainer = _Trainer(
            partial(_work, record, order),
            torch_config=_Config(),
            scaling_config=scaling,
            run_config=RunConfig(record.spec.name, scratch, failure_config=retries),
        )
        try:
            trainer.fit()
        except TrainingFailedError as error:
            end_open([record], "failed", str(error))
        except BaseException:
            trainer.abort()
            raise


def _work(record: RunRecord, order: Order) -> None:
    context = ray.train.get_context()
    rank, count = context.get_world_rank(), context.get_world_size()
    # One rank's failure breaks the others, and Ray Train then starts them all again.
    if record.outcome() is not None:
        return
    team = Team(order.resources, rank, count, get_device().index or 0)
    if count > 1:
        address: Any = broadcast_from_rank_zero(team.host() if rank == 0 else None)
        team.join(address)
    try:
        order.carry_out(record, team)
    finally:
        team.leave()
