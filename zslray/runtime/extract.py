"""Encoding images as a Ray Data job. Nodes need neither the images nor the model on disk."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import ray
import ray.data
import torch

from zslray.data.encoder import Encoded, ImageEncoder
from zslray.errors import TrainingError
from zslray.methods.precision import product_dtype
from zslray.runtime.placement import plan_resources
from zslray.runtime.session import ray_session
from zslray.storage import Workspace

# Fewer would not repay the seconds that an encoder takes to start.
BATCHES_PER_ENCODER = 16
READERS = 2


def encode_batches(
    workspace: Workspace,
    encoder: ImageEncoder,
    batches: Mapping[int, Sequence[str]],
    gpus: float | None,
    receive: Callable[[int, Encoded], None],
) -> None:
    """Hand each batch's key and features to `receive`, in the order that they are finished."""
    with ray_session(workspace), _quiet():
        rows = (row for row in _job(encoder, batches, gpus).iter_rows())
        try:
            with _muted():
                first = next(rows)
            for row in chain([first], rows):
                shape = (len(batches[row["key"]]), *encoder.region_shape)
                pooled = np.frombuffer(row["pooled"], np.float32).reshape(shape[0], -1)
                regions = np.frombuffer(row["regions"], np.float16).reshape(shape)
                receive(row["key"], Encoded(pooled, regions))
        except ray.exceptions.RayError as error:
            # Ray's message is a chain of tracebacks, which starts from the cause.
            cause = re.search(r"^[\w.]*Error: .*", str(error), re.MULTILINE)
            raise TrainingError(
                f"Extraction failed: {cause[0] if cause else error}\nRun it again to resume."
            ) from error
        finally:
            # Or a traceback that is kept, as in a notebook, would keep the job and its CPUs.
            rows.close()


def _job(
    encoder: ImageEncoder, batches: Mapping[int, Sequence[str]], gpus: float | None
) -> ray.data.Dataset:
    """A row is a whole batch: its files are read on this node, and encoded on any."""
    wanted = max(1, len(batches) // BATCHES_PER_ENCODER)
    each = plan_resources(gpus=gpus, runs=wanted)
    count = min(wanted, each.slots)
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    items = [{"key": key, "paths": list(paths)} for key, paths in batches.items()]
    readers = ray.data.TaskPoolStrategy(min(READERS, len(items)))

    def read(row: dict[str, Any]) -> dict[str, Any]:
        """Nested, so that it is sent by value and its workers needn't import torch."""
        return {"key": row["key"], "files": [Path(path).read_bytes() for path in row["paths"]]}

    return (
        ray.data.from_items(items, override_num_blocks=len(items))
        # No CPU is reserved, since the encoders may hold them all, or this node may have none.
        .map(read, num_cpus=0, label_selector=here, compute=readers)
        .map(
            _Worker,
            fn_constructor_args=(ray.put(encoder), int(each.cpus)),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=count),
            num_cpus=each.cpus,
            num_gpus=each.gpus,
        )
    )


class _Worker:
    def __init__(self, reference: "ray.ObjectRef[ImageEncoder]", cpus: int) -> None:
        torch.set_num_threads(max(1, cpus))
        device = torch.device("cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu")
        encoder: ImageEncoder = ray.get(reference)
        self._encoder = encoder.to(device, product_dtype("auto", device))

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        pooled, regions = self._encoder.encode(row["files"])
        return {"key": row["key"], "pooled": pooled.tobytes(), "regions": regions.tobytes()}


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray Data's own bars and log lines stay out of the terminal."""
    context, log = ray.data.DataContext.get_current().copy(), logging.getLogger("ray.data")
    context.enable_progress_bars = context.print_on_execution_start = False
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with ray.data.DataContext.current(context):
            yield
    finally:
        log.setLevel(level)


@contextmanager
def _muted() -> Iterator[None]:
    """Ray's C++ core prints a harmless error about restarts when Ray Data starts its actors."""
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
