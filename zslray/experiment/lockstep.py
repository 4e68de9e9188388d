"""One worker's training of a run, or of a trial's folds side by side."""

import platform
import traceback
from collections.abc import Iterator, Sequence
from pkgutil import resolve_name

import torch

from zslray.background import every
from zslray.data.store import open_dataset
from zslray.errors import InputError, TrainingError
from zslray.experiment.loop import Run
from zslray.experiment.outcomes import end_open, has_ended
from zslray.experiment.record import Round, RunRecord, WorkerInfo
from zslray.hardware import missing_cuda
from zslray.methods.registry import RUNS
from zslray.methods.workers import Workers
from zslray.storage import Workspace


def train_in_lockstep(
    records: Sequence[RunRecord],
    workspace: Workspace,
    workers: Workers,
    threads: int,
    gpus: float,
    *,
    gpu: int = 0,
    node: str | None = None,
    stage_only: bool = False,
) -> Iterator[int]:
    """Yield a round's number once every fold has trained it. A failure ends the records.

    Args:
        gpus: This worker's share of the GPU numbered `gpu`.
        stage_only: Train only the stage that a search's trials share.
    """
    if has_ended(records):
        return
    node = node or platform.node()
    warning = missing_cuda(node) if gpus else None
    device = torch.device("cuda", gpu) if gpus and not warning else None
    info = WorkerInfo(node=node, device=str(device or "cpu"), warning=warning)
    if device:
        torch.cuda.set_per_process_memory_fraction(float(gpus), device)

    def settle() -> None:
        """Both settings belong to a thread, and each round may be asked for on another."""
        torch.set_num_threads(threads)
        if device:
            torch.cuda.set_device(device)

    try:
        settle()
        runs = []
        for record in records:
            record.add_worker(workers.rank, info)
            dataset = open_dataset(workspace, record.spec.data, record.spec.fingerprint)
            kind = resolve_name(RUNS[record.spec.method]) if record.spec.method in RUNS else Run
            runs.append(kind(record, dataset, workspace, device or torch.device("cpu"), workers))
        if stage_only:
            (run,) = runs
            # The stage logs nothing, so empty rounds tell the driver how far it is.
            with every(1, lambda: run.record.add_round(Round(number=run.done, metrics={}))):
                run.train_shared_stage()
            return
        # Resumed folds may stand at different rounds.
        first, total = max(run.done for run in runs) + 1, runs[0].total
        folds = [run.rounds() for run in runs]
        for number in range(min(first, total), total + 1):
            for rounds in folds:
                next(entry for entry in rounds if entry.number == number)
            yield number
            settle()
    except (InputError, TrainingError) as error:
        end_open(records, "failed", str(error))
    except (MemoryError, torch.OutOfMemoryError) as error:
        end_open(records, "failed", f"It ran out of memory. {error}".strip())
    except Exception as error:
        # A retry may cure a storage's fault and, among several workers, the echo of a lost one.
        if workers.count > 1 or isinstance(error, OSError):
            raise
        end_open(records, "failed", repr(error), traceback.format_exc())
