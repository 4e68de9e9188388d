"""Time and private memory of short runs on random data, as samples and classes grow.

    python benchmarks/scaling.py [CASE ...]

Each run has a process of its own. The largest case writes 24 GB to the temporary folder.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from zslray.background import every
from zslray.data.dataset import Dataset, unit_regions
from zslray.experiment.loop import Run
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.hardware import memory_gb
from zslray.methods.registry import find_method
from zslray.storage import Workspace

CPU = torch.device("cpu")
# Samples, seen classes, unseen classes and attributes.
SIZES = {
    "cub": (11_788, 150, 50, 312),
    "ten times the samples": (117_880, 150, 50, 312),
    "717 classes": (11_788, 645, 72, 312),
    "awa2": (37_322, 40, 10, 85),
}
GROWING = list(SIZES)[:3]
# A method, its recipe, changes that leave few steps, and the sizes.
CASES = {
    "eszsl": ("eszsl", None, {}, GROWING),
    "prototypes": ("prototypes", None, {}, GROWING),
    "bivaegan": ("bivaegan", "robust", {"epochs": 4, "epoch_steps": 5}, GROWING),
    "composition": ("composition", None, {"stage1_steps": 20, "stage2_steps": 20}, GROWING),
    "synthesis": ("bivaegan", "awa2", {"epochs": 1, "epoch_steps": 1}, ["awa2"]),
}


def random_dataset(folder: Path, size: str, kind: str) -> Dataset:
    samples, seen, unseen, attributes = SIZES[size]
    random, classes = np.random.default_rng(0), seen + unseen
    if kind == "regions":
        block = unit_regions(random.random((classes, 49, 2048), np.float32))
    else:
        block = random.random((10 * classes, 2048), np.float32)
    shape = (samples, *block.shape[1:])
    features = np.lib.format.open_memmap(folder / "features.npy", "w+", block.dtype, shape)
    for start in range(0, samples, len(block)):
        features[start : start + len(block)] = block[: samples - start]
    rows = np.arange(samples)
    labels, tested = rows % classes, rows // classes % 5 == 4
    splits = {
        "train": rows[(labels < seen) & ~tested],
        "test_seen": rows[(labels < seen) & tested],
        "test_unseen": rows[labels >= seen],
        "unlabelled": rows[:0],
    }
    return Dataset(
        class_names=tuple(map(str, range(classes))),
        class_vectors=random.random((classes, attributes), np.float32),
        attribute_names=tuple(map(str, range(attributes))),
        labels=labels,
        splits=splits,
        unseen_classes=np.arange(seen, classes),
        **{kind: features},
    )


def measure(case: str, size: str) -> str:
    name, recipe, changes, _ = CASES[case]
    method = find_method(name)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        dataset = random_dataset(Path(scratch), size, method.features)
        settings = {**method.recipes.get(recipe, {}), **changes}
        spec = plan_run(name, dataset, settings, name="run", data="random")
        memory, start = [], time.monotonic()
        with every(0.02, lambda: memory.append(memory_gb(CPU))):
            run = Run(RunRecord.start(workspace, spec), dataset, workspace, CPU)
            list(run.rounds())
        line = f"{case}, {size}: {time.monotonic() - start:.1f} s, {max(memory):.2f} GB"
        if case == "synthesis":
            memory = [memory_gb(CPU)]
            with every(0.02, lambda: memory.append(memory_gb(CPU))):
                run.trainer.model()
            line += f", of which the samples and the classifiers take {max(memory) - memory[0]:.2f}"
        return line


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in sys.argv[1:] or CASES:
            for size in CASES[case][-1]:
                print(pool.apply(measure, (case, size)), flush=True)
