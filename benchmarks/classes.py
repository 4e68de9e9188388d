"""Time and memory of a whole `zslray train prototypes`, as the classes grow.

    python -m benchmarks.classes [SIZE ...]

The data is random, with 64 attributes and 128 features. Each command has a home of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from zslray.data.store import save_dataset
from zslray.readers.samples.arrays import make_dataset
from zslray.storage import Workspace

SAMPLES = 5
# Seen classes, unseen classes, and how many of those have samples.
SIZES = {
    "1000": (500, 500, 500),
    "10000": (5_000, 5_000, 5_000),
    "100000": (1_000, 99_000, 200),
}


def store(home: Path, seen: int, unseen: int, present: int) -> None:
    random = np.random.default_rng(0)
    vectors = random.normal(size=(seen + unseen, 64))
    labels = np.arange(seen + present).repeat(SAMPLES)
    signal = vectors[labels] @ random.normal(size=(64, 128)) / 8
    features = signal + random.normal(size=signal.shape)
    tested = [str(label) for label in range(seen, seen + present)]
    named = {str(label): vector for label, vector in enumerate(vectors)}
    save_dataset(Workspace(home), "many", make_dataset(features, labels, named, unseen=tested))


def measure(size: str) -> str:
    with tempfile.TemporaryDirectory() as home:
        store(Path(home), *SIZES[size])
        command = ["train", "prototypes", "--data", "many", "--in-process", "--json"]
        start = time.monotonic()
        child = subprocess.Popen(
            [sys.executable, "-m", "zslray", *command],
            env=os.environ | {"ZSLRAY_HOME": home},
            stdout=subprocess.PIPE,
        )
        assert child.stdout is not None
        printed, (_, _, used) = child.stdout.read(), os.wait4(child.pid, 0)
    score = json.loads(printed)["metrics"]["test/zsl"]
    return (
        f"{size} classes: {time.monotonic() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s "
        f"of CPU, {used.ru_maxrss / 1e6:.1f} GB, zsl {score:.1f}"
    )


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        print(measure(size), flush=True)
