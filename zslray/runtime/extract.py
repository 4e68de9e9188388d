"""Encoding images as a Ray Data job. Nodes need neither the images nor the model on disk."""

import logging
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import ray
import ray.data
import torch

from zslray.data.encoders.images import Encoded, ImageEncoder
from zslray.errors import TrainingError
from zslray.experiment.hardware import missing_cuda
from zslray.methods.precision import product_dtype
from zslray.progress import muted
from zslray.runtime.cluster import may_grow, plan_demand
from zslray.runtime.session import ray_session

log = logging.getLogger(__name__)

# Fewer would not repay the seconds that an encoder takes to start.
BATCHES_PER_ENCODER = 16
MOST_ENCODERS = 8
"""The most that a cluster is grown for."""
READERS = 2


def encode_batches(
    encoder: ImageEncoder,
    batches: Mapping[int, Sequence[str]],
    gpus: float | None,
    receive: Callable[[int, Encoded], None],
) -> None:
    """Hand each batch's key and features to `receive`, in the order that they are finished."""
    with ray_session(), _quiet():
        rows = (row for row in _job(encoder, batches, gpus).iter_rows())
        try:
            # Ray's C++ core prints a harmless error about restarts when the actors start.
            with muted():
                first = next(rows)
            if first["warning"]:
                log.warning("%s", first["warning"])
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
    each = plan_demand(1, gpus, min(wanted, MOST_ENCODERS))
    count = min(wanted, max(each.places(), MOST_ENCODERS if may_grow() else 1))
    # On a GPU, an encoder's threads decode the next batches while one is encoded.
    decoders = int(each.cpus) + 1 if each.gpus else 1
    threads: Any = {"max_concurrent_calls_per_actor": decoders, "enable_true_multi_threading": True}
    pool = ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=count, **threads)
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
            compute=pool,
            num_cpus=each.cpus,
            num_gpus=each.gpus,
        )
    )


class _Worker:
    def __init__(self, reference: "ray.ObjectRef[ImageEncoder]", cpus: int) -> None:
        torch.set_num_threads(max(1, cpus))
        given = bool(ray.get_gpu_ids())
        self._warning = missing_cuda(ray.util.get_node_ip_address()) if given else None
        device = torch.device("cuda" if given and not self._warning else "cpu")
        encoder: ImageEncoder = ray.get(reference)
        self._encoder = encoder.to(device, product_dtype("auto", device))
        self._turn = threading.Lock()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        pixels = self._encoder.preprocess(row["files"])
        with self._turn:
            pooled, regions = self._encoder.encode_pixels(pixels)
        arrays = {"pooled": pooled.tobytes(), "regions": regions.tobytes()}
        return {"key": row["key"], "warning": self._warning or "", **arrays}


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
