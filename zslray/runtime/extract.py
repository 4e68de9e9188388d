"""Encoding images as a Ray Data job. Nodes need neither the images nor the model on disk."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import ray
import ray.data
import torch
from ray import cloudpickle

from zslray.data.encoder import Encoded, ImageEncoder
from zslray.errors import TrainingError
from zslray.methods.precision import product_dtype
from zslray.runtime.placement import plan_resources

# Fewer would not repay the seconds that an encoder takes to start.
BATCHES_PER_ENCODER = 16


def encode_batches(
    encoder: ImageEncoder, batches: Mapping[int, Sequence[str]], gpus: float | None
) -> Iterator[tuple[int, Encoded]]:
    """Each batch's key and features, in the order that they are finished. Needs a Ray session."""
    wanted = max(1, len(batches) // BATCHES_PER_ENCODER)
    each = plan_resources(gpus=gpus, runs=wanted)
    count = min(wanted, each.slots)
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    items = [{"key": key, "paths": list(paths)} for key, paths in batches.items()]
    # As bytes, since Ray prints an error for a restartable actor whose arguments hold a reference.
    reference = cloudpickle.dumps(ray.put(encoder))
    with _quiet():
        job = (
            ray.data.from_items(items, override_num_blocks=len(items))
            # No CPU is reserved, since the encoders may hold them all, or this node may have none.
            .map(_read, num_cpus=0, label_selector=here, compute=ray.data.TaskPoolStrategy(size=2))
            .map(
                _Worker,
                fn_constructor_args=(reference, int(each.cpus)),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=count),
                num_cpus=each.cpus,
                num_gpus=each.gpus,
            )
        )
        try:
            for row in job.iter_rows():
                regions = np.frombuffer(row["regions"], np.float16).reshape(
                    -1, *encoder.region_shape
                )
                pooled = np.frombuffer(row["pooled"], np.float32).reshape(len(regions), -1)
                yield row["key"], Encoded(pooled, regions)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise TrainingError(f"Extraction failed: {cause}\nRun it again to resume.") from error


def _read(row: dict[str, Any]) -> dict[str, Any]:
    return {"key": row["key"], "files": [Path(path).read_bytes() for path in row["paths"]]}


class _Worker:
    def __init__(self, reference: bytes, cpus: int) -> None:
        torch.set_num_threads(max(1, cpus))
        device = torch.device("cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu")
        encoder: ImageEncoder = ray.get(cloudpickle.loads(reference))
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
